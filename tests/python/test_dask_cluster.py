"""A real cluster of two workers, each with a daemon of its own."""

import os
import signal

import dask.array as da
import numpy as np
import pytest
from distributed import Client, Nanny, Scheduler, SpecCluster

import fusewire
import fusewire.dask
from tests.python.support import assert_same, frozen
from tests.support.daemon import PATIENCE_S, ROOT, Daemon, wait_until

QUOTA = "--max-device-memory=3M"
EXPR = """
y = x * x + 1
counts, _ = histogram(x, 20)
sum(y), mean(y, axis=0), var(y), min(y), max(y, axis=0), argmin(y), argmax(y, axis=0), counts
"""


def cluster_of(daemons, directory):
    def worker(daemon):
        environment = {"FUSEWIRE_ADDRESS": daemon.address, "PYTHONPATH": ROOT / "client/python"}
        options = {"env": environment, "nthreads": 1, "local_directory": str(directory)}
        return {"cls": Nanny, "options": {"host": "127.0.0.1", "memory_limit": 0, **options}}

    options = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return SpecCluster(
        scheduler={"cls": Scheduler, "options": options},
        workers={f"worker-{i}": worker(daemon) for i, daemon in enumerate(daemons)},
    )


def test_data_past_the_quotas_with_a_worker_killed(backend, tmp_path):
    x = da.random.default_rng(0).normal(size=(1600, 500), chunks=(200, 250))
    whole = x.compute(scheduler="synchronous")
    with (
        Daemon(backend, QUOTA) as first,
        Daemon(backend, QUOTA) as second,
        fusewire.connect(first.address) as near_victim,
        fusewire.connect(second.address) as near_survivor,
        cluster_of([first, second], tmp_path) as cluster,
        Client(cluster) as client,
    ):
        assert whole.nbytes > sum(
            gpu.hello()["limits"]["device_bytes"] for gpu in (near_victim, near_survivor)
        )
        with pytest.raises(fusewire.ResourceExhausted):
            near_victim.eval("sum(x)", x=whole)

        client.wait_for_workers(2, PATIENCE_S)
        victim = cluster.workers["worker-0"]
        pid = victim.pid
        futures = client.compute(list(fusewire.dask.eval(EXPR, x=x)))
        wait_until(lambda: near_victim.stats()["evals"] >= 5, "the victim has results to lose")
        with frozen(first):
            assert not all(future.done() for future in futures)
            os.kill(pid, signal.SIGKILL)
        *results, counts = (future.result(PATIENCE_S) for future in futures)
        assert victim.pid != pid and near_survivor.stats()["evals"] >= 5

    y = whole * whole + 1
    expected = y.sum(), y.mean(0), y.var(), y.min(), y.max(0), y.argmin(), y.argmax(0)
    for actual, reference in zip(results, expected, strict=True):
        np.testing.assert_allclose(actual, reference, rtol=1e-12, strict=True)
    assert_same(counts, np.histogram(whole, 20)[0])
