"""Stand-ins for arrays, which write down in the daemon's language what NumPy code does to them.

They know no functions and no rules: names are passed on as they are, and a shape or a dtype that
the code looks at is asked of the daemon.
"""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from ._arrays import dtype_named
from ._call import Fields
from ._errors import Error
from ._handles import Resident

Prepare = Callable[[str, dict[str, Any]], Fields]
Type = tuple[np.dtype[Any], tuple[int, ...]]

_BINARY = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "matmul": "@",
    "and": "&",
    "or": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNARY = {"neg": "-{}", "pos": "+{}", "invert": "~{}", "abs": "np.abs({})"}
_ATTRIBUTES = ("T", "mT", "real", "imag")


class Trace:
    def __init__(self, prepare: Prepare) -> None:
        self.lines: list[str] = []
        self.inputs: dict[str, Any] = {}
        self.captured: dict[str, Any] = {}
        self.has_seen_types = False
        self._prepare = prepare
        self._types: dict[str, Type] = {}

    def add_input(self, name: str, value: Any, known: Type | None = None) -> "Traced":
        self.inputs[name] = value
        if known:
            self._types[name] = known
        return Traced(self, name)

    def add(self, template: str, *operands: Any) -> "Traced":
        text = template.format(*map(self.spell, operands))
        name = f"v{len(self.lines) + 1}"
        self.lines.append(f"{name} = {text}")
        return Traced(self, name)

    def add_call(self, function: str, args: tuple[Any, ...], named: dict[str, Any]) -> "Traced":
        slots = ["{}"] * len(args) + [f"{key}={{}}" for key in named]
        return self.add(f"{function}({', '.join(slots)})", *args, *map(_plain, named.values()))

    def type_of(self, name: str) -> Type:
        if name not in self._types:
            dtype, shape = self.ask(f"np.shape({name})", f"np.asarray({name}).dtype")
            self._types[name] = dtype, shape
        self.has_seen_types = True
        return self._types[name]

    def ask(self, sizes: str, dtype: str = "np.uint8") -> Type:
        """An empty output carries the answer in its type, and needs no kernel."""
        self.has_seen_types = True
        expr = "\n".join([*self.lines, f"np.zeros((0,) + {sizes}, {dtype})"])
        with Blame(expr):
            output = self._prepare(expr, self.inputs)["outputs"][0]
        return dtype_named(output["dtype"]), tuple(output["shape"][1:])

    def spell(self, value: Any) -> str:
        if isinstance(value, Traced):
            if value._trace is not self:
                raise TypeError("this array was traced in another call, and has outlived it")
            return value._name
        if isinstance(value, np.ndarray | Resident):
            return self._capture(value)
        if isinstance(value, np.generic):
            return f"np.asarray({self.spell(value.item())}, np.{value.dtype.name})"
        if value is None or isinstance(value, str):
            return repr(value)
        if isinstance(value, int | float):
            text = repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
            return f"({text})" if text[0] == "-" else text
        if isinstance(value, tuple):
            return "({})".format("".join(f"{self.spell(_plain(item))}, " for item in value))
        if isinstance(value, list | range):
            return "[{}]".format(", ".join(map(self.spell, value)))
        if isinstance(value, type | np.dtype):
            return f"np.{np.dtype(value).name}"
        if value is Ellipsis:
            return "..."
        raise TypeError(f"fusewire cannot trace a {type(value).__name__}")

    def _capture(self, value: Any) -> str:
        name = next((name for name, old in self.captured.items() if old is value), None)
        name = name or f"c{len(self.captured)}"
        self.captured[name] = self.inputs[name] = value
        return name


class Blame:
    """The daemon's errors give a line of text that the caller never saw. This adds that line."""

    def __init__(self, expr: str) -> None:
        self.expr = expr

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Error) and (
            place := re.match(r"line (\d+), column \d+: ", str(error))
        ):
            line = self.expr.split("\n")[int(place[1]) - 1]
            error.args = (f"{str(error)[place.end() :]} (in the step `{line}`)",)


class Traced:
    def __init__(self, trace: Trace, name: str) -> None:
        self._trace, self._name = trace, name

    def __repr__(self) -> str:
        return f"<traced array {self._name}>"

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._trace.type_of(self._name)[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return self._trace.type_of(self._name)[1]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        # Not from the shape, since this may be a tuple, as a histogram is.
        return self._trace.ask(f"(len({self._name}),)")[1][0]

    def __iter__(self) -> Iterator["Traced"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> "Traced":
        slots: list[str] = []
        operands: list[Any] = []
        for item in index if isinstance(index, tuple) else (index,):
            parts = (item.start, item.stop, item.step) if isinstance(item, slice) else (item,)
            slots.append(":".join(["{}"] * len(parts)))
            operands += [int(part) if isinstance(part, np.integer) else part for part in parts]
        return self._trace.add(f"{{}}[{', '.join(slots) or '...'}]", self, *operands)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _ATTRIBUTES:
            return self._trace.add(f"{{}}.{name}", self)
        if name in ("sort", "partition", "fill", "put", "resize"):
            self._refuse_change()
        return lambda *args, **named: self._trace.add_call(
            f"{self._name}.{name}", tuple(map(_plain, args)), named
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **named: Any) -> "Traced":
        if "out" in named or method == "at":
            self._refuse_change()
        suffix = "" if method == "__call__" else f".{method}"
        return self._trace.add_call(f"np.{ufunc.__name__}{suffix}", args, named)

    def __array_function__(self, function: Any, _: Any, args: Any, named: Any) -> Any:
        if function in (np.shape, np.ndim, np.size) and len(args) == 1 and not named:
            return getattr(self, function.__name__)
        module = function.__module__.replace("numpy", "np", 1)
        return self._trace.add_call(f"{module}.{function.__name__}", args, named)

    def _refuse_change(self, *_: Any) -> NoReturn:
        raise TypeError(
            "an array cannot be changed in place while tracing; write x = x + y, x = np.sort(x) "
            "or x = np.where(mask, y, x)"
        )

    def _refuse_value(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "a traced value is not known until the request runs; use np.where in place of `if`, "
            "x.astype in place of np.asarray, and functools.partial for a number that Python needs"
        )

    __setitem__ = _refuse_change
    __array__ = __bool__ = __float__ = __index__ = __int__ = _refuse_value


def _plain(value: Any) -> Any:
    """NumPy computes axes and sizes as its own integers, which would pass for tensors."""
    return int(value) if type(value) is np.intp else value


def _define(name: str, template: str) -> None:
    setattr(Traced, f"__{name}__", lambda *operands: operands[0]._trace.add(template, *operands))


for _name, _sign in (_BINARY | _COMPARISONS).items():
    _define(_name, f"{{0}} {_sign} {{1}}")
for _name, _sign in _BINARY.items():
    _define(f"r{_name}", f"{{1}} {_sign} {{0}}")
_define("divmod", "({0} // {1}, {0} % {1})")
_define("rdivmod", "({1} // {0}, {1} % {0})")
for _name, _template in _UNARY.items():
    _define(_name, _template)
