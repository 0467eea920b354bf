"""sort, argsort, partition and top_k."""

import re

import numpy as np
import pytest

from tests.support.data import sample, scattered_specials, with_nans
from tests.support.expect import assert_same_bits, on_every_backend, only_on_a_gpu, planned
from tests.support.oracle import DTYPES, check
from tests.support.plain import check_exactly

SORTS = (
    "sort(x, a), sort(x, a, stable=True), argsort(x, a),"
    "sort(x, a, descending=True), argsort(x, a, descending=True)"
)
TOPS = "v, i = top_k(x, k, a); w, j = top_k(x, k, a, largest=False); v, i, w, j"

# A row of up to 4,096 elements is sorted on chip, and a longer one is merged.
LENGTHS = [1, 2, 3, 31, 32, 33, 1000, 2048, 2049, 4096, 4097, 8193, 20_011]
PATTERNS = {
    "random": lambda *shape: with_nans(sample("float32", *shape), 0.001),
    "ties": lambda *shape: np.round(sample("float32", *shape)),
    "equal": lambda *shape: np.ones(shape, np.float32),
    "rising": lambda *shape: np.sort(sample("float32", *shape)),
    "falling": lambda *shape: -np.sort(sample("float32", *shape)),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [200, 5001])
def test_special_values_of_any_dtype(client, dtype, length):
    x = scattered_specials(dtype, 2, length)
    check(client, SORTS, x=x, a=-1)
    check(client, TOPS, x=x, a=-1, k=7)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("length", LENGTHS)
def test_rows_of_any_length(client, pattern, length):
    check(client, SORTS, x=PATTERNS[pattern](3, length), a=1)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("length", [100, 4099, 70_001])
def test_any_number_of_the_top(client, pattern, length):
    x = PATTERNS[pattern](2, length)
    for k in (0, 1, 2, 10, length // 17, length // 15, length):
        check(client, TOPS, x=x, a=1, k=k)


@pytest.mark.parametrize(
    "shape", [(5, 6, 7), (4100, 3), (1, 9, 1), (3, 0, 2), (2, 1, 1, 3) * 4], ids=str
)
def test_every_axis(client, shape):
    x = sample("int16", *shape)
    for axis in range(-1, len(shape)):
        check(client, SORTS, x=x, a=axis)
        check(client, TOPS, x=x, a=axis, k=min(2, shape[axis]))
    check(client, "sort(x, None), argsort(x, axis=None)", x=x)


@on_every_backend
@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(9, 37), (2, 2048), (1, 4099)], ids=str)
def test_kernels_sort_on_chip_and_merge(client, shape):
    check(client, "sort(x), argsort(-x)", x=PATTERNS["ties"](*shape))


@on_every_backend
@pytest.mark.kernels
def test_kernels_find_the_top_of_a_long_row(client):
    check(client, "top_k(x * 2, 10)", x=PATTERNS["random"](20_011))


@pytest.mark.parametrize("length", [50, 20_011])
@pytest.mark.parametrize(
    "part", [":10", "-10:", "0", "-1", "3:9:2", "9::-1", ":-6:-1", "::-1", "20:30", ":0", "::999"]
)
def test_a_slice_of_a_sort(client, length, part):
    exprs = [f"argsort(-x)[{part}]", f"sort(x)[{part}]", f"argsort(x)[::-1][{part}]"]
    check(client, ", ".join(exprs), x=with_nans(np.round(sample("float32", length) * 3), 2e-4))


def test_slices_along_other_axes_and_flips_keep_the_order(client):
    exprs = "i[1:, :5], i[0][-3:], i[::-1, None, 2], flip(i, 1)[:, :4], flip(i)[:, -4:], i.T[:3], i"
    check(client, f"i = argsort(x); {exprs}", x=PATTERNS["ties"](3, 5003))


@pytest.mark.parametrize("kind", ["kind='stable'", "kind='mergesort'", "stable=True"])
def test_a_stable_sort_keeps_the_bits_of_zeros_and_nans(client, kind):
    x = np.resize(np.array([0, 1 << 31, 0x7FC00001, 0xFFC00002, 5], np.uint32), 99).view(np.float32)
    assert_same_bits(*client.eval(f"sort(x, {kind})", {"x": x}), x[np.argsort(x, stable=True)])


def test_halves_sort_by_their_unrounded_values(client):
    check(client, "argsort(x / 3 + 100), top_k(x / 3 + 100, 5)[1]", x=sample("float16", 5000))


def test_a_partition_has_the_right_elements_on_each_side(client):
    expr = (
        "sort(partition(x, 5)[:5]), partition(x, [3, -2])[[3, -2]],"
        "sort(argpartition(x, -9)[-9:]), x.reshape(2, -1).argpartition(0, axis=0)"
    )
    check_exactly(client, expr, x=sample("float64", 6000))


def test_the_smallest_have_two_spellings(client):
    values, positions = client.eval("top_k([3, 1, 2, 1], k=3, mode='smallest')")
    assert (values.tolist(), positions.tolist()) == ([1, 1, 2], [1, 3, 2])


@only_on_a_gpu
@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
@pytest.mark.parametrize(
    "shape", [(2_000_003,), (20_000, 100), (30, 70_001), (70_001, 30)], ids=str
)
def test_millions_of_elements(client, dtype, shape):
    expr = "i = argsort(x, a, stable=True); i, sort(x, a), i[..., :10], i[-10:]"
    check_exactly(client, expr, x=sample(dtype, *shape), a=0 if shape[-1] == 30 else -1)


@only_on_a_gpu
@pytest.mark.parametrize("k", [1, 100, 50_000])
def test_the_top_of_twenty_million(client, k):
    x = sample("float32", 20_000_003)
    values, positions = client.eval("top_k(x, k)", {"x": x, "k": k})
    candidates = np.flatnonzero(x >= np.partition(x, -k)[-k])
    expected = candidates[np.argsort(-x[candidates], stable=True)[:k]]
    assert_same_bits(positions, expected)
    assert_same_bits(values, x[expected])


@pytest.mark.parametrize("part", ["9000", "9000:9003", "19000:9000:-3000", "-3000"])
def test_the_middle_of_a_long_order_is_selected(client, part):
    x = sample("float32", 3, 20_011)
    x[1, ::2] = np.nan
    expr = f"sort(x)[:, {part}], sort(x, descending=True)[1:, {part}]"
    rising, falling = client.eval(expr, {"x": x})
    np.testing.assert_array_equal(rising, eval(f"np.sort(x)[:, {part}]"), strict=True)
    np.testing.assert_array_equal(falling, eval(f"np.sort(x)[1:, ::-1][:, {part}]"), strict=True)
    assert not {"merged", "spread"} & set(schedule_words(client, expr, x=x.shape))


def test_a_short_slice_of_a_sort_takes_little_memory(client):
    assert planned(client, "argsort(-x)[:10]", x=[10**8])["peak_bytes"] < 4.1 * 10**8


def schedule_words(client, expr, **shapes):
    kernels = planned(client, expr, **shapes)["kernels"]
    return re.findall(r"\w+", " ".join(kernel["schedule"] for kernel in kernels))


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32", "float64"])
def test_long_rows_sort_by_digits(client, dtype):
    x = scattered_specials(dtype, 2_100_001).reshape(1, -1)
    assert "spread" in schedule_words(client, f"sort({dtype}(x))", x=x.shape)
    values, positions = client.eval("sort(x), argsort(x)", {"x": x})
    np.testing.assert_array_equal(positions, np.argsort(x, kind="stable"))
    np.testing.assert_array_equal(values, np.sort(x), strict=True)
