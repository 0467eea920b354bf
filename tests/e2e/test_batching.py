"""Requests that are ready together share launches, and get the same bits as they do alone."""

import contextlib
import itertools
import time

import msgpack
import numpy as np
import pytest

from tests.e2e.test_kernels import CASES
from tests.support.data import sample
from tests.support.expect import assert_same_bits, on_every_backend, refused
from tests.support.oracle import verify
from tests.support.rpc import inline, pack_request, resident

pytestmark = [on_every_backend]
IDS = itertools.count(1 << 20)

# One of each way that blocks work together or use scratch memory, small enough for the shim's
# batches. A GPU takes every case of test_kernels.
SMALL_CASES = {
    "split": ("sum(x * x)", "float32", (3001,)),
    "two_kernels": ("x - max(x)", "int16", (40, 131)),
    "cluster": ("x - max(x, 1)[:, None]", "float32", (1, 4096)),
    "looking_back": ("cumsum(x)", "float32", (6001,)),
    "scan_of_a_scan": ("max(cumsum(cumsum(x)))", "int32", (2501,)),
    "read_often": ("x @ x.T", "float32", (8, 50)),
    "gather": ("x[x * 7]", "int32", (701,)),
}


def send_together(client, requests):
    """In one write, so that the daemon finds many of them ready."""
    ids = [next(IDS) for _ in requests]
    client.send_bytes(b"".join(map(pack_request, ids, itertools.repeat("eval"), requests)))
    return ids


def launches(client):
    return client.stats()["kernels_launched"]


def check_together(client, requests):
    """Returns the launches that they took together, as a share of those that they took alone."""
    before = launches(client)
    alone = [client.call("eval", **request)["outputs"] for request in requests]
    between = launches(client)
    for request_id, expected in zip(send_together(client, requests), alone, strict=True):
        for output, wanted in zip(client.receive(request_id)["outputs"], expected, strict=True):
            assert_same_bits(output, wanted)
    return (launches(client) - between) / (between - before)


def check_case(client, expr, dtype, shape):
    """Resident inputs make short messages, which arrive in one read."""
    for seed in range(5):
        client.put(f"x{seed}", sample(dtype, *shape, seed=seed))
    requests = [{"expr": expr, "inputs": {"x": resident(f"x{seed}")}} for seed in range(5)]
    return check_together(client, requests)


@pytest.mark.kernels
@pytest.mark.parametrize("name", SMALL_CASES)
def test_a_batch_keeps_its_runs_apart(client, name):
    share = check_case(client, *SMALL_CASES[name])
    assert share < 1 or name == "scan_of_a_scan"


@pytest.mark.backends("cuda")
@pytest.mark.parametrize("name", CASES)
def test_every_schedule_gives_the_same_bits_in_a_batch(client, name):
    expr, dtype, shape, _ = CASES[name]
    check_case(client, expr, dtype, shape)


@pytest.mark.kernels
def test_other_sizes_and_numbers_share_a_launch_where_they_share_a_kernel(client, backend):
    inputs = [{"x": sample("float32", 1101 + 70 * n), "k": n + 0.5} for n in range(6)]
    requests = [{"expr": "x * k", "inputs": {**one, "x": inline(one["x"])}} for one in inputs]
    share = check_together(client, requests)
    assert share < 1 or backend == "cpu"


def test_a_mix_of_expressions_gets_its_own_answers(client):
    exprs = ["sum(x * x)", "softmax(x)", "cumsum(x), argmax(x)", "sum(x[:, None] * x, 1)"]
    cases = [(exprs[n % 4], sample("float32", 40 + n % 3, seed=n)) for n in range(200)]
    requests = [{"expr": expr, "inputs": {"x": inline(x)}} for expr, x in cases]
    assert check_together(client, requests) < 1
    for request_id, (expr, x) in zip(send_together(client, requests[:8]), cases, strict=False):
        verify(client.receive(request_id)["outputs"], expr, {"x": x})


def test_an_input_that_is_read_many_times_is_right_in_a_batch(client, backend):
    count = 100 if backend == "shim" else 600
    xs = [sample("float64", count, seed=seed) for seed in range(8)]
    expr = "sum(x[:, None] > x, 1)"
    requests = [{"expr": expr, "inputs": {"x": inline(x)}} for x in xs]
    client.call("prepare", **requests[0])
    for request_id, x in zip(send_together(client, requests), xs, strict=True):
        assert_same_bits(client.receive(request_id)["outputs"][0], np.sum(x[:, None] > x, 1))


def test_a_bad_index_fails_only_its_own_request(client):
    x = sample("float32", 50)
    inputs = [{"x": inline(x), "i": inline(np.array([n, 70 * (n % 2)]))} for n in range(6)]
    requests = [{"expr": "x[i]", "inputs": one} for one in inputs]
    client.call("prepare", **requests[0])
    for n, request_id in enumerate(send_together(client, requests)):
        if n % 2:
            with refused("invalid_argument", "70"):
                client.receive(request_id)
        else:
            assert_same_bits(client.receive(request_id)["outputs"][0], x[[n, 0]])


def test_outputs_of_a_batch_may_stay_resident(client):
    xs = [sample("int32", 99, seed=seed) for seed in range(9)]
    requests = [
        {"expr": "x + 1", "inputs": {"x": inline(x)}, "into": [resident(f"y{n}")]}
        for n, x in enumerate(xs)
    ]
    client.call("prepare", **requests[0])
    ids = send_together(client, requests)
    for n, x in enumerate(xs):
        assert_same_bits(client.get(f"y{n}"), x + 1)
        client.receive(ids[n])


@pytest.mark.backends("cuda")
@pytest.mark.parametrize(
    ("expr", "count"), [("sum(x)", 100), ("x + 1", 5000), ("x - max(x)", 9000)]
)
def test_a_launch_that_is_made_ahead_sees_only_its_own_request(client, expr, count):
    """Pauses of about a waiting kernel's patience make it run, leave, or be caught leaving. The
    calls are packed beforehand, or Python would be too slow for any launch to be made ahead."""
    xs = [sample("int8", count, seed=seed) for seed in range(7)]
    calls = [{"expr": expr, "inputs": {"x": inline(x)}} for x in xs]
    calls.append({"expr": expr, "inputs": {"x": inline(xs[0][1:])}})
    packed = [pack_request(0, "eval", call) for call in calls]
    wanted = []
    for call in calls:
        (output,) = client.call("eval", **call)["outputs"]
        verify([output], expr, {"x": np.frombuffer(call["inputs"]["x"]["data"], np.int8)})
        wanted.append(msgpack.packb([1, 0, None, {"outputs": [inline(output)]}]))

    for n in range(20_000):
        which = 7 if n % 101 == 0 else n % 7
        client.socket.sendall(packed[which])
        reply = b""
        while len(reply) < len(wanted[which]):
            with contextlib.suppress(BlockingIOError):
                reply += client.socket.recv(1 << 16) or b"closed"
        assert reply == wanted[which], n
        until = time.perf_counter() + (n % 5 == 0) * (n % 97) * 1e-6
        while time.perf_counter() < until:
            pass
