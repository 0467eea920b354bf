"""An expression run on plain NumPy, for functions whose every bit is NumPy's."""

import ast
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from tests.support.oracle import describe
from tests.support.rpc import Array, Client


def run_numpy(expr: str, names: Mapping[str, Any]) -> list[Array]:
    *statements, last = ast.parse(expr).body
    assert isinstance(last, ast.Expr)
    scope = {**vars(np), "np": np, **names}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        exec(compile(ast.Module(statements, []), "expr", "exec"), scope)
        result = eval(compile(ast.Expression(last.value), "expr", "eval"), scope)
    return [np.asarray(x) for x in (result if isinstance(result, tuple) else (result,))]


def check_exactly(client: Client, expr: str, /, **inputs: Any) -> None:
    """Dtypes, shapes and values are equal. A NaN equals a NaN, and -0 equals 0."""
    pairs = zip(client.eval(expr, inputs), run_numpy(expr, inputs), strict=True)
    for i, (actual, expected) in enumerate(pairs):
        context = f"output {i} of {expr:.300} with {describe(inputs):.300}"
        np.testing.assert_array_equal(actual, expected, context, strict=True)
