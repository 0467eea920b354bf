"""A sticky error: on a GPU from a real trap in one of our kernels, and elsewhere injected."""

import shutil

import numpy as np
import pytest

from tests.support.daemon import wait_until
from tests.support.expect import refused
from tests.support.faults import FaultyDaemon, Fuse
from tests.support.rpc import MIB, resident

PENDING = {"dtype": "uint8", "shape": [MIB], "chunked": True}
DEVICES = [
    pytest.param("cpu", marks=pytest.mark.backends("cpu")),
    pytest.param("fake", marks=pytest.mark.backends("cpu")),
    pytest.param("cuda", marks=pytest.mark.backends("cuda")),
]


def doom(daemon, client, device, arguments):
    """Has the device fail when it runs this request."""
    if device == "cuda":
        daemon.fuses.set(Fuse.TRAP, 1, stays_blown=True)
        client.call("prepare", **arguments)
        assert daemon.fuses.clear(Fuse.TRAP)
    else:
        daemon.fuses.set(Fuse.DEVICE, 1, stays_blown=True)


# A small kernel signals its own end, and a large one is followed by an event.
@pytest.mark.parametrize("count", [100, 8 * MIB])
@pytest.mark.parametrize("device", DEVICES)
def test_a_sticky_error_fails_all_in_flight_and_ends_the_daemon(device, count):
    x = np.ones(count, np.int32)
    fatal = {"expr": "sum(x * 3)", "inputs": {"x": resident("/x")}}
    with FaultyDaemon(device, "--loops=3") as daemon:
        with (
            daemon.connect() as client,
            daemon.connect() as first,
            daemon.connect() as second,
            daemon.connect() as idle,
        ):
            instance = idle.call("hello")["instance"]
            client.put("/x", x)
            held_bytes = client.stats()["device_bytes_used"]
            in_flight = [(c, c.send("put", name="x", tensor=PENDING)) for c in (first, second)]
            wait_until(
                lambda: client.stats()["device_bytes_used"] == held_bytes + 2 * MIB,
                "both uploads have begun",
            )
            doom(daemon, client, device, fatal)

            in_flight.append((client, client.send("eval", **fatal)))
            for connection, request in in_flight:
                with refused("unavailable"):
                    connection.receive(request)
            daemon.wait_for_failure()
            idle.errors_until_closed()
        assert "the device has failed" in daemon.log()
        assert not daemon.socket_path.exists()

        daemon.fuses.clear(Fuse.DEVICE)
        shutil.rmtree(daemon.cache_dir, ignore_errors=True)  # It may have the trapped kernel.
        daemon.start()
        with daemon.connect() as client:
            assert client.call("hello")["instance"] != instance
            client.put("/x", x)
            assert client.call("eval", **fatal)["outputs"] == [3 * count]
