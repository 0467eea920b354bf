"""Bad input and limits: the code, what the message names, and that the daemon serves on."""

import numpy as np
import pytest

from tests.support.daemon import Daemon
from tests.support.data import sample
from tests.support.expect import assert_same_bits, assert_serves, refused
from tests.support.rpc import MIB, Chunked, described, inline, resident

X = sample("float32", 2, 3)
INPUTS = {"x": X, "y": sample("float32", 5), "n": sample("uint8", 4)}
INPUT_NODE = {"op": "input", "name": "x"}
INVALID, EXHAUSTED = "invalid_argument", "resource_exhausted"


@pytest.fixture(autouse=True)
def serves_on(client):
    yield
    assert_serves(client)


@pytest.mark.parametrize(
    ("expr", "code", "mentions"),
    [
        ("", INVALID, []),
        ("x + * y", INVALID, ["column 5"]),
        ("sum(x", INVALID, ["line 1"]),
        ("a = x\nb = a $ 1\nb", INVALID, ["line 2, column 7", "$"]),
        ("a = x", INVALID, []),
        ("sum(x, axis=7)", INVALID, ["axis", "7", "column"]),
        ("sum(x, axis=-3)", INVALID, ["axis", "-3"]),
        ("sum(x, axis=(1, -1))", INVALID, ["axis"]),
        ("sum(x, axes=1)", INVALID, ["axes"]),
        ("x + y", INVALID, ["2, 3", "5", "column"]),
        ("x @ y", INVALID, ["3", "5"]),
        ("reshape(x, (4, 2))", INVALID, ["4, 2"]),
        ("permute_dims(x, (0, 0))", INVALID, ["0"]),
        ("x[9]", INVALID, ["9"]),
        ("x[::0]", INVALID, ["step"]),
        ("x[0, 0, 0]", INVALID, ["3"]),
        ("x + missing", INVALID, ["missing", "column 5"]),
        ("n + 300", INVALID, ["300", "uint8"]),
        ("x & x", INVALID, ["float32"]),
        ("exp(x, x)", INVALID, ["exp"]),
        ("astype(x, 'complex64')", INVALID, ["complex64"]),
        ("sofmax(x)", "unimplemented", ["sofmax", "softmax"]),
        ("x[x > 0]", INVALID, ["where"]),
    ],
    ids=str,
)
def test_a_bad_expression_is_refused_with_its_cause(client, expr, code, mentions):
    for method in ("eval", "prepare"):
        with refused(code, *mentions):
            client.call(method, expr=expr, inputs=INPUTS)


@pytest.mark.parametrize(
    ("nodes", "outputs", "code", "mentions"),
    [
        ([{"op": "exp", "args": [1]}], [1], INVALID, ["node 1"]),
        ([{"op": "exp", "args": [77]}], [1], INVALID, ["node 1", "77"]),
        ([{"op": "add", "args": [0]}], [1], INVALID, ["node 1", "add"]),
        ([{"op": "sum", "args": [0], "axis": [5]}], [1], INVALID, ["node 1", "5"]),
        ([{"op": "sum", "args": [0], "colour": 1}], [1], INVALID, ["colour"]),
        ([{"op": "input", "name": "absent"}], [1], INVALID, ["absent"]),
        ([{"args": [0]}], [1], INVALID, ["op"]),
        ([{"op": "frobnicate", "args": [0]}], [1], "unimplemented", ["frobnicate"]),
        ([], [42], INVALID, ["42"]),
        ([], [], INVALID, ["output"]),
    ],
)
def test_a_bad_graph_is_refused_with_its_cause(client, nodes, outputs, code, mentions):
    with refused(code, *mentions):
        client.call(
            "eval", graph={"nodes": [INPUT_NODE, *nodes], "outputs": outputs}, inputs=INPUTS
        )


@pytest.mark.parametrize(
    ("tensor", "mentions"),
    [
        (inline(X) | {"data": bytes(23)}, ["23", "24"]),
        (inline(X) | {"data": bytes(25)}, ["25", "24"]),
        (inline(X) | {"dtype": "float128"}, ["float128"]),
        (inline(X) | {"shape": [-2, -3]}, ["-2"]),
        (inline(X) | {"shape": [2.0, 3]}, ["shape"]),
        (inline(X) | {"shape": [1] * 16 + [6]}, ["17", "16"]),
        (inline(X) | {"shape": [2**32, 2**32], "data": b""}, ["4294967296"]),
        (inline(X) | {"chunked": True}, ["chunked"]),
        (inline(X) | {"strides": [3, 1]}, ["strides"]),
        (described(X), ["data"]),
        ({"shape": [], "data": bytes(4)}, ["dtype"]),
        ("text", ["text"]),
    ],
)
def test_a_bad_tensor_is_refused_with_its_cause(client, tensor, mentions):
    with refused(INVALID, "weights", *mentions):
        client.eval("weights", {"weights": tensor})
    with refused(INVALID, *mentions):
        client.put("weights", tensor)


@pytest.mark.parametrize(
    ("method", "arguments", "code", "mentions"),
    [
        ("evaluate", {}, "unimplemented", ["evaluate"]),
        ("alloc", {"bytes": -16}, "invalid_argument", ["bytes", "-16"]),
        ("free", {"region": 7}, "not_found", ["region 7"]),
        ("hello", {"colour": 1}, INVALID, ["colour"]),
        ("list", {"colour": 1}, INVALID, ["colour"]),
        ("eval", {}, INVALID, ["expr"]),
        ("eval", {"expr": 5}, INVALID, ["expr", "5"]),
        ("eval", {"expr": "1", "graph": {"nodes": [], "outputs": []}}, INVALID, ["graph"]),
        ("eval", {"expr": "1", "inptus": {}}, INVALID, ["inptus"]),
        ("eval", {"expr": "1", "deadline_ms": -1}, INVALID, ["deadline_ms", "-1"]),
        ("eval", {"expr": "1, 2", "into": [None]}, INVALID, ["into"]),
        ("eval", {"expr": "1, 2", "into": [resident("twice")] * 2}, INVALID, ["twice"]),
        ("eval", {"expr": "x", "inputs": {"x": resident("absent")}}, "not_found", ["absent"]),
        ("get", {"name": "/absent"}, "not_found", ["/absent"]),
        ("get", {"name": "two\nlines"}, "not_found", ["two\\"]),
        ("get", {"name": b"\xff\xfe"}, "not_found", []),
        ("get", {}, INVALID, ["name"]),
        ("drop", {"name": "absent"}, "not_found", ["absent"]),
        ("put", {"name": "x"}, INVALID, ["tensor"]),
        ("put", {"name": "", "tensor": X}, INVALID, ["name"]),
        ("put", {"name": "n" * 256, "tensor": X}, INVALID, ["255"]),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(client, method, arguments, code, mentions):
    with refused(code, *mentions):
        client.call(method, **arguments)


@pytest.mark.parametrize(("name", "size", "mention"), [("x", 25, "24"), ("other", 24, "other")])
def test_a_bad_chunk_fails_its_request(client, name, size, mention):
    request = client.send("put", name="x", tensor={**described(X), "chunked": True})
    client.send_chunk(request, name, bytes(size))
    with refused(INVALID, mention):
        client.receive(request)
    assert client.call("list") == {"tensors": []}


def test_a_request_among_the_chunks_of_another_fails_the_transfer(client):
    request = client.send("put", name="x", tensor={**described(X), "chunked": True})
    client.send("hello")
    with refused(INVALID, "chunk"):
        client.receive(request)


def test_chunks_and_cancels_for_no_request_are_dropped(client):
    client.send_chunk(999, "x", bytes(8))
    client.notify("cancel", id=999)
    assert client.call("list") == {"tensors": []}


OVER_A_LIMIT = {
    "text": ({"expr": "1" + " " * MIB}, "1048577"),
    "nesting": ({"expr": "(" * 201 + "1" + ")" * 201}, "200"),
    "deep_signs": ({"expr": "-" * 100_000 + "1"}, "200"),
    "inputs": ({"expr": "1", "inputs": {f"x{i}": i for i in range(1025)}}, "1024"),
    "outputs": ({"expr": "1, " * 1025}, "1024"),
    "nodes": ({"expr": "x = x + x\n" * 70_000 + "x", "inputs": {"x": X}}, "65536"),
    "graph_nodes": ({"graph": {"nodes": [INPUT_NODE] * 65_537, "outputs": [0]}}, "65536"),
    "memory": ({"expr": "arange(2 ** 45)", "into": [resident("x")]}, "memory"),
    "reply": ({"expr": "arange(2 ** 25 + 1)"}, "chunked"),
}


@pytest.mark.parametrize("limit", OVER_A_LIMIT)
def test_a_request_over_a_limit_is_refused_with_that_limit(client, limit):
    arguments, mention = OVER_A_LIMIT[limit]
    with refused(EXHAUSTED, mention):
        client.call("eval", **arguments)


def test_a_request_at_the_limits_is_served(client):
    expr = "(" * 190 + "x1023" + ")" * 190 + ", x0" * 1023
    inputs = {f"x{i}": np.int16(i) for i in range(1024)}
    assert client.eval(expr.ljust(MIB), inputs) == [1023] + [0] * 1023


def test_a_message_over_the_limit_is_skipped(client):
    with refused(EXHAUSTED, "256 MiB"):
        client.put("x", inline(np.zeros(256 * MIB, np.uint8)))


def test_the_memory_limit_refuses_what_cannot_fit_and_queues_what_can(backend):
    x = np.ones(3 * MIB, np.uint8)
    with Daemon(backend, "--max-device-memory", str(8 * MIB)) as daemon, daemon.connect() as client:
        with refused(EXHAUSTED):
            client.put("x", np.ones(9 * MIB, np.uint8))
        with refused(EXHAUSTED):
            client.eval("astype(x, int32)", {"x": Chunked(x)})
        pending = [client.send("eval", expr="x + x", inputs={"x": Chunked(x)}) for _ in range(6)]
        for request in pending:
            assert_same_bits(client.receive(request)["outputs"][0], x + x)
