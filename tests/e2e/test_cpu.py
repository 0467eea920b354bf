"""The CPU back end at sizes that its threads share, and with each of its instruction sets."""

import os
from contextlib import contextmanager

import numpy as np
import pytest

from tests.support.daemon import Daemon
from tests.support.data import sample, special_values
from tests.support.expect import assert_same_bits, refused
from tests.support.oracle import check, verify

pytestmark = pytest.mark.backends("cpu")

# What the C library is to hide, so that the daemon takes the loops for an older processor.
HIDDEN_FEATURES = {"best": "", "avx2": "-AVX512F", "baseline": "-AVX512F,-AVX2"}

# Enough work to make any plan a long one, which alone gets threads. Being an output, it is run.
BALLAST = "max(arange(10000000) ^ 5)"

KEYS = "k = arange(len(x)) * 7919 % 1000"

# Name: expression, dtype, shape.
CASES = {
    "elementwise": ("tanh(x) * 2, x > 0", "float32", (700_001,)),
    "cut_row": ("sum(x), var(x), min(x), argmax(x), x - mean(x)", "float32", (1_000_003,)),
    "cut_rows": ("softmax(x, axis=1), argmin(x, axis=1)", "float64", (3, 200_003)),
    "cut_columns": ("sum(x, axis=0), argmax(x, axis=0), x / std(x, 0)", "float32", (30_011, 33)),
    "narrow_columns": ("sum(x, axis=0), argmin(x, axis=0)", "int16", (500_009, 3)),
    "stacked_rows": ("softmax(x, axis=1), argmax(x, axis=1)", "float32", (20_011, 37)),
    "short_rows": ("softmax(x, axis=1)", "float16", (50_021, 7)),
    "wide_rows": ("sum(x, axis=1), argmax(x, axis=1), cumsum(x, 1)", "float32", (201, 3001)),
    "several_row_axes": ("sum(x, axis=(0, 2)), max(x, axis=(0, 2))", "float32", (1201, 5, 131)),
    "counts": ("sum(x), sum(x > 9, axis=1), any(x > 98, 0), all(x > -99, 1)", "int8", (999, 1301)),
    "margins": ("sum(x, axis=0), sum(x, axis=1)", "float32", (5003, 301)),
    "transpose": ("x + x.T * x[:, :1], sum(x * x.T, axis=1)", "float32", (1031, 1031)),
    "pairs": ("argmin(sum(abs(x[:, None] - x[None, :19]), axis=2), axis=1)", "int32", (9001, 5)),
    "long_pairs": ("sum(abs(x[:, None] - x[None]), axis=2)", "float32", (203, 61)),
    "scan_columns": ("cumsum(x, axis=0)", "float32", (20_011, 21)),
    "gathered_rows": ("x[arange(30011) * 7919 % len(x)]", "float32", (1009, 21)),
    "tallies": (f"{KEYS}; bincount(k, x, minlength=1000)", "float64", (400_009,)),
    "keyed_maxima": (f"{KEYS}; segment_max(x, k, 1000)", "float32", (400_009,)),
    "sorted_rows": ("sort(x, axis=1), argsort(x, axis=1)", "float32", (3001, 77)),
    "merges": ("sort(x), argsort(x)", "float32", (100_003,)),
    "spreads": ("sort(x, axis=1)", "float32", (2, 500_009)),
}

FUNCTIONS = (
    "exp exp2 expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh "
    "atanh cbrt erf erfc"
)


@contextmanager
def daemon_on(processors, hidden=""):
    allowed = os.sched_getaffinity(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLIBC_TUNABLES", f"glibc.cpu.hwcaps={hidden}")
        os.sched_setaffinity(0, processors)
        try:
            with Daemon("cpu") as daemon, daemon.connect() as client:
                os.sched_setaffinity(0, allowed)
                patch.undo()
                yield client
        finally:
            os.sched_setaffinity(0, allowed)


@pytest.fixture(scope="module", params=HIDDEN_FEATURES)
def any_loops(request):
    with daemon_on(os.sched_getaffinity(0), HIDDEN_FEATURES[request.param]) as client:
        yield client


@pytest.fixture(scope="module")
def alone():
    with daemon_on({min(os.sched_getaffinity(0))}) as client:
        yield client


def with_threads(client, expr, inputs):
    return client.eval(f"{expr}, {BALLAST}", inputs)[:-1]


@pytest.mark.parametrize("name", CASES)
def test_shared_work_is_right(any_loops, name):
    expr, dtype, shape = CASES[name]
    inputs = {"x": sample(dtype, *shape)}
    verify(with_threads(any_loops, expr, inputs), expr, inputs)


@pytest.mark.parametrize("name", CASES)
def test_one_thread_gives_the_same_bits(client, alone, name):
    expr, dtype, shape = CASES[name]
    inputs = {"x": sample(dtype, *shape)}
    shared = with_threads(client, expr, inputs)
    for actual, expected in zip(shared, with_threads(alone, expr, inputs), strict=True):
        assert_same_bits(actual, expected)


def test_the_first_index_out_of_range_is_reported(client):
    indexes = np.zeros(2_000_000, np.int32)
    indexes[900_000:] = np.arange(77, 1_100_077)
    for _ in range(5):
        with refused("invalid_argument", "index 77 "):
            with_threads(client, "x[i]", {"x": np.ones(5), "i": indexes})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_long_rows_have_the_extremes_of_their_special_values(any_loops, dtype):
    values = np.append(special_values(dtype), -np.array(np.nan, dtype))
    x = np.repeat(values, len(values))[:, None].repeat(301, axis=1)
    x[:, 170] = np.tile(values, len(values))
    check(any_loops, "min(x, 1), max(x, 1), argmin(x, 1), argmax(x, 1), cumsum(x[:, 169:], 1)", x=x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_library_functions_are_within_their_bounds_at_every_magnitude(any_loops, dtype):
    limits = np.finfo(dtype)
    exponents = np.concatenate([np.arange(limits.minexp - 20, limits.maxexp - 3), [0, 2, 4] * 700])
    x = np.ldexp(sample(dtype, len(exponents)), exponents)
    x = np.concatenate([x, special_values(dtype)])
    calls = [f"{name}(x)" for name in FUNCTIONS.split()] + ["atan2(x, y)", "pow(abs(x), y)"]
    check(any_loops, ", ".join(calls), x=x, y=sample(dtype, len(x), seed=1))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_whole_powers_and_their_logarithms_are_exact(any_loops, dtype):
    n = np.arange(11, dtype=dtype)
    inputs = {"n": n, "ten": (10 ** np.arange(11)).astype(dtype), "two": 2**n}
    expr = "10**n, 2**n, exp2(n), log10(ten), log2(two), n ** (0 * n + 3), (n * n) ** (0 * n + 0.5)"
    wanted = [inputs["ten"], 2**n, 2**n, n, n, n * n * n, n]
    for actual, expected in zip(any_loops.eval(expr, inputs), wanted, strict=True):
        assert_same_bits(actual, expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_zeros_and_infinities_from_library_functions_have_their_signs(any_loops, dtype):
    x = np.array([0, -0.0, 1, -1, np.inf, -np.inf], dtype)
    for name in set(FUNCTIONS.split()) - {"erf", "erfc"}:
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(x)
        is_exact = np.isin(abs(expected), [0, 1, np.inf])
        (actual,) = any_loops.eval(f"{name}(x)", {"x": x})
        assert_same_bits(actual[is_exact], expected[is_exact])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
def test_integers_divide_exactly(any_loops, dtype):
    limits, random = np.iinfo(dtype), np.random.default_rng(0)
    anywhere = random.integers(limits.min, limits.max, 200, dtype) >> random.integers(0, 32, 200)
    edges = [limits.min + np.arange(3), limits.max - np.arange(3), np.arange(-128, 128)]
    values = np.concatenate([anywhere, *edges]).astype(dtype)
    check(any_loops, "x // y, x % y", x=values[:, None], y=values)


def test_the_first_of_many_equal_extremes_is_found(any_loops):
    x = sample("uint8", 37, 90_001) % 4
    x[:, :5000] = 1
    expr = (
        "argmax(x), argmin(x), argmax(x.T), argmax(x[::-1, ::-1], 1), argmax(x > 3), argmin(x, 1)"
    )
    verify(with_threads(any_loops, expr, {"x": x}), expr, {"x": x})


def test_a_result_does_not_depend_on_its_place_in_a_vector(any_loops):
    x = sample("float32", 50)
    expr = "exp(x), sin(x), erf(x)"
    moved = any_loops.eval(expr, {"x": x[::-1].copy()})
    for actual, expected in zip(moved, any_loops.eval(expr, {"x": x}), strict=True):
        assert_same_bits(actual[::-1].copy(), expected)
