"""Traces a function once for each kind of arguments, and keeps the programs."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ._arrays import view_as_array
from ._handles import Resident, Temporary
from ._tracing import Blame, Prepare, Trace

_MOST_PROGRAMS = 256

# Arguments that the function gets as they are. All others become inputs.
_FIXED = (bool, str, tuple, type, np.dtype, type(None))
_USUAL_INPUTS = frozenset((np.ndarray, int, float, Resident, Temporary))

Arguments = tuple[Any, ...]
Named = dict[str, Any]
Function = TypeVar("Function", bound=Callable[..., Any])


class Program(Blame):
    def __init__(self, trace: Trace, result: Any, places: dict[str, int]) -> None:
        self._is_sequence = isinstance(result, tuple | list)
        if result is None:
            raise TypeError("a fused function must return its result")
        last = trace.spell(tuple(result) if self._is_sequence else result)
        super().__init__("\n".join([*trace.lines, last]))
        self._captured, self._places = trace.captured, places

    def inputs(self, args: Arguments, named: Named) -> Named:
        values = (*args, *named.values()) if named else args
        inputs = self._captured.copy()
        for name, place in self._places.items():
            inputs[name] = values[place]
        return inputs

    def result(self, outputs: Any) -> Any:
        return (outputs,) if self._is_sequence and not isinstance(outputs, tuple) else outputs


class Fused:
    """A program serves all dtypes and shapes, unless the function looked at one."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._programs: dict[Any, Program] = {}

    def wrap(self, run: Function) -> Function:
        functools.update_wrapper(run, self._function)
        return run

    def find(self, args: Arguments, named: Named) -> Program | None:
        key = _key(args, named)
        return self._programs.get(key) or self._programs.get((key, _types(args, named)))

    def trace(self, args: Arguments, named: Named, prepare: Prepare) -> Program:
        key, types = _key(args, named), _types(args, named, prepare)
        if program := self._programs.get((key, types)):
            return program
        trace = Trace(prepare)
        values = [*args, *named.values()]
        places = {f"a{i}": i for i, value in enumerate(values) if not isinstance(value, _FIXED)}
        for name, i in places.items():
            known = types[i] if isinstance(types[i], tuple) else None
            values[i] = trace.add_input(name, values[i], known)
        keywords = dict(zip(named, values[len(args) :], strict=True))
        program = Program(trace, self._function(*values[: len(args)], **keywords), places)
        if len(self._programs) >= _MOST_PROGRAMS:
            self._programs.clear()
        if not trace.has_seen_types:
            self._programs[key] = program
        elif not any(map(_may_change, trace.captured.values())):
            self._programs[key, types] = program
        return program


def _key(args: Arguments, named: Named) -> tuple[Any, ...]:
    values = (*args, *named.values()) if named else args
    if _USUAL_INPUTS.issuperset(map(type, values)):
        return len(values), *named
    fixed = [(i, _fixed_key(one)) for i, one in enumerate(values) if isinstance(one, _FIXED)]
    return len(values), *named, *fixed


def _fixed_key(value: Any) -> Any:
    """Tells (1,) from (1.0,), which are equal."""
    if isinstance(value, tuple):
        return tuple(map(_fixed_key, value))
    if not isinstance(value, (*_FIXED, int, float, np.generic)):
        raise TypeError("a tuple is fixed when traced, so pass its arrays as separate arguments")
    return value if isinstance(value, type) else repr(value)


def _types(args: Arguments, named: Named, prepare: Prepare | None = None) -> tuple[Any, ...]:
    return tuple(_type_of(value, prepare) for value in (*args, *named.values()))


def _type_of(value: Any, prepare: Prepare | None) -> Any:
    if isinstance(value, _FIXED):
        return None
    if type(value) in (int, float):
        return repr(value)  # It may be a size or an axis.
    if _may_change(value):
        if not prepare:
            return None
        traced = Trace(prepare).add_input("x", value)
        return traced.dtype, traced.shape
    value = value if isinstance(value, Resident) else view_as_array(value)
    return value.dtype, value.shape


def _may_change(value: Any) -> bool:
    return isinstance(value, Resident) and not isinstance(value, Temporary)
