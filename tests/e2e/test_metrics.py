"""--metrics, and what a supervisor is told."""

import http.client
import socket

import numpy as np
import pytest

from tests.support.daemon import Daemon, wait_until
from tests.support.expect import assert_serves, on_every_backend, refused
from tests.support.faults import FaultyDaemon, Fuse

METRICS = "--metrics=127.0.0.1:0"


def fetch(daemon, path, method="GET"):
    connection = http.client.HTTPConnection(*daemon.endpoint("http"))
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def samples(daemon):
    lines = fetch(daemon, "/metrics")[1].splitlines()
    pairs = (line.removeprefix("fusewire_").rsplit(" ", 1) for line in lines if line[0] != "#")
    return {name: float(value) for name, value in pairs}


def wait_for(daemon, status):
    wait_until(lambda: fetch(daemon, "/readyz")[0] == status, f"/readyz gives {status}")


@on_every_backend
def test_metrics_total_all_accounts_and_name_none(backend):
    with Daemon(backend, METRICS, "--loops=2", with_tcp=True) as daemon:
        wait_for(daemon, 200)
        assert fetch(daemon, "/livez") == (200, "ok\n")
        with daemon.connect() as owner, daemon.connect() as guest:
            guest.call("hello", token=daemon.token)
            guest.put("/secret", np.zeros(1024, np.uint8))
            for client in (owner, guest):
                assert_serves(client)
            with refused("not_found"):
                guest.get("/missing")
            found = samples(daemon)
        assert found["ready"] == 1
        assert found["device_used_bytes"] == 1024
        assert found["plans_built_total"] == 1
        assert found['requests_failed_total{code="not_found"}'] == 1
        assert found["eval_seconds_count"] == found['eval_seconds_bucket{le="+Inf"}'] == 2
        page = fetch(daemon, "/metrics")[1]
        assert not any(word in page for word in ("first", "secret", "uid:", daemon.token))


@pytest.mark.backends("cpu")
def test_other_requests_are_refused_and_a_bad_reload_shows():
    with Daemon("cpu", METRICS, with_tcp=True) as daemon:
        assert fetch(daemon, "/")[0] == 404
        assert fetch(daemon, "/metrics", "POST")[0] == 405
        with socket.create_connection(daemon.endpoint("http")) as noisy:
            noisy.sendall(b"\xff" * 100 + b"\r\n\r\n")
        assert samples(daemon)["reload_failed"] == 0
        daemon.accounts_path.write_text("nonsense\n")
        daemon.reload()
        wait_until(lambda: samples(daemon)["reload_failed"] == 1, "the failure shows")


@pytest.mark.backends("cpu")
def test_a_daemon_that_is_stopping_is_alive_but_not_ready():
    with Daemon("cpu", METRICS) as daemon, daemon.connect() as client:
        wait_for(daemon, 200)
        client.send("eval", expr="sum(sin(arange(2 ** 40)))")
        client.stats()
        daemon.terminate()
        wait_for(daemon, 503)
        assert fetch(daemon, "/readyz")[1] == "the daemon is stopping\n"
        assert fetch(daemon, "/livez")[0] == 200


@pytest.mark.backends("cpu")
def test_it_is_not_ready_while_it_cannot_compute():
    with FaultyDaemon("cpu", METRICS) as daemon:
        wait_for(daemon, 200)
        daemon.fuses.set(Fuse.BACKEND_CALL, 1, stays_blown=True)
        wait_for(daemon, 503)
        daemon.fuses.clear(Fuse.BACKEND_CALL)
        wait_for(daemon, 200)


@pytest.mark.backends("cpu")
def test_a_device_that_fails_while_idle_stops_the_daemon():
    with FaultyDaemon("cpu", METRICS) as daemon:
        wait_for(daemon, 200)
        daemon.fuses.set(Fuse.DEVICE, 1, stays_blown=True)
        daemon.wait_for_failure()
        assert "the device has failed" in daemon.log()


@pytest.mark.backends("cpu")
def test_systemd_is_told_of_the_start_and_the_stop(monkeypatch):
    daemon = Daemon("cpu")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind(str(daemon.directory / "notify"))
        monkeypatch.setenv("NOTIFY_SOCKET", supervisor.getsockname())
        with daemon:
            assert supervisor.recv(100) == b"READY=1"
        assert supervisor.recv(100) == b"STOPPING=1"
