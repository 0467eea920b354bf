"""Splits an expression into what a daemon does to each block and what Dask does across blocks.

A value here is text for `Steps`, or a tuple of values.
"""

import ast
import contextlib
import copy
import inspect
import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da

from .._arrays import view_as_array
from .._errors import InvalidArgument, Unimplemented
from .._handles import Resident
from .._requests import NUMBERS
from . import _nearby, _reductions
from ._steps import Steps, on_worker

Value = Any

# In these groups of the daemon's functions, all that take no axis work element by element.
_ELEMENTWISE_GROUPS = (
    "Arithmetic",
    "Comparisons and choices",
    "Bits and logic",
    "Rounding and conversion",
    "Float functions",
    "Activations",
)
_CASTS = ("bool", "int", "uint", "float", "bfloat")
_MODULES = ("np", "numpy")
_INSPECTIONS = ("shape", "size", "ndim", "dtype", "len", "finfo", "iinfo")


class Translation:
    def __init__(self, inputs: dict[str, Any]) -> None:
        self._steps = Steps()
        self._scope: dict[str, Value] = {name: self._input(inputs[name]) for name in inputs}
        functions = on_worker(_nearby.call, "functions")
        self._functions = {
            name: one for one in functions for name in (one["name"], *one["aliases"])
        }

    def run(self, expr: str) -> Any:
        try:
            statements = ast.parse(textwrap.dedent(expr).strip()).body
        except SyntaxError as error:
            where = f"line {error.lineno}, column {error.offset}"
            raise InvalidArgument(f"{where}: {error.msg}") from None
        last = statements.pop() if statements else None
        if not isinstance(last, ast.Expr) or not all(type(s) is ast.Assign for s in statements):
            raise InvalidArgument("expected assignments, and then one expression")
        for statement in statements:
            assert isinstance(statement, ast.Assign)
            value = self._value(statement.value)
            for target in statement.targets:
                self._assign(target, value)
        result = self._value(last.value)
        if isinstance(result, tuple):
            return tuple(self._steps.array(_spell(item)) for item in result)
        return self._steps.array(result)

    def _input(self, value: Any) -> str:
        if type(value) in NUMBERS:
            return self._steps.add_number(value)
        if isinstance(value, Resident):
            raise InvalidArgument("a resident tensor is on one daemon, so Dask cannot use it")
        is_dask = isinstance(value, da.Array)
        return self._steps.add_array(value if is_dask else da.from_array(view_as_array(value)))

    def _assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self._scope[target.id] = value
        elif isinstance(target, ast.Tuple) and type(value) is tuple:
            if len(value) != len(target.elts):
                raise InvalidArgument(f"cannot unpack {len(value)} values to {ast.unparse(target)}")
            for item, part in zip(target.elts, value, strict=True):
                self._assign(item, part)
        else:
            raise _refusal(target, "only names can be assigned to, and only tuples unpacked")

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name(id=name):
                if name not in self._scope and name.startswith("_"):
                    raise InvalidArgument(f"unknown name {name!r}")
                return self._scope.get(name, name)
            case ast.Constant():
                return ast.unparse(node)
            case ast.Tuple(elts=items):
                return tuple(map(self._value, items))
            case ast.List(elts=items):
                return self._constant(node, f"[{', '.join(map(self._text, items))}]")
            case ast.UnaryOp() | ast.BinOp() | ast.Compare():
                return self._operator(node)
            case ast.Attribute():
                return self._attribute(node)
            case ast.Subscript():
                return self._subscript(node)
            case ast.Call():
                return self._call(node)
        raise _refusal(node, "it is not part of the language")

    def _text(self, node: ast.expr) -> str:
        return _spell(self._value(node))

    def _constant(self, node: ast.expr, text: str) -> str:
        if self._steps.has_arrays(text):
            kinds = ", ".join(_reductions.KINDS)
            raise _refusal(node, f"only elementwise functions, {kinds} and histogram can")
        return text

    def _elementwise(self, operands: list[str], spell: Callable[[list[str]], str]) -> str:
        if not self._steps.has_arrays(" ".join(operands)):
            return f"({spell(operands)})"
        return self._steps.add_line(spell([self._splittable(text) for text in operands]))

    def _splittable(self, text: str) -> str:
        """Makes an array of a list, since each block needs its own part of it."""
        if text.isidentifier() or not ("[" in text or ",)" in text):
            return text
        if self._steps.has_arrays(text):
            raise Unimplemented("over Dask arrays, a tuple of tensors cannot stand for one tensor")
        if not self._steps.type_of(text)[1]:
            return text
        return self._steps.add_array(self._steps.array(text))

    def _operator(self, node: ast.UnaryOp | ast.BinOp | ast.Compare) -> str:
        children = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        operands = [self._text(child) for child in children]

        def spell(texts: list[str]) -> str:
            names: list[ast.expr] = [ast.Name(text) for text in texts]
            spelled = copy.copy(node)
            if isinstance(spelled, ast.UnaryOp):
                spelled.operand = names[0]
            elif isinstance(spelled, ast.BinOp):
                spelled.left, spelled.right = names
            else:
                spelled.left, *spelled.comparators = names
            return ast.unparse(spelled)

        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
            return self._made(node, spell(operands))
        return self._elementwise(operands, spell)

    def _made(self, node: ast.expr, text: str) -> str:
        """A tensor that is made from numbers alone, as by `arange`, is made once."""
        return self._steps.add_array(self._steps.array(self._constant(node, text)))

    def _attribute(self, node: ast.Attribute) -> Value:
        owner = self._text(node.value)
        if not self._steps.has_arrays(owner):
            return f"{owner}.{node.attr}"
        if node.attr == "T":
            return self._steps.add_array(self._steps.array(owner).T)
        return self._apply(node, node.attr, [owner], {})

    def _subscript(self, node: ast.Subscript) -> Value:
        owner = self._value(node.value)
        index = self._index(node.slice)
        try:
            if isinstance(owner, tuple):
                return owner[index]
            return self._steps.add_array(self._steps.array(owner)[index])
        except (IndexError, NotImplementedError, TypeError) as error:
            raise InvalidArgument(f"{ast.unparse(node)}: {error}") from None

    def _index(self, node: ast.expr | None) -> Any:
        if isinstance(node, ast.Tuple):
            return tuple(map(self._index, node.elts))
        if isinstance(node, ast.Slice):
            return slice(*map(self._index, (node.lower, node.upper, node.step)))
        return node and self._known(self._text(node))

    def _known(self, text: str) -> Any:
        """The value of an axis, an index or the like."""
        if self._steps.has_arrays(text):
            raise Unimplemented("over Dask arrays, an index or an axis cannot be a tensor")
        with contextlib.suppress(ValueError):
            return ast.literal_eval(text)
        return self._steps.value_of(text)

    def _call(self, node: ast.Call) -> Value:
        args = [self._text(arg) for arg in node.args]
        named = {str(keyword.arg): self._text(keyword.value) for keyword in node.keywords}
        name = self._text(node.func) if isinstance(node.func, ast.Name) else ""
        if isinstance(node.func, ast.Attribute):
            owner, name = self._text(node.func.value), node.func.attr
            if not owner.replace(".", "").isalpha():
                args.insert(0, owner)
            elif owner not in _MODULES:
                name = f"{owner.removeprefix('numpy.').removeprefix('np.')}.{name}"
        return self._apply(node, name, args, named)

    def _apply(self, node: ast.expr, name: str, args: list[str], named: dict[str, str]) -> Value:
        function = self._functions.get(name, {})
        name = function.get("name", name)

        def spell(texts: list[str]) -> str:
            keys = [""] * len(args) + [f"{key}=" for key in named]
            return f"np.{name}({', '.join(map(str.__add__, keys, texts))})"

        operands = [*args, *named.values()]
        if name in _INSPECTIONS and args:
            return self._inspect(name, args)
        if _is_elementwise(name, function):
            return self._elementwise(operands, spell)
        if not function:
            self._steps.type_of(spell(operands))  # The daemon knows the nearest name.
        is_reduction = name in _reductions.KINDS or name == "histogram"
        if not (is_reduction and args and self._steps.has_arrays(args[0])):
            return self._made(node, spell(operands))
        dtype, _ = self._steps.type_of(spell(operands) + "[0]" * (name == "histogram"))
        reducer: Callable[..., Value] = partial(self._reduce, name, dtype)
        if name == "histogram":
            reducer = partial(self._histogram, dtype)
        try:
            inspect.signature(reducer).bind(*args, **named)
        except TypeError as error:
            raise _refusal(node, str(error)) from None
        return reducer(*args, **named)

    def _inspect(self, name: str, args: list[str]) -> Value:
        if self._steps.has_arrays(args[0]):
            dtype, shape = self._steps.type_of(args[0])
            if name == "shape":
                return tuple(map(str, shape))
            if name == "dtype":
                return f"np.{dtype.name}"
            args = [f"np.zeros({shape}, {dtype.name!r})", *args[1:]]
        return f"np.{name}({', '.join(args)})"

    def _reduce(
        self,
        name: str,
        result_dtype: Any,
        x: str,
        axis: str = "None",
        *,
        keepdims: str = "False",
        ddof: str = "0",
        correction: str = "",
    ) -> str:
        x, settings = self._splittable(x), map(self._known, (axis, keepdims, correction or ddof))
        return self._steps.add_array(
            _reductions.reduce(self._steps, name, result_dtype, x, *settings)
        )

    def _histogram(
        self,
        result_dtype: Any,
        x: str,
        bins: str = "10",
        range: str = "None",  # noqa: A002
        *,
        weights: str = "None",
    ) -> Value:
        x, weights = self._splittable(x), self._splittable(weights)
        results = _reductions.histogram(self._steps, result_dtype, x, bins, range, weights)
        return tuple(map(self._steps.add_array, results))


def _is_elementwise(name: str, function: dict[str, Any]) -> bool:
    if not function:
        return name.rstrip("0123456789_") in _CASTS
    has_axis = "axis" in function["signature"] or name == "allclose"
    return function["group"] in _ELEMENTWISE_GROUPS and not has_axis


def _spell(value: Value) -> str:
    return f"({''.join(f'{_spell(item)},' for item in value)})" if type(value) is tuple else value


def _refusal(node: ast.expr, reason: str) -> Unimplemented:
    place = f"line {node.lineno}, column {node.col_offset + 1}"
    return Unimplemented(f"{place}: {ast.unparse(node)} cannot run over Dask's blocks: {reason}")
