"""searchsorted, digitize and interp."""

import numpy as np
import pytest

from tests.support.data import sample, special_values
from tests.support.expect import on_every_backend, only_on_a_gpu, planned, refused
from tests.support.oracle import DTYPES, check
from tests.support.plain import check_exactly

BOTH_SIDES = "searchsorted(a, v), searchsorted(a, v, side='right')"


@pytest.mark.parametrize("length", [*range(10), 31, 32, 33, 1000])
def test_every_place_in_a_table_of_any_length(client, length):
    check(client, BOTH_SIDES, a=np.arange(length) * 2, v=np.arange(-1, 2 * length + 1))


@pytest.mark.parametrize("table_dtype", DTYPES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_special_values_of_any_two_dtypes(client, table_dtype, dtype):
    a = special_values(table_dtype).repeat(2)
    a = a[np.argsort(a.astype(float) if table_dtype == "bfloat16" else a)]
    check(client, BOTH_SIDES, a=a, v=special_values(dtype))


@on_every_backend
@pytest.mark.kernels
def test_many_float32_values_compare_exactly_with_a_float64_table(client):
    a = np.sort([*special_values("float64"), *sample("float64", 100), 1e-60, -1e-60])
    with np.errstate(over="ignore"):
        v = np.resize(a.astype(np.float32), 66_000)
    check(client, BOTH_SIDES, a=a, v=v)


@on_every_backend
@pytest.mark.kernels
def test_a_table_that_is_not_sorted_gives_places_within_it(client):
    inputs = {"a": sample("float32", 37), "v": sample("float32", 50, 9) * 3}
    for places in client.eval(BOTH_SIDES, inputs):
        assert places.min() >= 0
        assert places.max() <= 37


def test_lengths_with_the_same_highest_bit_share_a_kernel(client):
    plans = [planned(client, BOTH_SIDES, a=[length], v=[5000]) for length in (600, 777, 1000)]
    assert plans[0]["kernels"] == plans[1]["kernels"] == plans[2]["kernels"]


@pytest.mark.parametrize(
    "expr",
    [
        "searchsorted(x, x[:9], sorter=argsort(x)), sort(x).searchsorted(v=x[3])",
        "searchsorted(float32([0.1]), 0.1, 'right'), searchsorted(uint8([1, 2]), [-1, 300])",
        "searchsorted(cumsum(abs(int32(x * 9))), x.reshape(4, -1).T * 99), searchsorted(x, x[:0])",
        "digitize(x, [-1, 0, 0, 1]), digitize(x, [-1, 0, 0, 1], True)",
        "digitize(x, [1, 0, 0, -1]), digitize(x, [1, 0, 0, -1], right=True)",
        "digitize(log(x), [-1, 0, nan]), digitize(log(x), [0, -1]), digitize(x, [0, 0])",
        "digitize(x, [0]), digitize(x, x[:0]), digitize(0.5, [0, 1])",
        "interp(x, [-1, 0, 0.5, 1], [3, 1, 4, 1]), interp(x, sort(x[:9]), x[9:18], -7, right=7)",
        "interp(-1 / sqrt(x), [-1, 0], [2, 3])",
        "interp(x, [0], [5], 4, 6), interp(0.5, [0, 1], [2, 4])",
        "interp(x, [-1, 0, 0, 1, 2], [1, 2, 3, inf, inf]), interp(x, [-inf, 0, inf], [1, 1, 2])",
    ],
)
def test_options_and_edge_cases(client, expr):
    """Quarters meet the edges exactly, and NumPy's fused multiply-add cannot round them."""
    check_exactly(client, expr, x=np.round(sample("float32", 200) * 4) / 4)


def test_bins_that_rise_and_fall_fail_the_run(client):
    with refused("invalid_argument", "digitize", "rise or fall"):
        client.eval("digitize(x, b)", {"x": sample("float32", 9), "b": np.array([0, 2, 1])})


@only_on_a_gpu
def test_a_million_values_in_a_table_of_a_million(client):
    a = np.sort(sample("float32", 1_000_003))
    check_exactly(client, BOTH_SIDES, a=a, v=sample("float32", 1_000_000))
