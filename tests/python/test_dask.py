"""An expression over Dask arrays must give what one daemon gives for the whole arrays."""

import dask
import dask.array as da
import ml_dtypes
import numpy as np
import pytest

import fusewire
import fusewire.dask
from tests.python.support import assert_same

RANDOM = np.random.default_rng(0)
WHOLE = {
    # Few enough digits that its sums are exact in any order, though their terms cancel.
    "x": (RANDOM.normal(size=(7, 9, 4)) * 1024).round().astype(np.float32) / 1024,
    "y": RANDOM.normal(size=(9, 1)),
    "ties": RANDOM.integers(-2, 3, (7, 9, 4)).astype(np.int8),
    "holes": np.where(RANDOM.random((7, 9)) < 0.1, np.nan, RANDOM.normal(size=(7, 9))),
    "far": 1e9 + RANDOM.normal(size=100),
    "huge": 2**62 + RANDOM.integers(0, 9, 20),
    "half": RANDOM.normal(size=300).astype(np.float16),
    "brain": RANDOM.normal(size=300).astype(ml_dtypes.bfloat16),
    "none": np.empty((0, 4), np.float32),
}
CHUNKS = {"x": ((3, 0, 4), 2, 3), "y": 4, "far": 7, "half": 70, "brain": 70}
OTHERS = {"row": np.float32([1, 2, 3, 4]), "k": 2, "rate": 0.5}


@pytest.fixture
def inputs(surroundings):
    with dask.config.set(scheduler="synchronous"):
        yield OTHERS | {name: da.from_array(a, CHUNKS.get(name, 3)) for name, a in WHOLE.items()}


def assert_agrees(gpu, inputs, expr):
    lazy = fusewire.dask.eval(expr, inputs)
    expected = gpu.eval(expr, WHOLE | OTHERS)
    if not isinstance(expected, tuple):
        lazy, expected = (lazy,), (expected,)
    for promised, actual, reference in zip(lazy, dask.compute(*lazy), expected, strict=True):
        assert (promised.dtype, promised.shape) == (reference.dtype, reference.shape)
        assert (actual.dtype, actual.shape) == (reference.dtype, reference.shape)
        if reference.dtype.kind in "biu":
            assert_same(actual, reference)
        else:
            tolerance = 1e-6 if reference.itemsize > 2 else float(ml_dtypes.finfo(actual.dtype).eps)
            pair = (np.asarray(one).astype(float) for one in (actual, reference))
            np.testing.assert_allclose(*pair, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "min", "max", "argmin", "argmax"])
@pytest.mark.parametrize(
    "arguments",
    [
        "x * row",
        "x + y, 1",
        "ties, axis=(0, -1), keepdims=True",
        "ties",
        "ties > 0, k",
        "holes, 0",
        "holes",
        "far",
        "huge",
        "half * 3",
        "brain",
        "none, 1",
        "x, ()",
        "x[1, 1, 1]",
    ],
)
def test_reductions(gpu, inputs, name, arguments):
    assert_agrees(gpu, inputs, f"{name}({arguments})")


@pytest.mark.parametrize(
    "expr",
    [
        "where(x > 0, np.sqrt(abs(x)) * rate, -y) ** k / sqrt(2)",
        "x.astype(np.float16).clip(min=-1), float64(ties), ties.real, k * 3",
        "(x - mean(x, axis=0)) / x.std(0, ddof=1), np.amax(x), var(x, correction=k)",
        "e = exp(x - max(x, axis=-1, keepdims=True))\ne / sum(e, axis=-1, keepdims=True)",
        "a, b, _ = x.shape; sum(x) / (a * b) + len(x) * x.size + np.finfo(x.dtype).eps",
        "x[1::k, ::-1, 0].T * y + x[len(x) - 1, :, None, 2]",
        "x * [1, 2, 3, 4] + arange(9)[:, None] + sqrt((1, 2, 3, 4)) + normal(x.shape, seed=1)",
        "(-2) ** (ties & 1) - (1 - k) * -ties",
        "sum(none, 0), mean(none), var(none, 0)",
        "histogram(x)",
        "histogram(ties, k + 3)",
        "histogram(none)",
        "histogram(holes, 4, (-1, 1))",
        "histogram(x, bins=[-1, 0, 0.5, 3], weights=x * x)",
        "histogram(x, row)",
        "histogram(x, 3, (min(x) / 2, max(x)))",
        "x.astype(half.dtype) * len(far)",
        "histogram(half, 5)",
        "counts, edges = histogram(x + y, 7, range=(-k, k)); counts / sum(counts), edges[1:]",
    ],
)
def test_expressions(gpu, inputs, expr):
    assert_agrees(gpu, inputs, expr)


def test_a_block_takes_one_request(gpu, inputs):
    lazy = fusewire.dask.eval("t = exp(far - 1e9); var(t * t + 1)", inputs)
    before = gpu.stats()["evals"]
    lazy.compute()
    assert gpu.stats()["evals"] - before == inputs["far"].npartitions


def test_an_array_may_be_far_larger_than_any_device(inputs):
    x = da.ones((10**6, 10**6), chunks=10**5, dtype=np.int8)
    lazy = fusewire.dask.eval("sum(x * 2, axis=0)", x=x)
    assert (lazy.dtype, lazy.shape) == (np.int64, (10**6,))


@pytest.mark.parametrize(
    ("expr", "kind", "words"),
    [
        ("1 + cumsum(x)", fusewire.Unimplemented, r"column 5: cumsum\(x\) cannot run over"),
        ("softmax(x)", fusewire.Unimplemented, "softmax"),
        ("allclose(x, x)", fusewire.Unimplemented, "allclose"),
        ("holes @ y", fusewire.Unimplemented, "@"),
        ("x.reshape(-1)", fusewire.Unimplemented, "reshape"),
        ("np.linalg.norm(x)", fusewire.Unimplemented, "norm"),
        ("sum(x, where=x > 0)", fusewire.Unimplemented, "where"),
        ("sum((far, far), 0)", fusewire.Unimplemented, "tuple"),
        ("far + (far, far)", fusewire.Unimplemented, "tuple"),
        ("far[huge]", fusewire.Unimplemented, "index"),
        ("sqr(x)", fusewire.Unimplemented, "sqrt"),
        ("x + holes", fusewire.InvalidArgument, r"\(7, 9, 4\) and \(7, 9\)"),
        ("x + nothing", fusewire.InvalidArgument, "nothing"),
        ("sum(x, 3)", fusewire.InvalidArgument, "axis"),
        ("min(none)", fusewire.InvalidArgument, "min"),
        ("x[7]", fusewire.InvalidArgument, "7"),
        ("x +", fusewire.InvalidArgument, "line 1"),
        ("a = x", fusewire.InvalidArgument, "one expression"),
    ],
)
def test_what_blocks_cannot_do_is_refused_at_once(inputs, expr, kind, words):
    with pytest.raises(kind, match=words):
        fusewire.dask.eval(expr, inputs)


def test_a_restarted_daemon_is_found_again(inputs, fresh_daemon, monkeypatch):
    monkeypatch.setenv("FUSEWIRE_ADDRESS", fresh_daemon.address)
    lazy = fusewire.dask.eval("max(ties)", inputs)
    fresh_daemon.stop()
    fresh_daemon.start()
    assert lazy.compute() == 2
