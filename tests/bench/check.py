"""Compares every element of a workload's outputs with the same expression in float64.

Integers must be equal. A float may be off by the rounding to its dtype, plus ROUNDINGS times the
epsilon of the arithmetic (float32, or float64 for float64 inputs), relative to its own size plus
the output's typical size. An index may name another element only if that is a near tie.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from tests.bench.libraries import Library
from tests.bench.workloads import Workload
from tests.support.rpc import Array

# About 2 log2(n) for the longest axis: the accuracy that a sum promises.
ROUNDINGS = 64
# Keeps a pairwise reference's broadcast temporaries to 2 GiB each.
SLICE_ELEMENTS = 1 << 28


class MismatchError(Exception):
    """An output is not what the reference computed."""


@dataclass(frozen=True)
class _Choice:
    """What argmin and argmax give in the reference: the index, and what it was chosen from."""

    index: Any
    scores: Any
    axis: int


class Checker:
    def __init__(self, library: Library) -> None:
        """`library` computes the reference: NumPy, or PyTorch for speed."""
        self._xp = library.module
        self._astype = library.names["astype"]
        self._take_along = getattr(self._xp, "take_along_dim", np.take_along_axis)
        choices = {op: partial(_choose, library.names[op]) for op in ("argmin", "argmax")}
        names = {**library.names, **choices, "float32": self._xp.float64}
        self._library = replace(library, names=names)

    def check(self, workload: Workload, inputs: dict[str, Array], outputs: list[Array]) -> float:
        """Returns the largest error as a share of its tolerance, or raises `MismatchError`."""
        try:
            if not workload.is_pairwise:
                return self._check_part(workload, list(inputs.values()), outputs)
            rows, others = inputs.values()
            step = max(1, SLICE_ELEMENTS // others.size)
            parts = [slice(start, start + step) for start in range(0, len(rows), step)]
            return max(
                self._check_part(workload, [rows[part], others], [out[part] for out in outputs])
                for part in parts
            )
        finally:
            self._library.release_memory()

    def _check_part(self, workload: Workload, inputs: list[Array], outputs: list[Array]) -> float:
        result = self._library.translate(workload)(*map(self._widen, inputs))
        wanted = result if isinstance(result, tuple) else (result,)
        if len(outputs) != len(wanted):
            raise MismatchError(f"{len(outputs)} outputs, not {len(wanted)}")
        # All the float inputs of a workload have one dtype, which its float outputs keep.
        dtype = next((array.dtype for array in inputs if not _is_integer(array)), np.dtype(float))
        return max(self._compare(*pair, dtype) for pair in zip(outputs, wanted, strict=True))

    def _widen(self, array: Array) -> Any:
        if _is_integer(array):
            # PyTorch can do little with the uint64 that sums of bytes are.
            return self._library.upload(array if array.itemsize == 1 else array.astype(np.int64))
        return self._astype(self._library.upload(array), self._xp.float64)

    def _compare(self, output: Array, want: Any, dtype: np.dtype[Any]) -> float:
        values = want.index if isinstance(want, _Choice) else want
        if output.shape != tuple(values.shape):
            raise MismatchError(f"shape {output.shape}, not {tuple(values.shape)}")
        is_float = values.dtype == self._xp.float64
        if output.dtype != dtype if is_float else not _is_integer(output):
            raise MismatchError(f"dtype {output.dtype}, not {dtype if is_float else 'an integer'}")

        got = self._widen(output)
        if isinstance(want, _Choice):
            errors = self._choice_errors(got, want, dtype)
        elif is_float:
            errors = abs(got - want) / allowed_error(want, dtype)
        else:
            errors = self._xp.where(got == want, 0, math.inf)

        return worst_error(errors, got, values)

    def _choice_errors(self, got: Any, want: _Choice, dtype: np.dtype[Any]) -> Any:
        shape = list(want.scores.shape)
        if not 0 <= got.min() <= got.max() < shape[want.axis]:
            raise MismatchError(f"an index is outside an axis of length {shape[want.axis]}")
        shape[want.axis] = 1
        picked, best = (
            self._take_along(want.scores, index.reshape(shape), want.axis).reshape(got.shape)
            for index in (got, want.index)
        )
        # An exact tie is not a near one: it must go to the lowest index.
        broke_tie_wrongly = (picked == best) & (got != want.index)
        errors = abs(picked - best) / _tolerance(best, dtype)
        return self._xp.where(broke_tie_wrongly, math.inf, errors)


def worst_error(errors: Any, got: Any, values: Any, first_element: int = 0) -> float:
    """The largest of errors that are shares of their tolerance, or `MismatchError`."""
    worst = float(errors.max())
    if not worst <= 1:  # Also true of NaN.
        at = int(errors.argmax())
        raise MismatchError(
            f"element {first_element + at} is {got.reshape(-1)[at].item()}, not "
            f"{values.reshape(-1)[at].item()}: {worst:.3g} times the tolerance"
        )
    return worst


def allowed_error(want: Any, dtype: np.dtype[Any]) -> Any:
    return _rounding(want, dtype) + _tolerance(want, dtype)


def _choose(function: Any, scores: Any, axis: int | None = None) -> _Choice:
    if axis is None:
        scores, axis = scores.reshape(-1), 0
    return _Choice(function(scores, axis), scores, axis)


def _is_integer(array: Array) -> bool:
    return array.dtype.kind in "iu"


def _rounding(want: Any, dtype: np.dtype[Any]) -> Any:
    limits = ml_dtypes.finfo(dtype)
    return abs(want) * (float(limits.eps) / 2) + float(limits.smallest_subnormal)


def _tolerance(want: Any, dtype: np.dtype[Any]) -> Any:
    epsilon = float(np.finfo(np.float64 if dtype == np.float64 else np.float32).eps)
    # An element near zero is what is left of terms that are not, and has their error. That goes
    # with the typical element, or with its square root where many terms of about 1 add up to it.
    typical = float(abs(want).mean())
    return (abs(want) + min(typical, math.sqrt(typical))) * (ROUNDINGS * epsilon)
