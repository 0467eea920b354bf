"""Histograms have NumPy's edges, and put every value in the bin that it does."""

import numpy as np
import pytest

from tests.support.data import sample, scattered_specials
from tests.support.expect import assert_same_bits, on_every_backend, only_on_a_gpu, refused
from tests.support.oracle import INTEGERS
from tests.support.plain import check_exactly

INVALID = "invalid_argument"
WIDE_FLOATS = ["float32", "float64"]


def around(edges, dtype):
    """Each edge and the floats next to it."""
    x = np.asarray(edges).astype(dtype)
    return np.concatenate([x, np.nextafter(x, -np.inf), np.nextafter(x, np.inf)])


def random_ranges(dtype):
    """Far from zero and across it, with bins down to one float wide."""
    generator, info = np.random.default_rng(0), np.finfo(dtype)
    for _ in range(150):
        bins = int(generator.choice([1, 3, 10, 100, 1000]))
        low = float(generator.standard_normal() * 10.0 ** generator.integers(-2, 3))
        floats_per_bin = generator.choice([1.1, 1.5, 3, 30, 1e5 if info.bits > 16 else 5])
        narrow = bins * floats_per_bin * float(np.spacing(abs(info.dtype.type(low))))
        yield bins, low, low + generator.choice([narrow, narrow, bins * abs(low) / 3])


def check_or_refuse(client, expr, x, bins, limits, **inputs):
    try:
        edges = np.histogram_bin_edges(x, bins, limits)
    except ValueError:
        with refused(INVALID, "too many bins"):
            client.eval(expr, {"x": x, "n": bins, **inputs})
        return
    near = around(edges, x.dtype) if limits else around(edges, x.dtype).clip(*x)
    counts, actual_edges = client.eval(expr, {"x": near, "n": bins, **inputs})
    assert_same_bits(actual_edges, edges)
    # Given only a count, NumPy loses its way among the narrowest of these bins.
    assert_same_bits(counts, np.histogram(near, edges)[0])


@pytest.mark.parametrize("dtype", ["float16", *WIDE_FLOATS])
def test_values_next_to_the_edges_of_a_given_range(client, dtype):
    for bins, low, high in random_ranges(dtype):
        x = np.zeros(1, dtype)
        if high < 1e4 and (dtype != "float16" or bins <= 100):
            check_or_refuse(client, "histogram(x, n, (a, b))", x, bins, (low, high), a=low, b=high)


@pytest.mark.parametrize("dtype", WIDE_FLOATS)
def test_values_next_to_the_edges_of_their_own_range(client, dtype):
    for bins, low, high in random_ranges(dtype):
        check_or_refuse(client, "histogram(x, n)", np.array([low, high], dtype), bins, None)


@on_every_backend
@pytest.mark.kernels
@pytest.mark.parametrize("dtype", WIDE_FLOATS)
@pytest.mark.parametrize("bins", ["30, (-0.7, 2.3)", "30", "e"])
def test_a_kernel_finds_the_bins(client, dtype, bins):
    e = np.linspace(-0.7, 2.3, 31)
    x = np.concatenate([sample(dtype, 3000), around(e, dtype)])
    check_exactly(client, f"histogram(x, {bins})", x=x, e=e)


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *WIDE_FLOATS])
@pytest.mark.parametrize("length", [1000, 70_000])
@pytest.mark.parametrize("bins", ["", "7, (-3, 300)", "5, (0.5, 1.75)", "[-2, 0, 1, 1, 50]", "e"])
def test_any_dtype(client, dtype, length, bins):
    e = np.array([-1.1, 0.1, 0.7, 3, 3])
    x = sample(dtype, length)
    x[:5] = abs(e)
    check_exactly(client, f"histogram(x, {bins})", x=x, e=e)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "float16", *WIDE_FLOATS])
@pytest.mark.parametrize("bins", ["4, (-2, 2)", "[-inf, 0, 1, inf]", "[0.5]", "[1, 1]"])
def test_nans_and_outliers_are_dropped(client, dtype, bins):
    check_exactly(client, f"histogram(x, {bins})", x=scattered_specials(dtype, 20, 30))


@pytest.mark.parametrize(
    "expr",
    [
        "histogram(x[:0])",
        "histogram(x[:0], 3, (1, 2))",
        "histogram(x[0], 4)",
        "histogram(x * 0 + 3, 4)",
        "histogram(x, 2, (0, 0))",
        "histogram(x * 1e-30 * 1e-9, 4)",
        "histogram(x * 1e37, 4)",
        "histogram(x, 600_000, (-1, 1))",
        "histogram(abs(x), 600_000)",
        "histogram(x, 9, (0, x.max()))",
        "histogram(x, 9, (float64(x.min()), 1.1))",
        "histogram(float64(x), 9, (x.min(), x.max()))",
        "histogram(int8(x * 9), 9, (x.min(), x.max()))",
        "histogram(a=x, bins=9, range=array([-1, 1]))",
        "histogram(x, 9, density=True)",
        "histogram(x, [-1, 0, 2], density=True)",
        "histogram(x, 3, (7, 8), density=True)",
        "histogram_bin_edges(x, 12), histogram_bin_edges(x, [1, 2])",
        "histogram2d(x, x[::-1])",
        "histogram2d(x, int32(x * 9), (3, 5), ((-1, 1), (-4, 7)), weights=x > 0)",
        "histogram2d(x, x * x, ([-1, 0, 2], 4), density=True)",
        "histogram2d(x, -x, [-1, 0, 0.1, 2])",
        "histogram2d(x, -x, 3, [None, (0, 1)])",
        "histogram2d(x[:0], x[:0], 2)",
    ],
)
def test_ranges_and_options(client, expr):
    check_exactly(client, expr, x=sample("float32", 500))


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint16", *WIDE_FLOATS])
@pytest.mark.parametrize("bins", ["6", "[-1, 0, 3]"])
def test_weights_give_their_dtype(client, dtype, bins):
    """Whole weights add up exactly, in any order."""
    x, w = sample("float32", 40, 5), (sample("uint8", 40, 5) % 2).astype(dtype)
    check_exactly(client, f"histogram(x, {bins}, weights=w)", x=x, w=w)
    check_exactly(client, f"histogram(x, {bins}, weights=w, density=True)", x=x, w=w)


@pytest.mark.parametrize(
    ("expr", "mention"),
    [
        ("histogram(log(x))[0]", "finite"),
        ("histogram(x / 0)[1]", "finite"),
        ("histogram(x, 3, (max(x), min(x)))[0]", "must not fall"),
        ("histogram(x, x)[0]", "must not fall"),
        ("histogram_bin_edges(x, x)", "must not fall"),
        ("histogram(x + 1e7, 100)[0]", "too many bins"),
    ],
)
def test_bins_that_the_data_makes_invalid_fail_the_run(client, expr, mention):
    with refused(INVALID, "histogram", mention):
        client.eval(expr, {"x": sample("float32", 50)})


@only_on_a_gpu
@pytest.mark.parametrize("dtype", ["uint8", *WIDE_FLOATS])
@pytest.mark.parametrize("bins", ["100, (-1, 99)", "100_000", "linspace(-2, 70, 1001)"])
def test_ten_million_values(client, dtype, bins):
    check_exactly(client, f"histogram(x, {bins})", x=sample(dtype, 10_000_019))
