"""Clients that keep to the protocol and check every answer. Each call is one connection."""

import numpy as np

from tests.bench.sharing.visitor import Visitor, require
from tests.support.rpc import MIB, Chunked, resident

MOST_ROUNDS = 100
COUNT = "/count"  # Of each account. All its elements are equal, unless an update is torn.
COUNT_ELEMENTS = 1000

# On either side of where a tensor takes another way to the device.
LENGTHS = (1000, 20_011, MIB // 4 + 3, MIB + 5)

# Their answers are exact, and NumPy reads the same text.
EXPRESSIONS = (
    "np.sum(x * x, axis=1)",
    "np.argmax(x, axis=0)",
    "np.cumsum(x, axis=1)",
    "np.sort(x, axis=1)",
    "x - np.max(x, axis=1, keepdims=True)",
    "x @ x.T",
    "x[x[0] % len(x)]",
    "np.bincount(x[0] % 7, minlength=9)",
)


def pipelining(visitor: Visitor) -> None:
    with visitor.connect() as client:
        for _ in visitor.rounds(MOST_ROUNDS):
            rows = visitor.integers(visitor.random.randint(1, 32), 1024).astype(np.float32)
            pending = [client.send("eval", expr="sum(x * x)", inputs={"x": x}) for x in rows]
            totals = [client.receive(request)["outputs"][0] for request in pending]
            require(totals, np.sum(rows * rows, axis=1), "each sum")


def varied(visitor: Visitor) -> None:
    with visitor.connect() as client:
        for _ in visitor.rounds(MOST_ROUNDS):
            expr = visitor.random.choice(EXPRESSIONS)
            x = visitor.integers(*visitor.random.choice([(7, 33), (64, 500)]))
            require(client.eval(expr, {"x": x})[0], eval(expr, {"np": np, "x": x}), expr)


def transferring(visitor: Visitor) -> None:
    with visitor.connect() as client:
        for _ in visitor.rounds(MOST_ROUNDS):
            x = visitor.integers(visitor.random.choice(LENGTHS))
            sent = visitor.random.choice([x, Chunked(x), Chunked(x, 99_991)])
            require(client.eval("x[::-1] + 1", {"x": sent})[0], x[::-1] + 1, "the reversal")


def sharing_memory(visitor: Visitor) -> None:
    """Its last region goes with the connection."""
    with visitor.connect() as client:
        region = client.alloc(1)
        for _ in visitor.rounds(MOST_ROUNDS):
            x = visitor.integers(visitor.random.choice(LENGTHS))
            client.call("free", region=region.number)
            region = client.alloc(x.nbytes)
            require(region.bytes.any(), False, "whether a new region has bytes")
            client.eval("x * 3", {"x": region.holding(x)}, into=[region.place()])
            require(region.array(x.dtype, x.shape), x * 3, "the region")


def writing_rows(visitor: Visitor) -> None:
    with visitor.connect() as client:
        table = visitor.integers(500, 64)
        client.put("table", table)
        for _ in visitor.rounds(MOST_ROUNDS):
            rows, start = visitor.integers(8, 64), visitor.random.randrange(len(table) - 8)
            client.eval("-x", {"x": rows}, into=[{"name": "table", "start": start}])
            table[start : start + 8] = -rows
            require(client.get("table"), table, "the table")


def counting(visitor: Visitor) -> None:
    inputs = {"x": resident(COUNT)}
    with visitor.connect() as client:
        for _ in visitor.rounds(MOST_ROUNDS):
            _, spread = client.eval("x + 1, ptp(x)", inputs, into=[resident(COUNT), None])
            visitor.outcome.increments[visitor.entrance.token] += 1
            require(spread, 0, "the spread of the count")


GOOD_CLIENTS = {
    "pipelining": pipelining,
    "varied": varied,
    "transferring": transferring,
    "sharing memory": sharing_memory,
    "writing rows": writing_rows,
    "counting": counting,
}
