"""HAProxy and Prometheus, run for real in front of two daemons."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import numpy as np
import pytest
import yaml

from tests.deploy.cluster import HAPROXY, Cluster
from tests.deploy.tools import DEPLOY, LENGTHS, MAIN_JOB, POINTS, assert_runs_main_job, page, run
from tests.support.command import COMMAND
from tests.support.daemon import PATIENCE_S, ROOT, wait_until

RULES = yaml.safe_load((DEPLOY / "alerts.yml").read_text())["groups"][0]["rules"]
CASES = ROOT / "tests/deploy/alert_cases.yml"
PAUSE_S = 0.005
TRIES = 5


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:
        yield Cluster(tmp_path, stack)


class Caller:
    """Checks call after call, and connects again if it is cut off."""

    def __init__(self, cluster, stop):
        self.cluster = cluster
        self.stop = stop
        self.instances = []  # Of the daemon at each connection.
        self.answers = 0  # On the last of them.

    def run(self):
        # A daemon that is dying may still accept a connection, and then reset it.
        for _ in range(TRIES - 1):
            with suppress(OSError):
                return self.call_until_stopped()
        return self.call_until_stopped()

    def call_until_stopped(self):
        self.answers = 0
        with self.cluster.connect() as client:
            self.instances.append(client.call("hello", token=self.cluster.token)["instance"])
            for scale in range(int(PATIENCE_S / PAUSE_S)):
                if self.stop.wait(PAUSE_S):
                    return
                (lengths,) = client.eval(MAIN_JOB, {"x": POINTS.astype(np.float64) * scale})
                assert lengths.tolist() == [length * scale for length in LENGTHS]
                self.answers += 1


def instance_of(daemon):
    with daemon.connect() as client:
        return client.call("hello")["instance"]


def test_killing_a_daemon_under_load_costs_only_its_own_connections(cluster):
    victim = cluster.daemons[0]
    dead, alive = map(instance_of, cluster.daemons)
    victim_name, survivor_name = (f"127.0.0.1:{port}" for port in cluster.metrics_ports)

    def await_values(expression, values, label="instance"):
        wait_until(lambda: cluster.query(expression, label) == values, f"{expression} is {values}")

    def await_callers(condition):
        wait_until(lambda: condition() or any(job.done() for job in jobs), "callers get answers")

    stop = threading.Event()
    callers = [Caller(cluster, stop) for _ in range(6)]
    jobs = []
    with ThreadPoolExecutor(len(callers)) as pool:
        try:
            for caller in callers:
                jobs.append(pool.submit(caller.run))
                await_callers(lambda caller=caller: caller.answers > 20)
            await_values("fusewire_connections", {victim_name: 3, survivor_name: 3})
            assert cluster.query("ALERTS") == {}

            victim.kill()
            await_callers(lambda: all(c.instances[-1] == alive and c.answers > 20 for c in callers))
            await_values("fusewire_connections", {survivor_name: 6})
        finally:
            stop.set()
            for job in jobs:
                job.result()
    assert sorted(caller.instances for caller in callers) == sorted([[alive], [dead, alive]] * 3)
    await_values("fusewire_eval_seconds_count", {survivor_name: sum(c.answers for c in callers)})
    await_values('ALERTS{alertname="FusewireDown"}', {victim_name: 1})
    await_values('haproxy_backend_active_servers{proxy="fusewire"}', {"fusewire": 1}, "proxy")

    victim.start()
    await_values('haproxy_backend_active_servers{proxy="fusewire"}', {"fusewire": 2}, "proxy")
    await_values("ALERTS", {})
    env = {"FUSEWIRE_TOKEN": cluster.token, "FUSEWIRE_CA_FILE": str(cluster.certificate.path)}
    for _ in cluster.daemons:
        assert_runs_main_job(
            COMMAND, {**env, "FUSEWIRE_ADDRESS": f"tls://127.0.0.1:{cluster.port}"}
        )
    await_values("fusewire_eval_seconds_count == 1", {victim_name: 1})


def test_the_daemons_page_is_sound_and_has_what_the_alerts_read(cluster):
    assert (
        run("promtool", "check", "metrics", input=page(cluster.metrics_ports[0], "/metrics")) == ""
    )
    expressions = " ".join(rule["expr"] for rule in RULES)
    selectors = re.findall(r"\b(?:fusewire_|haproxy_|up\b)\w*(?:{.*?})?", expressions)
    assert len(selectors) >= len(RULES)
    for selector in selectors:
        wait_until(lambda selector=selector: cluster.query(selector), f"{selector} exists")


def test_each_alert_fires_when_it_should():
    assert {rule["alert"] for rule in RULES} == set(
        re.findall(r'alertname="(\w+)"', CASES.read_text())
    )
    run("promtool", "test", "rules", CASES)


def test_the_files_are_valid_as_they_stand():
    run("promtool", "check", "config", DEPLOY / "prometheus.yml")
    run(HAPROXY, "-c", "-dW", "-f", DEPLOY / "haproxy.cfg")
