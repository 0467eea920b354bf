"""A fused function must give what the same function gives in NumPy."""

import functools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import fusewire
from tests.python.support import assert_same

X = np.random.default_rng(0).normal(size=(6, 8)).astype(np.float32)
WEIGHTS = np.linspace(1, 2, 8)


def standardize(x):
    rows, _ = x.shape
    x = x - x.sum(0) / rows
    x /= np.sqrt(np.mean(x**2, axis=0, keepdims=True) + np.finfo(x.dtype).eps)
    return x


def histogram(x):
    counts, edges = np.histogram(x, bins=5, range=(-2, 2))
    return counts, edges[1:] - edges[:-1]


def loops(x):
    total = 0
    for row in x:
        total = total + row * len(x)
    return total if (x @ x.T).ndim == 2 else None


FUNCTIONS = {
    "lengths": lambda x: np.sqrt((x * x).sum(axis=1)),
    "operators": lambda x: (2 - x) / (1 + abs(x)) ** 2 + -x % 3 + (-2) ** (x // 9 * 2) + 2**x,
    "divmod": lambda x: (*divmod(x, 0.25), *divmod(3, x + 9)),
    "bits": lambda x: (~(x > 0) & (x != 1) | (x <= -1), 1 << abs(x).astype(np.uint8) % 4 ^ 5),
    "indexes": lambda x: (x[1:, ::-2], x[..., None, -1], x[[0, 2]], x[np.int64(1)], x[()]),
    "gathers": lambda x: (x[np.array([3, 1])], x[np.argmax(x, axis=0), np.arange(8)]),
    "captured": lambda x: WEIGHTS * x + WEIGHTS + np.float64(0.1) + np.float32(2),
    "scalars": lambda x: (x * np.float64(2), np.float32(0.1) * x, x.sum(axis=np.int64(1))),
    "infinities": lambda x: np.where(x > 0, -np.inf, np.where(x < -1, np.nan, x)),
    "modules": lambda x: (np.linalg.norm(x, axis=1), sliding_window_view(x, 3, axis=1).max(-1)),
    "ufunc methods": lambda x: (np.maximum.accumulate(x), np.add.reduce(x, axis=1)),
    "joins": lambda x: np.concatenate([x, np.zeros_like(x), np.ones((1, 8), "float32")]),
    "methods": lambda x: x.reshape(2, -1).T.clip(-1, 1).astype(float).var(ddof=1),
    "sorting": lambda x: (np.sort(x, axis=0), np.median(x), np.quantile(x, [0.1, 0.9])),
    "sizes": lambda x: x.reshape(np.shape(x)[::-1]) / x.size + x.sum().ndim,
    "computed sizes": lambda x: x.reshape(np.prod(x.shape)),
    "one of a tuple": lambda x: (x,),
    "standardize": standardize,
    "histogram": histogram,
    "loops": loops,
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_it_agrees_with_numpy(gpu, function):
    fused = gpu.fuse(function)
    for x in (X, X[:4].astype(np.float64), X):
        actual, expected = fused(x), function(x)
        assert isinstance(actual, tuple) == isinstance(expected, tuple)
        pairs = (
            zip(actual, expected, strict=True) if type(actual) is tuple else [(actual, expected)]
        )
        for one, reference in pairs:
            np.testing.assert_allclose(one, reference, rtol=1e-5, atol=1e-5, strict=True)


def test_it_is_traced_once_and_takes_one_request(gpu):
    traces = []

    @gpu.fuse
    def scaled(x, factor, *, axis=None, negate=False):
        traces.append(axis)
        return (-x if negate else x).max(axis=axis) * factor

    before = gpu.stats()["requests"]
    for x, factor in ((X, 2), (X[:2], 0.5), (X.astype(np.int8), 3)):
        assert_same(scaled(x, factor), x.max() * factor)
    assert len(traces) == 1 and gpu.stats()["requests"] == before + 4
    for axis in (0, 1, (0, 1)):
        assert_same(scaled(X, axis=axis, factor=2, negate=True), (-X).max(axis) * 2)
    assert scaled.__name__ == "scaled"


def test_a_resident_tensor_may_change_its_shape(gpu):
    count = gpu.fuse(lambda x: x.sum() * 0 + x.shape[0])
    named, unnamed = gpu.put(np.ones(3), "changing"), gpu.put(np.ones(4))
    of_captured = gpu.fuse(lambda k: (k * named).size + k)
    assert (count(named), count(unnamed), of_captured(1)) == (3, 4, 4)
    gpu.put(np.ones(5), "changing")
    gpu.fuse(lambda x: x[1:3])(unnamed, into=unnamed)
    assert (count(named), count(unnamed), of_captured(1)) == (5, 2, 6)


def test_a_number_that_python_needs_is_bound_first(gpu):
    def repeated(x, times):
        return sum(x for _ in range(times))

    with pytest.raises(TypeError, match="partial"):
        gpu.fuse(repeated)(X, 2)
    assert_same(gpu.fuse(functools.partial(repeated, times=2))(X), X * 2)


@pytest.mark.parametrize(
    ("function", "kind", "words"),
    [
        (lambda x: x if x.sum() > 0 else -x, TypeError, "np.where"),
        (lambda x: np.asarray(x), TypeError, "not known"),
        (lambda x: x.__setitem__(0, 1), TypeError, "in place"),
        (lambda x: np.exp(x, out=x), TypeError, "in place"),
        (lambda x: x.sort(), TypeError, "in place"),
        (lambda x: None, TypeError, "return"),
        (lambda x: x + {}, TypeError, "dict"),
        (lambda x: np.unique(x), fusewire.Unimplemented, r"bincount.*np.unique\(a0\)"),
        (lambda x: x + x.T, fusewire.InvalidArgument, r"^add: shapes.*a0 \+ v1"),
        (lambda x: (x + x.T).shape, fusewire.InvalidArgument, r"^add: shapes"),
    ],
)
def test_what_cannot_be_traced_says_why(gpu, function, kind, words):
    with pytest.raises(kind, match=words):
        gpu.fuse(function)(X)
