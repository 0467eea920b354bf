"""Requests for the fault tests, which between them use every method and carrier.

A scenario readies a connection for its request, and says what that must answer and change. It is
played many times on one daemon, and `turn` lets it ask for something new each time.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tests.support.data import sample
from tests.support.expect import assert_same_bits
from tests.support.rpc import MIB, Array, Chunked, Client, Fields, described, inline, resident

X = sample("int64", 6, 4)
ROWS = sample("int64", 2, 4, seed=1)
MEDIUM = sample("int64", 20_000)  # Too large to be mapped.
LARGE = sample("int64", 5 * MIB // 32)  # It goes in chunks, and through several slices.


@dataclass(frozen=True)
class Call:
    method: str
    arguments: Fields
    check: Callable[[Fields], None]
    changes: dict[str, Array | None] = field(default_factory=dict)  # None drops a name.


Scenario = Callable[[Client, int], list[Call]]
SCENARIOS: dict[str, Scenario] = {}


def scenario(function: Scenario) -> Scenario:
    SCENARIOS[function.__name__] = function
    return function


def assert_matches(actual: Any, expected: Any) -> None:
    """A map may have more entries than those expected."""
    if isinstance(expected, np.ndarray | np.generic):
        assert_same_bits(actual, np.asarray(expected))
    elif isinstance(expected, dict):
        for key, value in expected.items():
            assert_matches(actual[key], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_matches(*pair)
    else:
        assert actual == expected


def gives(**expected: Any) -> Callable[[Fields], None]:
    return lambda result: assert_matches(result, expected)


def evaluation(expr: str, inputs: Fields, *outputs: Array) -> Call:
    return Call("eval", {"expr": expr, "inputs": inputs}, gives(outputs=list(outputs)))


def update(expr: str, inputs: Fields, into: list[Fields], changes: dict[str, Array | None]) -> Call:
    outputs = [resident(target["name"]) for target in into]
    arguments = {"expr": expr, "inputs": inputs, "into": into}
    return Call("eval", arguments, gives(outputs=outputs), changes)


def with_rows(*starts: int) -> Array:
    table = X.copy()
    for start in starts:
        table[start : start + len(ROWS)] = ROWS
    return table


@scenario
def inquiries(client: Client, turn: int) -> list[Call]:
    client.put("/x", X)
    client.put("x", ROWS)
    listing = [{"name": "/x", **described(X)}, {"name": "x", **described(ROWS)}]
    return [
        Call("hello", {}, gives(protocol=1)),
        Call("functions", {}, gives(**client.call("functions"))),
        Call("stats", {}, gives(shared_bytes_used=0)),
        Call("list", {}, gives(tensors=listing)),
    ]


@scenario
def inline_tensors(client: Client, turn: int) -> list[Call]:
    return [evaluation("x * k, sum(x)", {"x": X, "k": 3}, X * 3, X.sum())]


@scenario
def large_message(client: Client, turn: int) -> list[Call]:
    return [evaluation("x + 1", {"x": LARGE}, LARGE + 1)]


@scenario
def pipeline(client: Client, turn: int) -> list[Call]:
    """Repeats of one call, which share a launch."""
    return [evaluation("-x", {"x": X + k}, -X - k) for k in range(3)]


@scenario
def rereading(client: Client, turn: int) -> list[Call]:
    """An input that is moved to the device, since it is read many times."""
    x = MEDIUM[:512]
    return [evaluation("max(x[:, None] * x, axis=1)", {"x": x}, np.outer(x, x).max(1))]


@scenario
def workspace(client: Client, turn: int) -> list[Call]:
    """Several launches, with temporaries too large for a stream's own memory."""
    x = LARGE[:40_000]
    return [evaluation("sort(x)[i]", {"x": x, "i": np.arange(3)}, np.sort(x)[:3])]


@scenario
def margins(client: Client, turn: int) -> list[Call]:
    """One pass that reduces along both axes."""
    x = LARGE.reshape(-1, 1024)
    return [evaluation("sum(x, axis=0), max(x, axis=1)", {"x": x}, x.sum(0), x.max(1))]


@scenario
def chunks_both_ways(client: Client, turn: int) -> list[Call]:
    inputs = {"x": Chunked(LARGE), "y": Chunked(X, 100)}
    arguments = {"expr": "x + 1, y", "inputs": inputs, "chunked": True}
    return [Call("eval", arguments, gives(outputs=[LARGE + 1, X]))]


@scenario
def put(client: Client, turn: int) -> list[Call]:
    client.put("/old", X)
    client.put("/source", ROWS)
    tensors = {"/old": inline(ROWS), "new": Chunked(MEDIUM, 100_000), "/copy": resident("/source")}
    values = {"/old": ROWS, "new": MEDIUM, "/copy": ROWS}
    return [
        Call("put", {"name": name, "tensor": tensor}, gives(), {name: values[name]})
        for name, tensor in tensors.items()
    ]


@scenario
def get_and_drop(client: Client, turn: int) -> list[Call]:
    client.put("/x", X)
    client.put("large", LARGE)
    client.put("/doomed", X)
    return [
        Call("get", {"name": "/x"}, gives(tensor=X)),
        Call("get", {"name": "large", "chunked": True}, gives(tensor=LARGE)),
        Call("drop", {"name": "/doomed"}, gives(), {"/doomed": None}),
    ]


@scenario
def alloc(client: Client, turn: int) -> list[Call]:
    def check(result: Fields) -> None:
        assert "region" in result and client.descriptors

    return [Call("alloc", {"bytes": 9 * MIB}, check)]  # It is pinned in several pieces.


@scenario
def regions(client: Client, turn: int) -> list[Call]:
    region, doomed = client.alloc(2 * MEDIUM.nbytes), client.alloc(16)
    x = region.holding(MEDIUM)

    def check(_: Fields) -> None:
        assert_same_bits(region.array(MEDIUM.dtype, MEDIUM.shape, MEDIUM.nbytes), MEDIUM * 2)

    arguments = {"expr": "x * 2", "inputs": {"x": x}, "into": [region.place(MEDIUM.nbytes)]}
    return [
        Call("eval", arguments, check),
        Call("put", {"name": "/x", "tensor": x}, gives(), {"/x": MEDIUM}),
        Call("free", {"region": doomed.number}, gives()),
    ]


@scenario
def into_names(client: Client, turn: int) -> list[Call]:
    client.put("/x", X)
    client.put("total", X)
    into = [resident("/x"), resident("/new"), {"name": "total", "add": True}]
    changes: dict[str, Array | None] = {"/x": X + 1, "/new": -X, "total": X + X * X}
    return [update("x + 1, -x, x * x", {"x": resident("/x")}, into, changes)]


@scenario
def into_rows(client: Client, turn: int) -> list[Call]:
    client.put("/table", X)
    into = [{"name": "/table", "start": 1}, resident("/new")]
    return [update("x, -x", {"x": ROWS}, into, {"/table": with_rows(1), "/new": -ROWS})]


@scenario
def into_rows_of_a_shared_tensor(client: Client, turn: int) -> list[Call]:
    client.put("/table", X)
    client.put("/twin", resident("/table"))
    return [update("x", {"x": ROWS}, [{"name": "/table", "start": 3}], {"/table": with_rows(3)})]


@scenario
def into_two_runs_of_rows(client: Client, turn: int) -> list[Call]:
    client.put("/table", X)
    into = [{"name": "/table", "start": start} for start in (0, 4)]
    return [update("x, x", {"x": ROWS}, into, {"/table": with_rows(0, 4)})]


@scenario
def new_graph(client: Client, turn: int) -> list[Call]:
    nodes = [
        {"op": "input", "name": "x"},
        {"op": "constant", "value": turn + 2},
        {"op": "multiply", "args": [0, 1]},
        {"op": "sum", "args": [2], "axis": [0]},
    ]
    arguments = {"graph": {"nodes": nodes, "outputs": [3]}, "inputs": {"x": X}}
    return [Call("eval", arguments, gives(outputs=[X.sum(0) * (turn + 2)]))]


@scenario
def new_expression(client: Client, turn: int) -> list[Call]:
    """Several kernels, so that one may fail while others are being built."""
    expr = f"y = cumsum(x + {turn}, axis=0); y[::-1].T - max(y)"
    y = np.cumsum(X + turn, axis=0)
    return [evaluation(expr, {"x": X}, y[::-1].T - y.max())]


@scenario
def prepare(client: Client, turn: int) -> list[Call]:
    def arguments(comment: str) -> Fields:
        return {"expr": f"sum(x * x, axis=1) # {comment}", "inputs": {"x": described(X)}}

    return [Call("prepare", arguments(str(turn)), gives(**client.call("prepare", **arguments(""))))]
