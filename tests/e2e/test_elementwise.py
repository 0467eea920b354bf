"""Elementwise operations, promotion and conversion. Outputs share requests to keep compiles few."""

import itertools

import numpy as np
import pytest

from tests.support.data import every_pair, sample, special_values
from tests.support.expect import assert_same_bits, check_each, on_every_backend
from tests.support.oracle import DTYPES, FLOATS, INTEGERS, check
from tests.support.plain import check_exactly

pytestmark = on_every_backend

FUNCTIONS_OF_ONE = """abs sign square signbit floor ceil trunc rint sqrt exp expm1 log log1p log2
    log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf isnan isinf isfinite
    logical_not fabs positive exp2 cbrt deg2rad rad2deg reciprocal round nan_to_num"""
FUNCTIONS_OF_TWO = """minimum maximum copysign hypot atan2 logical_and logical_or logical_xor
    logaddexp nextafter"""
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
OPERATORS = ["+", "-", "*", "/", "//", "%", "&", "|", "^", "<<", ">>", *COMPARISONS]

UNARY = ["-x", "~x", *(f"{name}(x)" for name in FUNCTIONS_OF_ONE.split())]
BINARY = [
    *(f"x {operator} y" for operator in OPERATORS),
    *(f"{name}(x, y)" for name in FUNCTIONS_OF_TWO.split()),
]


@pytest.mark.parametrize("dtype", DTYPES)
def test_unary_operations_match_numpy_on_special_values(client, dtype):
    check_each(client, UNARY, x=np.concatenate([special_values(dtype), sample(dtype, 200)]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_binary_operations_match_numpy_on_special_values(client, dtype):
    check_each(client, BINARY, **every_pair(dtype, dtype))


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_powers_match_numpy_on_special_values(client, dtype):
    x, y = every_pair(dtype, dtype).values()
    if dtype in INTEGERS:
        y = np.maximum(y, 0)
    check(client, "x ** y, x ** 0, x ** 1, x ** 2, x ** 3, 2 ** y", x=x, y=y)


@pytest.mark.parametrize("dtype", DTYPES)
def test_where_and_clip_match_numpy_on_special_values(client, dtype):
    expr = "where(x, x, y), where(x < y, y, 1), clip(x, y, y[::-1])"
    check(client, expr, **every_pair(dtype, dtype))


@pytest.mark.parametrize("dtype", ["int16", "uint64", *FLOATS])
def test_round_takes_decimals_and_sends_halves_to_even(client, dtype):
    x = np.concatenate([np.arange(0, 400, 1.25), 1000 * np.abs(sample("float64", 99))]).astype(
        dtype
    )
    check(client, "round(x), round(-x, 1), round(x, 3), round(x, decimals=-1), round(x, -2)", x=x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_replacements_and_bounds_may_be_named(client, dtype):
    expr = "nan_to_num(x, nan=-1, posinf=7), nan_to_num(x, neginf=0.5), clip(x, max=1), clip(x, 0)"
    check(client, expr, x=special_values(dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_astype_converts_to_every_dtype(client, dtype):
    check(client, ", ".join(f"astype(x, {to})" for to in DTYPES), x=special_values(dtype))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_half_widens_and_every_halfway_point_rounds_to_even(client, dtype):
    halves = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    with np.errstate(invalid="ignore"):
        wide = halves.astype(np.float64)
        halfway = (wide + np.roll(wide, 1)) / 2
    expr = f"astype(x, float32), astype(astype(y, float32), {dtype}), astype(z, {dtype})"
    check(client, expr, x=halves, y=halfway, z=halfway * (1 + 2.0**-40))


@pytest.mark.parametrize("dtype", DTYPES)
def test_two_tensors_promote_as_in_numpy(client, dtype):
    others = {f"y_{other}": np.resize(special_values(other), 61) for other in DTYPES}
    forms = ["x + {}", "x / {}", "x < {}", "where(x, x, {})"]
    exprs = [form.format(name) for form in forms for name in others]
    check(client, ", ".join(exprs), x=np.resize(special_values(dtype)[::-1], 61), **others)


@pytest.mark.parametrize("dtype", DTYPES)
def test_literals_and_number_inputs_are_weak(client, dtype):
    numbers = ["True", "3", "-3", "300", "0.1", "flag", "count", "ratio", "sqrt(2)", "count * pi"]
    exprs = [f"x {operator} ({n})" for operator in ("*", "<") for n in numbers]
    check_each(client, exprs, x=special_values(dtype), flag=True, count=7, ratio=0.1)


def test_a_zero_dimensional_tensor_is_not_weak(client):
    check(client, "x + y", x=sample("float32", 5), y=sample("float64"))


def test_int64_compares_exactly_with_uint64(client):
    exprs = [f"x {comparison} y, y {comparison} x" for comparison in COMPARISONS]
    check(client, ", ".join(exprs), **every_pair("int64", "uint64"))


def test_number_inputs_keep_all_64_bits(client):
    inputs = {"low": -(2**63), "high": 2**64 - 1, "fine": 1 + 2.0**-52}
    tensors = {name: np.zeros(1, name) for name in ("int64", "uint64", "float64")}
    check(client, "int64 + low, uint64 + high, float64 + fine", **inputs, **tensors)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_product_is_rounded_before_it_is_added(client, dtype):
    x, y, z = (sample(dtype, 1000, seed=seed) for seed in range(3))
    check(client, "x * y + z, x * y - z * x, x / 3, x / y / z", x=x, y=y, z=z)


def test_halves_are_rounded_only_at_an_output_or_an_astype(client):
    x = np.array([1000], np.float16)
    kept, rounded = client.eval("x * x / x, astype(x * x, float16) / x", {"x": x})
    assert (kept, rounded) == (1000, np.inf)


@pytest.mark.parametrize("dtype", FLOATS)
def test_no_simplification_changes_a_special_value(client, dtype):
    expr = "x + 0, x - 0, 0 - x, x * 0, x * 1, x / 1, x - x, x / x, x == x, -(-x), x * -1, x + -0.0"
    check(client, expr, x=special_values(dtype))


@pytest.mark.parametrize(
    "shapes",
    [
        [(), ()],
        [(), (7,)],
        [(1,), (1, 1)],
        [(5, 1), (1, 8)],
        [(3, 1, 5), (4, 1)],
        [(2, 1, 3, 1, 4), (5, 1, 2, 1)],
        [(0,), (1,)],
        [(3, 0, 2), (3, 1, 1)],
        [(2, 1) * 8, (1, 2, 1, 1) * 4],
    ],
    ids=str,
)
def test_operands_broadcast(client, shapes):
    x, y = (sample("float32", *shape, seed=i) for i, shape in enumerate(shapes))
    check(client, "x - y, where(x > y, y, 2)", x=x, y=y)


def test_outputs_may_differ_in_shape_and_repeat_each_other_or_an_input(client):
    x, y = sample("float32", 6, 5), sample("int16", 9)
    check(client, "a = x * 2; a, y + 1, a, x, sum(a), y, a.T", x=x, y=y, unused=x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_input_comes_back_unchanged(client, dtype):
    x = special_values(dtype)
    x = x[x == x]
    assert_same_bits(client.eval("x", {"x": x})[0], x)


def test_a_chain_of_thousands_of_operations_is_exact(client):
    steps = "".join(f"x = x * 3 + y ^ {i}\n" for i in range(1000))
    check(client, steps + "x", x=sample("int32", 37), y=sample("int32", 37, seed=1))


def test_a_long_chain_of_library_calls_stays_accurate(client):
    check(client, "x = sin(x)\n" * 200 + "x", x=sample("float32", 37))


def test_a_value_used_twice_at_each_step_is_not_computed_twice(client):
    check(client, "x = x + x[::-1]\n" * 60 + "x", x=sample("int64", 11))


def test_a_thousand_inputs_are_summed(client):
    inputs = {f"x{i}": sample("int32", 9, seed=i) for i in range(1000)}
    steps = [f"total = total + {name}" for name in inputs]
    check(client, "\n".join(["total = 0", *steps, "total"]), **inputs)


def test_a_thousand_outputs_come_back_in_order(client):
    pairs = itertools.product(range(40), range(25))
    check(client, ", ".join(f"x * {a} + {b}" for a, b in pairs), x=sample("int32", 3))


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
def test_ldexp_matches_numpy_on_special_values(client, dtype):
    x, n = special_values(dtype)[:, None], special_values("int32")
    check_exactly(client, "ldexp(x, n), ldexp(x, -149)", x=x, n=n)
