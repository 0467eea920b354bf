"""Long kernels run in portions. Where the cuts fall must not show, and one can stop at any."""

from contextlib import ExitStack

import numpy as np
import pytest

from tests.support.daemon import Daemon, wait_until
from tests.support.data import sample
from tests.support.expect import assert_same_bits, refused
from tests.support.faults import FaultyDaemon
from tests.support.rpc import resident

pytestmark = pytest.mark.backends("shim", "cuda")

SOFTMAX = "softmax(x, -1)"
DISTANCES = "sum((x[:, None] - x[None, :400]) ** 2, axis=2)"
CUT, PAUSING = "in portions", "pausing"

# Name: expression, dtype, shape on the shim, shape on a GPU, and what its schedule must say.
CASES = {
    "elementwise": ("x * x + 1", "float32", (20_011,), (9_000_011,), CUT),
    "sums": ("sum(x), argmax(x), max(x)", "float32", (200_003,), (40_000_003,), PAUSING),
    "small_integers": ("sum(x[3:])", "int8", (400_009,), (90_000_049,), PAUSING),
    "columns": ("sum(x, 0), argmin(x, 0)", "float64", (203, 1031), (3001, 4099), PAUSING),
    "centered": ("var(x), logsumexp(x[1:])", "float64", (80_021,), (20_000_003,), PAUSING),
    "centered_columns": ("var(x, 0)", "float16", (2003, 72), (40_009, 264), PAUSING),
    "margins": ("sum(x, 0), sum(x, 1)", "float32", (400, 260), (9000, 1028), PAUSING),
    "read_again": (SOFTMAX, "float32", (19, 9001), (132, 270_001), PAUSING),
    "clusters": (SOFTMAX, "float32", (19, 4096), (301, 65_536), CUT),
    "scan_carried": (
        "c = cumsum(x, 0); c - max(c, 0)",
        "float32",
        (301, 1028),
        (1100, 8448),
        PAUSING,
    ),
    "scan_looking_back": ("max(cumsum(x))", "float32", (70_001,), (20_000_003,), CUT),
    "pairs": (f"sum(exp(-{DISTANCES}), 1)", "float32", (901, 3), (300_007, 3), PAUSING),
    "product": ("x @ x.T", "float32", (70, 701), (300, 3001), PAUSING),
    "tally": (
        "bincount(arange(len(x)) % 9, x, minlength=9)",
        "float32",
        (70_001,),
        (9_000_011,),
        PAUSING,
    ),
    "sort": ("sort(x)", "int16", (20_011,), (6_000_011,), CUT),
}


def cutting_at(backend, cost):
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("FUSEWIRE_PORTION_COST", str(cost))
        daemon = stack.enter_context(Daemon("shim") if backend == "shim" else FaultyDaemon("cuda"))
        patch.undo()
        yield daemon


@pytest.fixture(scope="module")
def hasty(backend):
    yield from cutting_at(backend, 1e4 if backend == "shim" else 1e8)


@pytest.fixture(scope="module")
def unhurried(backend):
    yield from cutting_at(backend, 1e30)


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_has_the_same_bits_in_portions_as_whole(hasty, unhurried, backend, name):
    expr, dtype, small_shape, gpu_shape, technique = CASES[name]
    x = sample(dtype, *(gpu_shape if backend == "cuda" else small_shape))
    with hasty.connect() as cut, unhurried.connect() as whole:
        inputs = {"x": {"dtype": dtype, "shape": x.shape}}
        kernels = cut.call("prepare", expr=expr, inputs=inputs)["kernels"]
        assert any(technique in kernel["schedule"] for kernel in kernels), kernels
        results = []
        for client in (cut, whole):
            client.put("x", x)
            results.append(client.eval(expr, {"x": resident("x")}))
    for actual, expected in zip(*results, strict=True):
        assert_same_bits(actual, expected)


def test_a_bad_index_in_an_early_portion_fails_the_request(hasty, backend):
    indexes = np.zeros(3_000_017 if backend == "cuda" else 30_011, np.int32)
    inputs = {"x": np.ones(5, np.float32), "i": indexes}
    with hasty.connect() as client:
        indexes[1] = 7
        with refused("invalid_argument", "index 7"):
            client.eval("sum(x[i])", inputs)
        indexes[1] = 4
        assert client.eval("sum(x[i])", inputs)[0] == len(indexes)


def test_a_long_sum_is_split_further_and_takes_each_element_once(client, backend):
    count = 1 << 34 if backend == "cuda" else 1 << 21
    expr = f"sum(arange({count}) & 7)"
    (kernel,) = client.call("prepare", expr=expr)["kernels"]
    assert CUT in kernel["schedule"]
    assert PAUSING not in kernel["schedule"]
    assert client.eval(expr) == [count // 8 * 28]


ENDLESS = {
    "reduction": "sum(uniform((2**46,), seed=1, dtype=float32))",
    "rows_read_again": "u = uniform((200, 2**38), seed=1); max(u - mean(u, 1, keepdims=True), 1)",
    "tally": "bincount(arange(2**46) % 7, minlength=7)",
    "pairs": "x = uniform((2**22, 3), seed=1); min(sum((x[:, None] - x) ** 2, 2) ** 0.3, 1)",
}


@pytest.mark.parametrize("name", ENDLESS)
def test_endless_work_lets_others_pass_and_stops_when_cancelled(fresh_daemon, name):
    x = np.arange(300_007, dtype=np.int64)
    with fresh_daemon.connect() as greedy, fresh_daemon.connect() as modest:
        modest.put("x", x)
        held_bytes = modest.stats()["device_bytes_used"]
        greedy.call("prepare", expr=ENDLESS[name])
        # More of them than a loop has streams.
        requests = [greedy.send("eval", expr=ENDLESS[name]) for _ in range(6)]
        wait_until(lambda: modest.stats()["kernels_launched"] > 0, "the work has begun")
        assert modest.eval("sum(x)", {"x": resident("x")})[0] == x.sum()
        assert greedy.eval("sum(x[:20_000])", {"x": x[:20_000]})[0] == x[:20_000].sum()

        for request in requests:
            greedy.notify("cancel", id=request)
        for request in requests:
            with refused("cancelled"):
                greedy.receive(request)
        wait_until(lambda: modest.stats()["device_bytes_used"] == held_bytes, "it has stopped")
        assert modest.eval("sum(x)", {"x": resident("x")})[0] == x.sum()
