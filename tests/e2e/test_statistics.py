"""Reductions with `where` and `dtype`, the nan* family, bitwise folds, norms and products."""

import itertools

import numpy as np
import pytest

from tests.support.data import sample, special_values
from tests.support.expect import check_each, on_every_backend, refused
from tests.support.oracle import DTYPES, FLOATS, INTEGERS, check

pytestmark = on_every_backend

MASKABLE = ["sum", "prod", "mean", "var", "std", "all", "any"]
SKIPPING = ["nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax"]
BITWISE = [f"np.bitwise_{name}.reduce" for name in ("and", "or", "xor")]


def calls(folds, arguments):
    return ", ".join(f"{fold}({arguments})" for fold in folds)


@pytest.mark.parametrize("axis", [0, -1, (0, 2), None], ids=str)
@pytest.mark.parametrize("mask_shape", [(5, 6, 7), (6, 1)], ids=str)
def test_what_where_leaves_out_does_not_count_even_as_a_nan(client, mask_shape, axis):
    mask = sample("uint8", *mask_shape) > 20
    x = np.where(mask, 1 + sample("float32", 5, 6, 7) / 8, np.nan)
    arguments = f"x, axis={axis}, where=mask"
    outputs = [calls(MASKABLE, arguments), calls(["min", "max"], f"{arguments}, initial=1")]
    check(client, ", ".join(outputs), x=x, mask=mask)


def test_initial_answers_for_an_empty_axis(client):
    check(client, "max(x, axis=0, initial=-inf), min(x, initial=3)", x=sample("float32", 0, 4))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "float32"])
def test_dtype_names_the_accumulator_and_the_result(client, dtype):
    outputs = [f"sum(x, 1, dtype={to})" for to in DTYPES]
    outputs += [calls(["mean", "var"], f"x, 1, dtype={to}") for to in ("float32", "float64")]
    check(client, ", ".join(outputs).replace(", 1,", ", axis=1,"), x=sample(dtype, 7, 50))


def test_a_wider_accumulator_keeps_what_float32_would_lose(client):
    x = np.array([2**40, 1, -(2**40), 1] * 100, np.float32)
    assert client.eval("sum(x, dtype=float64)", {"x": x}) == [200]


@pytest.mark.parametrize("fold", ["var", "nanvar"])
@pytest.mark.parametrize(("dtype", "center"), [("float32", 2**23), ("float64", 2**52)])
def test_a_variance_is_accurate_where_the_mean_cannot_be_held(client, fold, dtype, center):
    steps = sample("uint8", 7, 1001) % 2
    x = (center + steps.astype(float)).astype(dtype)
    for axis, actual in enumerate(client.eval(f"{fold}(x, 0), {fold}(x, 1)", {"x": x})):
        np.testing.assert_allclose(actual, steps.var(axis), 100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("shape", [(200_000,), (5000, 3)], ids=str)
@pytest.mark.parametrize("first", [0, 1e4, 1e12])
def test_a_long_variance_does_not_depend_on_its_first_element_being_typical(client, shape, first):
    x = 1e4 + sample("float32", *shape)
    x[0] = first
    (actual,) = client.eval("var(x, 0)", {"x": x})
    np.testing.assert_allclose(actual, x.astype(float).var(0), np.finfo(np.float32).eps)


@pytest.mark.parametrize("shape", [(20,), (20_000,), (200, 3)], ids=str)
@pytest.mark.parametrize("place", [0, 7])
def test_a_variance_is_nan_with_an_infinity_and_infinite_when_it_overflows(client, shape, place):
    x = sample("float32", *shape)
    for value, answer in [(np.inf, np.nan), (-np.inf, np.nan), (np.nan, np.nan), (1e30, np.inf)]:
        x[place] = value
        np.testing.assert_array_equal(client.eval("var(x, 0)", {"x": x})[0], answer)


def test_weights_that_add_up_to_zero_are_refused(client):
    with refused("invalid_argument", "average", "zero"):
        client.eval("average(x, weights=x)", {"x": np.array([1.0, -1.0])})


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_nans_are_skipped(client, dtype, axis):
    x = np.where(sample("bool", 20, 31), 1 + sample("float64", 20, 31) / 8, np.nan).astype(dtype)
    check(client, calls([*SKIPPING, "nanargmin", "nanargmax"], f"x, axis={axis}"), x=x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_nans_are_skipped_among_special_values_and_may_be_all_there_is(client, dtype):
    values = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5], dtype)
    x = np.array(list(itertools.product(values, repeat=3)), dtype)
    check(client, calls(SKIPPING, "x, axis=1") + ", nanvar(x, axis=1, ddof=2)", x=x)


@pytest.mark.parametrize("fold", ["nanargmin", "nanargmax"])
def test_a_slice_of_nans_has_no_position(client, fold):
    with refused("invalid_argument"):
        client.eval(f"{fold}(x, axis=1)", {"x": np.array([[1, np.nan], [np.nan, np.nan]])})


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_bitwise_reductions_fold_every_bit(client, dtype):
    x = np.array(list(itertools.product(special_values(dtype), repeat=2)), dtype)
    outputs = [
        calls(BITWISE, arguments) for arguments in ("x, axis=1", "x[1:]", "x[:0], axis=None")
    ]
    check(client, ", ".join(outputs), x=x)


@pytest.mark.parametrize("axis", [0, 1, None])
def test_one_odd_bit_survives_a_long_bitwise_reduction(client, axis):
    x = np.zeros((300, 301), np.uint32)
    x[[0, 77, 299], [300, 5, 0]] = [1, 2**31, 64]
    expr = f"{calls(BITWISE[1:], f'x, axis={axis}')}, {BITWISE[0]}(~x, axis={axis})"
    check(client, expr, x=x)


@pytest.mark.parametrize(
    "expr",
    [
        "linalg.norm(x), linalg.norm(x, axis=1), linalg.norm(x, axis=(0, 2), keepdims=True)",
        calls(["linalg.vector_norm"], "x, axis=(0, 1)") + ", linalg.norm(x[0], 'fro')",
        ", ".join(f"linalg.norm(x, {order}, axis=2)" for order in (0, 1, 2, 3, "inf", "-inf")),
        "average(x), average(x, 1), average(x, 2, w * w), average(x, weights=abs(x))",
        "dot(w, w), dot(x, w), dot(w, x.mT), dot(x, x.mT), dot(x, w[0])",
        "vecdot(x, w), vecdot(x, x[:, :, :1], axis=1), outer(x[0], w)",
        "count_nonzero(x > 0), count_nonzero(floor(x), axis=(0, 2), keepdims=True)",
    ],
)
def test_norms_averages_and_products_match_numpy(client, expr):
    check(client, expr, x=sample("float32", 3, 4, 9), w=sample("float32", 9))


def test_what_numpy_refuses_is_refused(client):
    exprs = ["dot(x, x)", "vecdot(x, x[:, :1])", "average(x, weights=x[0])", "max(x, where=x > 0)"]
    exprs += ["np.bitwise_or.reduce(x)", "sum(x, where=x.T > 0)", "nanmax(x[:0])", "x"]
    check_each(client, exprs, x=sample("float32", 3, 4))


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("nd,d->n", [(1001, 77), (77,)]),
        ("bik,bjk->bji", [(3, 65, 40), (3, 130, 40)]),
        ("ij,jk,lk->l", [(70, 33), (33, 90), (50, 90)]),
    ],
)
def test_einsum_of_small_whole_numbers_is_exact(client, subscripts, shapes):
    random = np.random.default_rng(0)
    operands = [random.integers(-3, 4, shape).astype(np.float32) for shape in shapes]
    inputs = dict(zip("xyz", operands, strict=False))
    (actual,) = client.eval(f"einsum({subscripts!r}, {', '.join(inputs)})", inputs)
    np.testing.assert_array_equal(actual, np.einsum(subscripts, *operands), strict=True)
