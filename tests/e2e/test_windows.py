"""sliding_window_view, convolve and correlate."""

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
