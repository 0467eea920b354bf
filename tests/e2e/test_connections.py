"""Ids in flight, and peers that leave, stall or come in crowds."""

import os
import resource
import select
import signal
from pathlib import Path

import msgpack
import numpy as np
import pytest

from tests.support.daemon import Daemon, DaemonError, wait_until
from tests.support.expect import assert_serves, refused
from tests.support.rpc import MIB, NOTIFICATION, RpcError, pack_request, resident

pytestmark = pytest.mark.backends("cpu")
ENDLESS = {"expr": "sum(sin(arange(2 ** 40)))", "into": [resident("x")]}


def test_an_id_in_flight_is_refused_and_the_first_goes_on(client):
    client.send_bytes(pack_request(7, "eval", ENDLESS) + pack_request(7, "hello", {}))
    with refused("invalid_argument", "7", "in flight"):
        client.receive(7)
    client.notify("cancel", id=7)
    with refused("cancelled"):
        client.receive(7)


def test_a_client_that_leaves_gives_up_its_place_in_line(daemon, client):
    client.put("/contested", np.int8(1))
    with daemon.connect() as leaver:
        leaver.send("eval", **ENDLESS | {"into": [resident("/contested")]})
        leaver.call("hello")
        read = client.send("get", name="/contested")
    assert client.receive(read)["tensor"] == 1
    client.call("drop", name="/contested")


def test_requests_that_waited_for_one_plan_are_answered_over_many_turns(client):
    """So a cancel is read between them. Each answer holds megabytes of source."""
    expr = "stack(unstack(arange(3001))[::-1])"
    requests = range(1000)
    cancels = b"".join(msgpack.packb([NOTIFICATION, "cancel", [{"id": n}]]) for n in requests)
    client.send_bytes(b"".join(pack_request(n, "prepare", {"expr": expr}) for n in requests))
    select.select([client.socket], [], [])
    client.send_bytes(cancels)
    assert client.receive(requests[0])["outputs"] == [{"dtype": "int64", "shape": [3001]}]
    with refused("cancelled"):
        client.receive(requests[-1])


def test_a_misspelled_device_is_a_bad_command_line():
    with pytest.raises(DaemonError, match=r"(?s)status 2.*'gpu'"), Daemon("cpu", "--device=gpu"):
        pass


def test_clients_wait_while_descriptors_are_short(fresh_daemon):
    limit = len(list(Path(f"/proc/{fresh_daemon.pid}/fd").iterdir())) + 8
    before = resource.prlimit(fresh_daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(fresh_daemon.pid, resource.RLIMIT_NOFILE, (limit, before[1]))
    clients = [fresh_daemon.connect() for _ in range(30)]
    wait_until(lambda: "must wait" in fresh_daemon.log(), "descriptors run out")
    for client in clients:
        with client:
            assert client.call("hello")["protocol"] == 1
    resource.prlimit(fresh_daemon.pid, resource.RLIMIT_NOFILE, before)
    with fresh_daemon.connect() as client:
        assert_serves(client)


def test_stalled_peers_do_not_keep_a_stopping_daemon(fresh_daemon):
    with fresh_daemon.connect() as deaf, fresh_daemon.connect() as mute:
        deaf.put("x", np.zeros(8 * MIB, np.uint8))
        deaf.send("get", name="x", chunked=True)
        mute.send_bytes(pack_request(1, "hello", {})[:-1])
        fresh_daemon.stop()
        assert [error.code for error in mute.errors_until_closed()] == ["deadline_exceeded"]


def test_a_second_signal_cancels_the_work_in_flight(fresh_daemon):
    with fresh_daemon.connect() as client:
        endless = client.send("eval", **ENDLESS)
        fresh_daemon.terminate()

        def is_refused():
            try:
                client.call("hello")
            except RpcError as error:
                return error.code == "unavailable"
            return False

        wait_until(is_refused, "new requests are refused")
        os.kill(fresh_daemon.pid, signal.SIGINT)
        with refused("unavailable"):
            client.receive(endless)
    fresh_daemon.wait()
