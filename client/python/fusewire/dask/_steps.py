"""Elementwise steps that have not run yet. All that a result needs become one request a block."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._errors import InvalidArgument
from .._tracing import Trace, Type
from . import _nearby

Chunks = tuple[tuple[int, ...], ...]

_NAME = re.compile(r"\b_\d+\b")


def on_worker(function: Callable[..., Any], *args: Any) -> Any:
    """The machine that builds the graph need not have a daemon."""
    return dask.delayed(functools.partial(function, *args), pure=False)().compute()


@dataclass(frozen=True)
class BlockProgram:
    expr: str
    numbers: dict[str, Any]
    names: tuple[str, ...]

    def __call__(self, *blocks: Any) -> Any:
        inputs = dict(zip(self.names, blocks, strict=True))
        return _nearby.evaluate(self.expr, {**self.numbers, **inputs})


@dataclass(frozen=True)
class Blocks:
    """`program` takes a block of each of `arrays`, which broadcast together to `chunks`."""

    program: BlockProgram
    arrays: list[Any]
    chunks: Chunks


class Steps:
    """Gives names to values, and takes text in the daemon's language that uses those names."""

    def __init__(self) -> None:
        self._lines: dict[str, str] = {}
        self._numbers: dict[str, Any] = {}
        self._arrays: dict[str, Any] = {}

    def add_line(self, text: str) -> str:
        return self._add(self._lines, text)

    def add_number(self, value: float) -> str:
        return self._add(self._numbers, value)

    def add_array(self, array: Any) -> str:
        if np.isnan(array.shape).any():
            raise InvalidArgument("an array has unknown sizes; call its compute_chunk_sizes()")
        return self._add(self._arrays, array)

    def has_arrays(self, text: str) -> bool:
        return any(name in self._arrays for name in self._needs(text))

    def type_of(self, text: str) -> Type:
        """Of the whole, by the daemon's rules. Zeros stand in for arrays, and take no memory."""
        needs = self._needs(text)
        trace = Trace(functools.partial(on_worker, _nearby.prepare))
        trace.inputs = self._among(self._numbers, needs)
        for name, array in self._among(self._arrays, needs).items():
            trace.lines.append(f"{name} = np.zeros({array.shape}, {array.dtype.name!r})")
        trace.lines += [*self._assignments(needs), f"result = {text}"]
        return trace.type_of("result")

    def value_of(self, text: str) -> Any:
        """Of text that needs no array."""
        if text in self._numbers:
            return self._numbers[text]
        value = on_worker(self._program(text))
        return tuple(item.tolist() for item in value) if type(value) is tuple else value.tolist()

    def blocks(self, text: str, whole: tuple[str, ...] = ()) -> Blocks:
        """The program takes the arrays in `whole` last, and they are not split with the others."""
        program = self._program(text, whole)
        operands = []
        for name in program.names[: len(program.names) - len(whole)]:
            array = self._arrays[name]
            # A block with no elements has no minimum.
            chunks = tuple(tuple(filter(None, sizes)) or (0,) for sizes in array.chunks)
            operands += [array.rechunk(chunks), tuple(range(-array.ndim, 0))]
        by_axis, arrays = da.unify_chunks(*operands)
        return Blocks(program, arrays, tuple(by_axis[axis] for axis in sorted(by_axis)))

    def array(self, text: str) -> Any:
        """The Dask array that computes the text."""
        if text in self._arrays:
            return self._arrays[text]
        if not self.has_arrays(text):
            return self.single_block(text)
        dtype, shape = self.type_of(text)
        blocks = self.blocks(text)
        meta = np.empty((0,) * len(shape), dtype)
        return da.map_blocks(blocks.program, *blocks.arrays, chunks=blocks.chunks, meta=meta)

    def single_block(self, text: str) -> Any:
        """The same from one request, for text whose arrays are small."""
        dtype, shape = self.type_of(text)
        program = self._program(text)
        task = dask.delayed(program, pure=False)(*(self._arrays[name] for name in program.names))
        return da.from_delayed(task, shape, dtype)

    def _add(self, table: dict[str, Any], value: Any) -> str:
        name = f"_{len(self._lines) + len(self._numbers) + len(self._arrays)}"
        table[name] = value
        return name

    def _needs(self, text: str) -> set[str]:
        needs = set(_NAME.findall(text))
        for name in reversed(self._lines):
            if name in needs:
                needs.update(_NAME.findall(self._lines[name]))
        return needs

    def _assignments(self, needs: set[str]) -> list[str]:
        return [f"{name} = {text}" for name, text in self._among(self._lines, needs).items()]

    def _program(self, text: str, last: tuple[str, ...] = ()) -> BlockProgram:
        needs = self._needs(text)
        names = (*self._among(self._arrays, needs - set(last)), *last)
        expr = "\n".join([*self._assignments(needs), text])
        return BlockProgram(expr, self._among(self._numbers, needs), names)

    @staticmethod
    def _among(table: dict[str, Any], names: set[str]) -> dict[str, Any]:
        return {name: value for name, value in table.items() if name in names}
