"""Hands the elementwise parts of an expression to numexpr, and leaves the rest to NumPy.

That is how its users write: numexpr's own reductions run on one thread, and slower than NumPy's.
"""

import ast
from typing import Any

import numpy as np

# From the workloads' names to numexpr's.
FUNCTIONS = {name: name for name in ("abs", "cos", "exp", "sin", "sqrt")} | {"asin": "arcsin"}


def evaluate(formula: str, *operands: Any) -> Any:
    """Numbers take the arrays' float dtype, or numexpr would compute in float64."""
    import numexpr  # type: ignore[import-untyped, import-not-found, unused-ignore]

    dtype = np.result_type(np.float32, *operands)
    typed = (dtype.type(x) if isinstance(x, int | float) else x for x in operands)
    return numexpr.evaluate(formula, {f"x{i}": x for i, x in enumerate(typed)})


def rewrite(expr: str) -> str:
    """The same expression, with a call of `evaluate` for each elementwise part."""
    return ast.unparse(_Fuser().visit(ast.parse(expr)))


class _Fuser(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        operands: list[ast.expr] = []
        if not isinstance(node, ast.expr) or not _is_elementwise(node):
            return self.generic_visit(node)
        formula = ast.Constant(ast.unparse(self._formula(node, operands)))
        return ast.Call(ast.Name("evaluate"), [formula, *operands], [])

    def _formula(self, node: ast.expr, operands: list[ast.expr]) -> ast.expr:
        match node:
            case ast.BinOp(base, ast.Pow(), ast.Constant() as power):  # It turns into products.
                return ast.BinOp(self._formula(base, operands), ast.Pow(), power)
            case ast.BinOp(a, op, b):
                return ast.BinOp(self._formula(a, operands), op, self._formula(b, operands))
            case ast.Compare(a, ops, [b]):
                return ast.Compare(self._formula(a, operands), ops, [self._formula(b, operands)])
            case ast.UnaryOp(op, a):
                return ast.UnaryOp(op, self._formula(a, operands))
            case ast.Call(ast.Name(name), [a]) if name in FUNCTIONS:
                return ast.Call(ast.Name(FUNCTIONS[name]), [self._formula(a, operands)], [])
        known = [ast.dump(operand) for operand in operands]
        operand = self.visit(node)
        if ast.dump(operand) in known:
            return ast.Name(f"x{known.index(ast.dump(operand))}")
        operands.append(operand)
        return ast.Name(f"x{len(known)}")


def _is_elementwise(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name(name)):
            return name in FUNCTIONS
    return isinstance(node, ast.BinOp | ast.Compare)
