"""Medians, quantiles and percentiles."""

import numpy as np
import pytest

from tests.e2e.test_sorting import LENGTHS, PATTERNS
from tests.support.data import axis_masks, sample, scattered_specials, with_nans
from tests.support.expect import on_every_backend, only_on_a_gpu, planned, refused
from tests.support.oracle import DTYPES, check
from tests.support.orders import BLENDING_METHODS, WHOLE_METHODS
from tests.support.plain import check_exactly, run_numpy

MEDIANS = "median(x, a), nanmedian(x, a)"
QUANTILES = "quantile(x, 0.3, a), nanpercentile(x, [0, 12.5, 99.9, 100], a)"


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [100, 5001])
def test_any_dtype(client, dtype, length):
    check(client, f"{MEDIANS}, {QUANTILES}", x=sample(dtype, 3, length), a=1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [300, 5001])
@pytest.mark.parametrize("count", [7, 41])
def test_special_values_have_their_ranks(client, dtype, length, count):
    """More than 16 quantiles of a long row sort it."""
    x, q = scattered_specials(dtype, length), np.linspace(0, 1, count)
    check(client, "nanquantile(x, q, method='lower')", x=x, q=q)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("length", LENGTHS)
def test_rows_of_any_length(client, pattern, length):
    check(client, f"{MEDIANS}, {QUANTILES}", x=PATTERNS[pattern](3, length), a=1)


@pytest.mark.parametrize("method", WHOLE_METHODS + BLENDING_METHODS)
def test_every_method_gives_numpy_s_bits(client, method):
    expr = ", ".join(
        f"{name}(x, {q}, -1, method='{method}')"
        for name in ("quantile", "nanquantile")
        for q in ("q", "0.5", "0.29")
    )
    for length in (1, 2, 5, 8, 101):
        x = sample("float64", 4, length)
        x[2:] = with_nans(x[2:], 0.3)
        check_exactly(client, expr, x=x, q=np.linspace(0, 1, 81))


@pytest.mark.parametrize("shape", [(4, 5, 6), (70, 3, 71), (1, 9, 1)], ids=str)
@pytest.mark.parametrize("keepdims", [False, True])
def test_every_set_of_axes(client, shape, keepdims):
    for axes in [None, *axis_masks(3)]:
        options = f"axis={axes}, keepdims={keepdims}"
        expr = f"median(x, {options}), quantile(x, [[0.1, 0.5, 0.8]], {options})"
        check(client, expr, x=sample("float32", *shape))


def test_rank_16_and_rank_0(client):
    x = sample("float32", *(2, 1, 1, 3) * 4)
    check(client, "median(x, (0, 7, 15), keepdims=True), quantile(x, [0.2, 0.7], 3)", x=x)
    check(client, "median(x), quantile(x, [0.2, 0.7])", x=sample("float32"))


@pytest.mark.parametrize("dtype", ["int8", "int64", "float16", "float32", "float64"])
@pytest.mark.parametrize("q", ["0.5", "1", "[0.5]", "[0, 1]", "float32(0.5)", "float32([0.5])"])
def test_the_result_has_numpy_s_dtype(client, dtype, q):
    expr = f"quantile(x, {q}), percentile(x, {q}), nanquantile(x, {q}, method='nearest'), median(x)"
    inputs = {"x": sample(dtype, 9)}
    expected = [(y.dtype, y.shape) for y in run_numpy(expr, inputs)]
    assert [(y.dtype, y.shape) for y in client.eval(expr, inputs)] == expected


def test_infinities_blend_as_in_numpy(client):
    x = np.array([[1, 2, np.inf], [-np.inf, 0, np.inf], [np.inf] * 3, [-np.inf, -np.inf, 1]])
    expr = "quantile(x, [0, 0.1, 0.4, 0.5, 0.6, 0.9, 1], 1), median(x, 1), median(x[:, 1:], 1)"
    check_exactly(client, expr, x=x)


@pytest.mark.parametrize("length", [6, 5000])
def test_rows_with_some_or_only_nans(client, length):
    x = sample("float32", 4, length)
    x[1, 3], x[2], x[3, 1:] = np.nan, np.nan, -np.nan
    check(client, f"{MEDIANS}, {QUANTILES}", x=x, a=1)


def test_empty_axes(client):
    x = sample("float32", 0, 3)
    check_exactly(client, "median(x, 0), nanmedian(x), nanquantile(x, 0.5, 0), median(x, 1)", x=x)
    check_exactly(client, "quantile(x, x[:0], 0)", x=sample("float64", 3))
    with refused("invalid_argument", "empty"):
        client.eval("quantile(x, 0.5)", {"x": x})


@pytest.mark.parametrize("bad", [-0.1, 100.5, np.nan, np.inf])
@pytest.mark.parametrize("length", [9, 5000])
def test_a_tensor_q_out_of_range_fails_the_run(client, bad, length):
    with refused("invalid_argument", "percentile", "from 0 to 100"):
        client.eval("percentile(x, q)", {"x": sample("int32", length), "q": np.array([5, bad])})


def test_a_new_q_or_length_needs_no_new_kernel(client):
    def kernels(q, length):
        inputs = {"x": {"dtype": "float32", "shape": [length]}, "q": q}
        plan = client.call("prepare", expr="quantile(x, q)", inputs=inputs)
        return [kernel["source"] for kernel in plan["kernels"]]

    assert kernels(0.3, 1_000_000) == kernels(0.77, 1_000_000) == kernels(0.1, 1_000_400)


def test_the_median_of_a_long_row_takes_no_copy_of_it(client):
    length = 10**8
    assert planned(client, "median(x)", x=[length])["peak_bytes"] < 1.1 * 4 * length


@on_every_backend
@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(37, 5), (5003, 3)], ids=str)
def test_kernels_select_from_short_and_long_rows(client, shape):
    x = with_nans(sample("float32", *shape), 0.1)
    check(client, "nanpercentile(x * 2, [1, 99], axis=0)", x=x)


@only_on_a_gpu
@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((10_000_019,), 0), ((2_000_003, 3), 0), ((50_000, 101), 1), ((9, 500_000), 0)],
)
def test_millions_of_elements(client, dtype, shape, axis):
    expr = "quantile(x, [0.001, 0.5, 0.999], a, method='higher')"
    check_exactly(client, expr, x=sample(dtype, *shape), a=axis)
