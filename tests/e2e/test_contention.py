"""Many connections at once: they update one shared name in every way, or fill the device."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import msgpack
import numpy as np

from tests.support.daemon import Daemon, wait_until
from tests.support.expect import assert_same_bits, on_every_backend, refused
from tests.support.rpc import MIB, NOTIFICATION, RpcError, inline, pack_request, resident

CLIENTS = 12
ROUNDS = 15
DEPTH = 8

# Each update adds 1 to its client's own column of the table: in both rows, or in only the last.
TABLE = {"t": resident("/table")}
UPDATES = [
    ("step", {}, [{"name": "/table", "add": True}], [1, 1]),
    ("t + step", TABLE, [resident("/table")], [1, 1]),
    ("(t + step)[1:]", TABLE, [{"name": "/table", "start": 1}], [0, 1]),
]


def has_committed(client, request):
    try:
        client.receive(request)
    except RpcError as error:
        assert error.code in ("cancelled", "deadline_exceeded"), error
        return False
    return True


def send_round(client, chance, step):
    """Returns each request's id and effect. Some cancels share a write with their requests."""
    effects, messages = {}, []
    for request, (expr, inputs, into, effect) in enumerate(chance.choices(UPDATES, k=DEPTH), 1000):
        arguments = {"expr": expr, "inputs": {**inputs, "step": inline(step)}, "into": into}
        arguments["deadline_ms"] = 1 if chance.random() < 0.1 else None
        messages.append(pack_request(request, "eval", arguments))
        effects[request] = effect
    early, *late = chance.sample(sorted(effects), 3)
    client.send_bytes(b"".join(messages) + msgpack.packb([NOTIFICATION, "cancel", [{"id": early}]]))
    for request in late:
        client.call("hello")
        client.notify("cancel", id=request)
    return effects


def update_at_random(daemon, column):
    """Returns what it was told it had added."""
    chance = random.Random(column)
    step = np.zeros((2, CLIENTS), np.int64)
    step[:, column] = 1
    added = np.zeros(2, np.int64)
    with daemon.connect() as client:
        for _ in range(ROUNDS):
            for request, effect in send_round(client, chance, step).items():
                if has_committed(client, request):
                    added += effect
            assert_same_bits(client.get("/table")[:, column], added)
    return added


@on_every_backend
def test_exactly_the_updates_that_succeed_are_applied(backend):
    with (
        Daemon(backend, "--loops=4") as daemon,
        daemon.connect() as client,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        client.put("/table", np.zeros((2, CLIENTS), np.int64))
        added = np.stack(list(pool.map(update_at_random, [daemon] * CLIENTS, range(CLIENTS))), 1)
        assert_same_bits(client.get("/table"), added)
    assert added.all()
    assert added[1].sum() < CLIENTS * ROUNDS * DEPTH, "no cancel came in time"


def test_endless_work_on_many_connections_of_one_loop_starves_nobody(backend):
    x = np.arange(4 * MIB, dtype=np.int64)
    with Daemon(backend, "--loops=1") as daemon, ExitStack() as stack:
        modest, *crowd = (stack.enter_context(daemon.connect()) for _ in range(9))
        requests = [greedy.send("eval", expr="sum(sin(arange(2 ** 46)))") for greedy in crowd]
        wait_until(lambda: modest.stats()["kernels_launched"] >= len(crowd), "all have begun")
        modest.put("x", x)
        assert modest.eval("sum(x)", {"x": resident("x")})[0] == x.sum()
        assert modest.eval("sum(x[:100_000])", {"x": resident("x")})[0] == x[:100_000].sum()
        for greedy, request in zip(crowd, requests, strict=True):
            greedy.notify("cancel", id=request)
            with refused("cancelled"):
                greedy.receive(request)
