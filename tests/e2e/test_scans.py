"""Cumulative sums and products: every axis, every dtype, lengths that get cut up, and accuracy."""

import itertools
import math

import numpy as np
import pytest

from tests.support.data import sample, special_values
from tests.support.expect import check_each, on_every_backend
from tests.support.oracle import DTYPES, check
from tests.support.rpc import resident

pytestmark = on_every_backend


@pytest.mark.parametrize("axis", [0, 1, 2, -1, None])
def test_a_scan_runs_along_any_axis_of_any_view(client, axis):
    views = ["x", "x.T", "x[::-1, 1:, ::2, :] * x[:1, :1, :1]"]
    expr = ", ".join(f"cumsum({view}, axis={axis})" for view in views)
    check(client, f"{expr}, cumprod(1 + x / 64, axis={axis})", x=sample("float32", 3, 5, 4, 37))


@pytest.mark.parametrize("dtype", DTYPES)
def test_scans_match_numpy_on_every_pair_of_special_values(client, dtype):
    pairs = np.array(list(itertools.product(special_values(dtype), repeat=2)), dtype)
    check(client, "cumsum(x, 1), cumprod(x, 1), nancumsum(x, 1), nancumprod(x, 1)", x=pairs)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_a_special_value_reaches_all_that_follows_and_nothing_before(client, special, axis):
    x = sample("float32", 1100, 3)
    x[[0, 300, 1099], [0, 1, 2]] = special
    check(client, f"cumsum(x, {axis})", x=np.ascontiguousarray(x.T) if axis else x)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float64"])
def test_a_scan_takes_an_accumulator(client, dtype):
    check(client, f"cumsum(x, 1, dtype={dtype})", x=sample("int16", 5, 300))


@pytest.mark.parametrize("shape", [(), (0,), (1,), (5,), (0, 3), (3, 0), (3, 1)], ids=str)
def test_small_and_empty_shapes_scan_as_in_numpy(client, shape):
    exprs = ["cumsum(x)", "cumsum(x, 0)", "cumprod(x, -1)", "cumsum(x, 2)", "cumulative_sum(x)"]
    exprs += [f"cumulative_{fold}(x, axis=-1, include_initial=True)" for fold in ("sum", "prod")]
    check_each(client, exprs, x=sample("int32", *shape))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        *(((length,), 0) for length in (31, 33, 1025, 65_536, 65_537, 81_920, 81_921)),
        *(((length, 3), 0) for length in (1024, 1025, 1280, 1281)),
        ((3, 65_539), 1),
        ((2, 1027, 4), 1),
        ((263_000, 2), 0),  # So many tiles that their groups form groups.
    ],
    ids=str,
)
def test_each_element_counts_once_where_blocks_share_a_scan(client, shape, axis):
    check(client, f"cumsum(x, {axis}), cumprod(x | 1, {axis})", x=sample("int32", *shape))


def test_a_long_run_of_negative_zeros_keeps_its_sign(client):
    (sums,) = client.eval("cumsum(x)", {"x": np.full(70_001, -0.0, np.float32)})
    assert np.signbit(sums).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "axis"), [((-1,), 0), ((-1, 2), 0), ((1024, -1), 1), ((1024, -1), 0)], ids=str
)
def test_a_long_scan_is_accurate_on_every_axis(client, backend, dtype, shape, axis):
    """Adding 0.1 one by one in float32 is 15% off by 2^24."""
    length = {"shim": 1 << 18, "cpu": 1 << 24, "cuda": 1 << 26}[backend]
    tenth = np.array(0.1, dtype)
    client.eval(f"broadcast_to(x, ({length},))", {"x": tenth}, into=[resident("x")])
    scan = f"moveaxis(cumsum(reshape(x, {shape}), {axis}), {axis}, 0)"
    # One float64 product is the answer, to half an ulp.
    expr = f"""s = {scan}; exact = arange(1, len(s) + 1) * astype(x[0], float64)
max(abs(s.T - exact) / exact), s[-1]"""
    worst, totals = client.eval(expr, {"x": resident("x")})
    count = length // totals.size
    bound = 2 * math.log2(count) * np.finfo(dtype).eps
    assert worst <= bound
    np.testing.assert_allclose(totals, count * float(tenth), bound)


@pytest.mark.parametrize(
    "expr",
    [
        "cumsum(cumsum(x, 0), 1)",
        "cumsum(cumsum(x, 1), 1)",
        "flip(cumsum(flip(x, 1), 1), 1)",
        "cumsum(x, 1) - x, sum(x, 1)",
        "cumsum(softmax(x, 1), 1)",
        "c = cumsum(abs(x), 1); c / c[:, -1:]",
        "c = cumsum(x, 0); max(c, 0), argmin(c, 1), c[3]",
        "diff(cumsum(broadcast_to(x[:1], x.shape), 0), axis=0)",
    ],
)
def test_scans_compose_with_other_work(client, expr):
    check(client, expr, x=sample("float32", 19, 150))
