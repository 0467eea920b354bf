"""Clients that die halfway leak nothing, and change a resident tensor wholly or not at all."""

import itertools
import multiprocessing
import select

import msgpack
import numpy as np
import pytest

from tests.support.daemon import wait_until
from tests.support.data import sample
from tests.support.expect import assert_same_bits
from tests.support.faults import nothing_left_behind
from tests.support.rpc import MIB, NOTIFICATION, Client, described, inline, pack_request, resident

TABLE = sample("int32", 3, MIB // 4)
UPLOAD = {**described(TABLE), "chunked": True}


def evaluation(x, **target):
    return "eval", {"expr": "x + 1", "inputs": {"x": x}, "into": [{"name": "/table", **target}]}


WRITES = {
    "put": ("put", {"name": "/table", "tensor": UPLOAD}),
    "replace": evaluation(UPLOAD),
    "add": evaluation(UPLOAD, add=True),
    "rows": evaluation(UPLOAD, start=0),
    "inline rows": evaluation(inline(TABLE), start=0),
}


def messages_of(name):
    method, arguments = WRITES[name]
    yield pack_request(1, method, arguments)
    for row in [] if name == "inline rows" else TABLE:
        chunk = {"id": 1, "input": arguments.get("name", "x"), "data": (-row).tobytes()}
        yield msgpack.packb([NOTIFICATION, "chunk", [chunk]])


def wait_until_alone(watcher):
    wait_until(lambda: watcher.stats()["connections"] == 1, "the other connection is gone")


@pytest.mark.backends("cpu")
@pytest.mark.parametrize("name", WRITES)
def test_an_upload_that_is_cut_off_anywhere_changes_nothing(fresh_daemon, name):
    messages = list(messages_of(name))
    stream = b"".join(messages)
    ends = itertools.accumulate(map(len, messages))
    cuts = [end + step for end in ends for step in (-20, -1, 0, 5) if end + step < len(stream)]
    with nothing_left_behind(fresh_daemon) as watcher:
        watcher.put("/table", TABLE)
        for cut in cuts:
            with fresh_daemon.connect() as client:
                client.call("hello")
                client.send_bytes(stream[:cut])
            wait_until_alone(watcher)
            assert_same_bits(watcher.get("/table"), TABLE)


def download_for_ever(client, begun):
    for _ in range(8):
        client.send("get", name="/table", chunked=True)
        client.send("eval", expr="-t", inputs={"t": resident("/table")}, chunked=True)
    select.select([client.socket], [], [])
    begun.set()
    select.select([], [], [])


def write_rows_for_ever(client, begun):
    """Adds 1 to the first and last rows, and keeps a region and a private tensor meanwhile."""
    client.put("private", TABLE)
    inputs = {"t": resident("/table"), "one": client.alloc(MIB).holding(np.ones(1, np.int32))}
    into = [{"name": "/table", "start": start} for start in (0, 2)]
    arguments = {"expr": "t[:1] + one, t[2:] + one", "inputs": inputs, "into": into}
    pending = [client.send("eval", **arguments) for _ in range(8)]
    while True:
        client.receive(pending.pop(0))
        pending.append(client.send("eval", **arguments))
        begun.set()


def connect_and(work, socket_path, begun):
    with Client(socket_path) as client:
        work(client, begun)


def kill_during(work, daemon, watcher):
    context = multiprocessing.get_context("spawn")
    begun = context.Event()
    process = context.Process(target=connect_and, args=(work, daemon.socket_path, begun))
    process.start()
    try:
        wait_until(lambda: watcher.stats()["connections"] == 2 and begun.is_set(), "it has begun")
    finally:
        process.kill()
        process.join()
    wait_until_alone(watcher)


def test_a_client_killed_during_a_download_leaves_the_tensor_to_others(fresh_daemon):
    with nothing_left_behind(fresh_daemon) as watcher:
        watcher.put("/table", TABLE)
        kill_during(download_for_ever, fresh_daemon, watcher)
        assert watcher.stats()["device_bytes_used"] == TABLE.nbytes
        assert_same_bits(watcher.get("/table"), TABLE)


def test_a_client_killed_while_it_writes_rows_leaves_no_write_half_done(fresh_daemon):
    with nothing_left_behind(fresh_daemon) as watcher:
        watcher.put("/table", TABLE)
        kill_during(write_rows_for_ever, fresh_daemon, watcher)
        added = watcher.get("/table") - TABLE
        writes = added[0, 0]
        assert writes > 0
        assert (added == [[writes], [0], [writes]]).all()
