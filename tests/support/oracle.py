"""What an expression should give: Python runs it on NumPy 2, under fusewire's rules for numbers.

    check(client, "sum(x * y, axis=0)", x=x, y=y)

It shares no code with the daemon, whose CPU back end has the same fuser as its kernels do.
"""

import ast
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from tests.support import arrangements, keyed, orders, philox, products, reductions, scalars
from tests.support.estimate import FREE, Estimate, astype, distance, is_float, tensor, where
from tests.support.rpc import BFLOAT16, Array, Client

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", BFLOAT16.name, "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS]

# What NumPy raises for an expression that the daemon must refuse too.
REFUSALS = (TypeError, ValueError, OverflowError, IndexError)


MOVING = """reshape ravel permute_dims transpose matrix_transpose swapaxes moveaxis broadcast_to
    expand_dims squeeze flip roll tile repeat take take_along_axis tril triu copy"""
JOINING = "concat concatenate stack hstack vstack"
CREATING = "arange zeros ones full eye identity"
CREATING_LIKE = "zeros_like ones_like full_like"


@dataclass
class _Ufunc:
    """A ufunc whose `reduce` takes Estimates."""

    elementwise: np.ufunc
    fold: reductions.Reduction

    def __call__(self, *operands: Any) -> Any:
        return self.elementwise(*operands)

    def reduce(self, x: Any, axis: Any = 0, **options: Any) -> Any:
        return self.fold(x, axis, **options)


def _adapted(adapter: Callable[[Any], Any], names: str) -> dict[str, Any]:
    return {name: adapter(getattr(np, name)) for name in names.split()}


def _taken_from(module: ModuleType, names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names.split()}


def _bitwise(ufunc: np.ufunc) -> _Ufunc:
    return _Ufunc(ufunc, reductions.reduction(functools.partial(reductions.bitwise, ufunc)))


_cumsum = reductions.scan(np.cumsum, reductions.added)
_cumprod = reductions.scan(np.cumprod, reductions.multiplied)

NAMES: dict[str, Any] = {
    **{name: value for name, value in vars(np).items() if isinstance(value, np.ufunc)},
    **{name: np.dtype(name) for name in DTYPES},
    **{name: getattr(np, name) for name in ("pi", "inf", "nan", "newaxis")},
    **_adapted(arrangements.moving, MOVING),
    **_adapted(arrangements.joining, JOINING),
    **_adapted(arrangements.creating, CREATING),
    **_adapted(arrangements.creating_like, CREATING_LIKE),
    **_adapted(_bitwise, "bitwise_and bitwise_or bitwise_xor"),
    **_taken_from(arrangements, "asarray unstack broadcast_arrays meshgrid linspace pad diff"),
    **_taken_from(products, "matmul vecdot dot outer average"),
    **_taken_from(reductions, "prod mean var std argmin argmax count_nonzero nanmean nanvar"),
    **_taken_from(reductions, "softmax log_softmax logsumexp"),
    **_taken_from(scalars, "erf erfc erfinv erfcinv lgamma rsqrt nextafter logaddexp reciprocal"),
    **_taken_from(scalars, "clip nan_to_num sigmoid relu leaky_relu elu selu gelu silu softplus"),
    **_taken_from(scalars, "softsign hard_tanh hard_sigmoid"),
    **_taken_from(orders, "sort argsort top_k"),
    **_adapted(orders.median_by, "median nanmedian"),
    **_adapted(orders.quantile_by, "quantile percentile nanquantile nanpercentile"),
    **_adapted(orders.searching, "searchsorted digitize"),
    **_taken_from(keyed, "bincount segment_sum histogram"),
    "segment_min": keyed.segment_extreme(np.minimum),
    "segment_max": keyed.segment_extreme(np.maximum),
    "sliding_window_view": arrangements.moving(np.lib.stride_tricks.sliding_window_view),
    "linalg": SimpleNamespace(norm=products.vector_norm, vector_norm=products.vector_norm),
    "sum": reductions.total,
    "min": reductions.smallest,
    "max": reductions.largest,
    "all": reductions.all_of,
    "any": reductions.any_of,
    "cumsum": _cumsum,
    "cumprod": _cumprod,
    "cumulative_sum": reductions.scan(np.cumulative_sum, reductions.added),
    "cumulative_prod": reductions.scan(np.cumulative_prod, reductions.multiplied),
    "nansum": reductions.skipping_nan(reductions.total, 0),
    "nanprod": reductions.skipping_nan(reductions.prod, 1),
    "nancumsum": reductions.skipping_nan(_cumsum, 0),
    "nancumprod": reductions.skipping_nan(_cumprod, 1),
    "nanstd": lambda *arguments, **options: reductions.root(
        reductions.nanvar(*arguments, **options)
    ),
    "nanmin": reductions.nan_extreme(reductions.smallest, np.inf),
    "nanmax": reductions.nan_extreme(reductions.largest, -np.inf),
    "nanargmin": reductions.nan_position(reductions.argmin, np.inf),
    "nanargmax": reductions.nan_position(reductions.argmax, -np.inf),
    "uniform": arrangements.creating(philox.uniform),
    "round": scalars.rounded,
    "astype": astype,
    "where": where,
}
NAMES["np"] = SimpleNamespace(**NAMES)


class _CallMatmul(ast.NodeTransformer):
    """`@` is the one operator that is not elementwise."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.op, ast.MatMult):
            return node
        return ast.Call(ast.Name("matmul", ast.Load()), [node.left, node.right], [])


def unrounded(expr: str, inputs: Mapping[str, Any]) -> list[Estimate]:
    """The outputs as further work would see them. Raises one of REFUSALS where NumPy does."""
    tree = ast.fix_missing_locations(_CallMatmul().visit(ast.parse(expr)))
    *statements, last = tree.body
    assert isinstance(last, ast.Expr)
    with np.errstate(all="ignore"):
        scope = NAMES | {
            name: tensor(value) if isinstance(value, np.ndarray) else value
            for name, value in inputs.items()
        }
        exec(compile(ast.Module(statements, []), "expr", "exec"), scope)
        result = eval(compile(ast.Expression(last.value), "expr", "eval"), scope)
    return [tensor(x) for x in (result if isinstance(result, tuple) else (result,))]


def evaluate(expr: str, inputs: Mapping[str, Any]) -> list[Estimate]:
    """The outputs, rounded to their dtypes."""
    with np.errstate(all="ignore"):
        return [astype(x, x.dtype) for x in unrounded(expr, inputs)]


def is_decisive(expected: Estimate) -> bool:
    """False if so much is left free that a match would prove little."""
    return bool(np.count_nonzero(expected.slack == FREE) <= expected.slack.size / 2)


def mismatch(actual: Array, expected: Estimate) -> str | None:
    """Describes the first difference that the estimate does not allow."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    if actual.dtype == bool and actual.view(np.uint8).max(initial=0) > 1:
        return "has a bool that is neither 0 nor 1"
    with np.errstate(all="ignore"):
        values = actual.astype(expected.values.dtype)
        wrong = distance(values, expected.values) > expected.slack
    if is_float(actual.dtype):
        exact_zero = (values == 0) & (expected.slack == 0)
        wrong |= exact_zero & (np.signbit(values) != np.signbit(expected.values))
    if not wrong.any():
        return None
    at = tuple(int(i) for i in np.unravel_index(np.argmax(wrong), wrong.shape))
    return (
        f"has {np.count_nonzero(wrong)} of {wrong.size} wrong; at {at} it is {values[at]}, "
        f"not {expected.values[at]} within {expected.slack[at]:.3g}"
    )


def describe(inputs: Mapping[str, Any]) -> str:
    """The inputs, as the `fusewire` command would take them."""
    return " ".join(
        f"{name}={x.dtype}{list(x.shape)}".replace(" ", "")
        if isinstance(x, np.ndarray)
        else f"{name}={x}"
        for name, x in inputs.items()
    )


def verify(outputs: list[Array], expr: str, inputs: Mapping[str, Any]) -> None:
    expected = evaluate(expr, inputs)
    last = ast.parse(expr).body[-1].value  # type: ignore[attr-defined]
    sources = last.elts if isinstance(last, ast.Tuple) else [last] * len(expected)
    faults = []
    for source, actual, wanted in zip(sources, outputs, expected, strict=True):
        fault = mismatch(actual, wanted) if is_decisive(wanted) else "is mostly left free"
        if fault:
            faults.append(f"{ast.unparse(source):.200} {fault}")
    assert not faults, "\n".join([f"{expr:.500} with {describe(inputs):.500}", *faults[:20]])


def check(client: Client, expr: str, /, **inputs: Any) -> None:
    """Asserts that the daemon gives NumPy's answer."""
    verify(client.eval(expr, inputs), expr, inputs)


def accepted(expr: str, inputs: Mapping[str, Any]) -> bool:
    """Whether NumPy has an answer."""
    try:
        evaluate(expr, inputs)
    except REFUSALS:
        return False
    return True
