"""sliding_window_view, convolve and correlate."""

import numpy as np
import pytest

from tests.support.data import sample
from tests.support.expect import check_each, on_every_backend, only_on_a_gpu, planned
from tests.support.oracle import check
from tests.support.plain import check_exactly


def test_windows_along_any_axes(client):
    arguments = [
        *("2, 0", "3, axis=-1", "6, 1", "1, 1", "0, 2", "(2, 3, 4)", "(2, 3), (2, 0)"),
        *("(2, 3), (1, 1)", "(), ()", "7, 1", "-1, 0", "2", "(2, 2), 0", "2, 3", "(4, 4), (1, 1)"),
    ]
    exprs = [f"sliding_window_view(x, {each})" for each in arguments]
    check_each(client, exprs, x=sample("int32", 5, 6, 7))


@on_every_backend
@pytest.mark.kernels
@pytest.mark.parametrize(
    "expr",
    [
        "v = sliding_window_view(x, 7, 0); mean(v, -1), max(v, -1)",
        "sum(sliding_window_view(x * x, (3, 3))[::2, ::-1] * x[:3, :3], (2, 3))",
        "median(sliding_window_view(x, 5, 1), -1)",
    ],
)
def test_windows_feed_reductions(client, expr):
    check(client, expr, x=sample("float32", 41, 36))


def test_windows_feed_views_scans_and_gathers(client):
    exprs = "v[[3, -1]], v[:, [0, 2], [1, 3]], reshape(v, (-1, 8)), cumsum(v, -1), v.T[1], v[::4]"
    check(client, f"v = sliding_window_view(cumsum(x, 0), 4, 0); {exprs}", x=sample("int32", 9, 8))


def test_a_rolling_mean_is_one_kernel(client):
    expr = "np.lib.stride_tricks.sliding_window_view(x, 30, axis=0).mean(-1)"
    assert len(planned(client, expr, x=[5000, 1024])["kernels"]) == 1


@pytest.mark.parametrize(
    "lengths", [(9, 1), (9, 3), (9, 4), (4, 4), (3, 9), (4, 9), (1, 1)], ids=str
)
@pytest.mark.parametrize("mode", ["", "'full'", "'same'", "mode='valid'"])
def test_convolve_and_correlate(client, lengths, mode):
    a, v = sample("int32", lengths[0]), sample("int8", lengths[1])
    check_exactly(client, f"convolve(a, v, {mode}), correlate(a, v / 2, {mode})", a=a, v=v)


@only_on_a_gpu
@pytest.mark.parametrize("axis", [0, 1])
def test_windows_of_millions_of_elements(client, axis):
    expr = "v = np.lib.stride_tricks.sliding_window_view(x, 30, a); v.sum(-1), v.max(-1)"
    check_exactly(client, expr, x=sample("int32", 1501, 1000), a=axis)


@pytest.mark.parametrize("count", [15, 16, 59, 60, 61, 120, 1000])
@pytest.mark.parametrize("axis", [0, 1])
def test_long_windows_fold_only_their_own_elements(client, count, axis):
    x = sample("float64", count + 59, 3)
    x[30, 0], x[40, 1], x[50, 2] = np.nan, np.inf, 1e300
    folds = "sum(v, -1), nanmean(v * 2, -1), max(v, -1), all(v > -2, -1), prod(sign(v), -1)"
    check(client, f"v = sliding_window_view(x, 60, {axis}); {folds}", x=x.T.copy() if axis else x)


def test_long_windows_take_no_longer_for_their_length(client):
    x = np.arange(3_000_000)
    (sums,) = client.eval("sliding_window_view(x, 1000000).sum(-1)", {"x": x}, deadline_ms=60_000)
    np.testing.assert_array_equal(sums, x[:2_000_001] * 10**6 + x[: 10**6].sum())


def test_costly_work_is_done_once_and_not_for_each_window(client):
    kernels = planned(client, "sliding_window_view(log(x), 30).sum(-1)", x=[10**6])["kernels"]
    assert ["log" in kernel["source"] for kernel in kernels] == [True, False]
