"""Sums that find their center as they go."""

import numpy as np
import pytest

from tests.support.data import sample
from tests.support.expect import on_every_backend
from tests.support.oracle import check

pytestmark = on_every_backend

# Too long to wait on chip for a mean or a maximum, on any back end.
LONG = pytest.mark.parametrize("shape", [(20_011,), (1031, 3), (300, 264)], ids=str)
WIDE_FLOATS = pytest.mark.parametrize("dtype", ["float32", "float64"])


@LONG
@WIDE_FLOATS
def test_a_sum_of_exponentials_keeps_the_special_values_of_its_spelling(client, shape, dtype):
    expr = "sum(exp(x - max(x, 0)), 0), logsumexp(x, 0)"
    largest = np.finfo(dtype).max
    for special in [np.inf, -np.inf, np.nan, largest, -largest]:
        for place in [0, -1, slice(None, -1), slice(None)]:
            x = sample(dtype, *shape)
            x[place] = special
            check(client, expr, x=x)


@LONG
@WIDE_FLOATS
@pytest.mark.parametrize("slope", [1e-5, 0.01, 30, -30])
def test_a_sum_of_exponentials_is_accurate_while_its_peak_moves(client, shape, dtype, slope):
    x = np.cumsum(np.full(shape, slope), 0).astype(dtype)
    exact = x.astype(np.longdouble)
    (actual,) = client.eval("sum(exp(x - max(x, 0)), 0)", {"x": x})
    expected = np.exp(exact - exact.max(0)).sum(0)
    np.testing.assert_allclose(actual, expected, 8 * np.finfo(dtype).eps)


@LONG
@pytest.mark.parametrize("order", ["typical first", "outlier first", "sorted"])
def test_a_long_float64_covariance_is_accurate_far_from_zero(client, shape, order):
    steps = np.round(sample("float64", *shape) * 1000)
    if order == "outlier first":
        steps[0] = 1e7
    elif order == "sorted":
        steps.sort(0)
    exact = steps.astype(np.longdouble).var(0)
    expr = "var(x, 0), mean((x - mean(x, 0)) * (y - mean(y, 0)), 0)"
    variance, covariance = client.eval(expr, {"x": 2.0**50 + steps, "y": 1e9 - 3 * steps})
    np.testing.assert_allclose(variance, exact, 16 * np.finfo(float).eps)
    np.testing.assert_allclose(covariance, -3 * exact, 16 * np.finfo(float).eps)


@LONG
@pytest.mark.parametrize(
    ("dtype", "value"), [("float32", 0.1), ("float32", 1e30), ("float64", 0.1)]
)
def test_equal_elements_have_no_variance(client, shape, dtype, value):
    (variance,) = client.eval("var(x, 0)", {"x": np.full(shape, value, dtype)})
    assert not variance.any()


@LONG
def test_a_float64_variance_is_nan_with_an_infinity_and_infinite_when_it_overflows(client, shape):
    for value, answer in [(np.inf, np.nan), (np.nan, np.nan), (1e200, np.inf)]:
        for place in [0, -1]:
            x = sample("float64", *shape)
            x[place] = value
            np.testing.assert_array_equal(client.eval("var(x, 0)", {"x": x})[0], answer)


@LONG
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_the_moments_of_small_integers_are_exact_at_their_limits(client, shape, dtype):
    limits = np.iinfo(dtype)
    for usual, rare in [(limits.max, limits.max - 1), (limits.min, limits.max)]:
        x = np.full(shape, usual, dtype)
        x[::101] = rare
        exact = x.astype(np.longdouble) - usual
        mean, variance = client.eval("mean(x, 0), var(x, 0)", {"x": x})
        np.testing.assert_allclose(mean, exact.mean(0) + usual, np.finfo(float).eps)
        np.testing.assert_allclose(variance, exact.var(0), 4 * np.finfo(float).eps)
