"""bincount and the segment reductions."""

import math

import numpy as np
import pytest

from tests.e2e.test_batching import check_together
from tests.support.data import sample, scattered_specials
from tests.support.expect import assert_same_bits, on_every_backend, only_on_a_gpu, refused
from tests.support.oracle import DTYPES, FLOATS, INTEGERS, check
from tests.support.plain import check_exactly
from tests.support.rpc import resident

INVALID = "invalid_argument"
SEGMENTS = "segment_sum(v, k, n), segment_min(v, k, n), segment_max(v, k, n)"
EVERYTHING = f"bincount(k, minlength=n), bincount(k, v, minlength=n), {SEGMENTS}"


def keys(count, *shape, dtype="int32"):
    return np.random.default_rng(count).integers(count, size=shape).astype(dtype)


PATTERNS = {
    "random": keys,
    "equal": lambda count, length: np.full(length, count - 1, np.int32),
    "sorted": lambda count, length: np.sort(keys(count, length)),
    "skewed": lambda count, length: keys(count, length) >> keys(20, length),
}


@pytest.mark.parametrize("dtype", DTYPES)
def test_values_may_have_any_dtype(client, dtype):
    check(client, EVERYTHING, v=sample(dtype, 3001), k=keys(37, 3001), n=40)


@pytest.mark.parametrize("dtype", DTYPES)
def test_special_values_stay_in_their_groups(client, dtype):
    check(client, EVERYTHING, v=scattered_specials(dtype, 900), k=keys(400, 900), n=400)


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
@pytest.mark.parametrize("count", [100, 300])
def test_keys_may_have_any_integer_dtype(client, dtype, count):
    check(client, EVERYTHING, v=sample("float32", 500), k=keys(100, 500, dtype=dtype), n=count)


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("count", [1, 2, 10, 1000, 10_000, 70_000, 10**6])
def test_any_number_of_groups(client, pattern, count):
    k = PATTERNS[pattern](count, 20_011)
    check(client, EVERYTHING, v=sample("float32", len(k)), k=k, n=count)


@on_every_backend
@pytest.mark.kernels
@pytest.mark.parametrize(("count", "length"), [(7, 5003), (40_000, 50_001), (40_000, 301)])
def test_tables_on_chip_and_in_memory(client, count, length):
    expr = "bincount(k, minlength=n), segment_sum(v * 2, k, n), segment_max(v, k, n)"
    for pattern in ("random", "equal"):
        check(
            client, expr, v=sample("float32", length), k=PATTERNS[pattern](count, length), n=count
        )


@on_every_backend
@pytest.mark.kernels
def test_rows_of_values_reduce_together(client):
    check(client, SEGMENTS, v=sample("float32", 301, 20), k=keys(9, 301), n=11)


@pytest.mark.parametrize(
    ("leading", "rest"),
    [
        *(((50,), rest) for rest in [(1,), (3,), (100,), (4, 5), (0,), (2, 1) * 7 + (1,)]),
        *((leading, (3,)) for leading in [(), (1,), (0,), (6, 7), (2, 0), (1, 2) * 7 + (1,)]),
    ],
)
def test_values_have_the_shape_of_the_ids_and_any_more_axes(client, leading, rest):
    check(client, SEGMENTS, v=sample("float64", *leading, *rest), k=keys(5, *leading), n=6)


@pytest.mark.parametrize("count", [0, 3])
def test_no_keys_leave_every_group_empty(client, count):
    check(client, EVERYTHING, v=sample("float32", 0), k=keys(1, 0), n=count)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint64"])
def test_a_mean_is_nan_for_an_empty_group(client, dtype):
    v = np.array([[1, 2], [2, 5], [7, 8]], dtype)
    (means,) = client.eval("segment_mean(v, [2, 2, 0], num_segments=3)", {"v": v})
    expected = np.array([[7, 8], [np.nan, np.nan], [1.5, 3.5]], v.mean().dtype)
    np.testing.assert_array_equal(means, expected, strict=True)


def test_large_integer_weights_do_not_wrap(client):
    weights = np.full(8, 2**62)
    check_exactly(client, "bincount(k, w, 2), bincount(k, -w, 2)", k=keys(2, 8), w=weights)


@on_every_backend
@pytest.mark.parametrize(("dtype", "decades"), [("float32", 30), ("float64", 30), ("float64", 300)])
@pytest.mark.parametrize("count", [61, 30_000])
def test_each_sum_is_accurate_relative_to_its_own_terms(client, dtype, decades, count):
    k = keys(61, 6000)
    v = (sample("float64", len(k)) * np.logspace(-decades, decades, 61)[k]).astype(dtype)
    (sums,) = client.eval("segment_sum(v, k, n)", {"v": v, "k": k, "n": count})
    for key in range(61):
        terms = v[k == key].tolist()
        bound = 2 * math.log2(len(terms) + 1) * float(np.finfo(dtype).eps)
        assert abs(float(sums[key]) - math.fsum(terms)) <= bound * math.fsum(map(abs, terms))
    assert not sums[61:].any()


@on_every_backend
@pytest.mark.parametrize("dtype", FLOATS[2:])
def test_infinities_nans_and_subnormals_add_up_as_floats_do(client, dtype):
    tiny, huge = np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
    pairs = [(np.inf, 1), (-np.inf, huge), (np.inf, -np.inf), (np.nan, 1), (tiny, 2 * tiny)]
    v = np.array([*pairs, (huge, huge), (huge, -huge), (-0.0, -0.0), (1, 2)], dtype)
    inputs = {"v": v.ravel(), "k": np.arange(v.size, dtype=np.int32) // 2, "n": len(v)}
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(*client.eval("segment_sum(v, k, n)", inputs), v.sum(1))


@on_every_backend
def test_sums_have_the_same_bits_in_any_order_and_in_a_batch(client):
    expr, k = "segment_sum(v, k, n)", keys(7, 2003)
    v = sample("float64", len(k)) * np.exp(5 * sample("float64", len(k), seed=1))
    (first,) = client.eval(expr, {"v": v, "k": k, "n": 61})
    requests = []
    for seed in range(4):
        order = np.random.default_rng(seed).permutation(len(k))
        client.put(f"v{seed}", v[order])
        client.put(f"k{seed}", k[order])
        inputs = {"v": resident(f"v{seed}"), "k": resident(f"k{seed}"), "n": 61}
        assert_same_bits(*client.eval(expr, inputs), first)
        requests.append({"expr": expr, "inputs": inputs})
    check_together(client, requests)


@pytest.mark.parametrize(
    ("dtype", "bad"),
    [
        *(("int64", bad) for bad in (10, -1, 2**32 + 1, -(2**63))),
        *(("int32", bad) for bad in (10, -1, -(2**31))),
        *[("int8", -128), ("uint8", 255), ("uint32", 2**32 - 1), ("uint64", 2**64 - 1)],
    ],
)
def test_a_key_out_of_range_is_named(client, dtype, bad):
    k = keys(10, 3000, dtype=dtype)
    k[2777] = bad
    for expr in ("bincount(k, minlength=10)", "bincount(k, v, 10)", "segment_min(v, k, 10)"):
        with refused(INVALID, f"index {bad} ", "size 10"):
            client.eval(expr, {"k": k, "v": sample("float32", len(k))})


@on_every_backend
@pytest.mark.parametrize("dtype", FLOATS[2:])
def test_a_sparse_table_keeps_infinities_nans_and_extremes(client, dtype):
    tiny, huge = np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max
    pairs = [(np.inf, 1), (-np.inf, huge), (np.inf, -np.inf), (np.nan, 1), (tiny, 2 * tiny)]
    v = np.array([*pairs, (huge, 0), (huge, -huge), (np.pi, 0)], dtype)
    inputs = {"v": v.ravel(), "k": np.arange(v.size, dtype=np.int32) // 2, "n": 50_000}
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(*client.eval("segment_sum(v, k, n)[:8]", inputs), v.sum(1))


@on_every_backend
@pytest.mark.parametrize("dtype", ["int64", "float32", "float64"])
def test_sums_carry_past_a_word(client, dtype):
    v = np.full(40_003, 2**24 - 1, dtype) * np.array([[1], [-1], [2**14]], dtype)
    k = np.tile(keys(2, v.shape[1]), 3) + np.repeat([0, 2, 4], v.shape[1])
    check_exactly(client, "bincount(k, v, 6)", k=k, v=v.ravel())


@pytest.mark.parametrize("count", [150_000, 3_000_000])
def test_a_table_in_slabs(client, count):
    k = keys(count, 7_500_007)
    v = (keys(1000, len(k)) - 300).astype(np.float32) / 8
    check_exactly(client, "bincount(k, minlength=n), bincount(k, v, n)", k=k, v=v, n=count)


@on_every_backend
def test_a_kernel_reports_a_bad_key(client):
    with refused(INVALID, "bincount", "index -3 ", "size 5"):
        client.eval("bincount(k, minlength=5)", {"k": np.array([1, -3, 4], np.int32)})


@only_on_a_gpu
@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("count", [10, 10_000, 10**7])
def test_ten_million_terms(client, pattern, count):
    """Eighths add up exactly, so the answer has no error at all."""
    k = PATTERNS[pattern](count, 10_000_019)
    v = (keys(1000, len(k)) - 300).astype(np.float32) / 8
    check_exactly(client, "bincount(k, minlength=n), bincount(k, v, n)", k=k, v=v, n=count)
