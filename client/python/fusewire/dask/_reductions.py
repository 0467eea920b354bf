"""Reductions over blocks. A daemon reduces each block to records, and Dask merges those."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from .._arrays import Array
from ._steps import BlockProgram, Chunks, Steps

Axes = tuple[int, ...]
Merge = Callable[[Array, Axes], dict[str, Array]]


def _merge_sums(parts: Array, axes: Axes) -> dict[str, Array]:
    return {"value": parts["value"].sum(axes, keepdims=True)}


def _merge_spreads(parts: Array, axes: Axes) -> dict[str, Array]:
    """About the common mean, so that a variance stays accurate far from zero."""
    count = parts["count"].sum(axes, keepdims=True)
    shares = parts["count"] / count
    mean = (shares * parts["mean"]).sum(axes, keepdims=True)
    variance = (shares * (parts["value"] + (parts["mean"] - mean) ** 2)).sum(axes, keepdims=True)
    return {"value": variance, "mean": mean, "count": count}


def _merge_extremes(pick: Callable[..., Array], parts: Array, axes: Axes) -> dict[str, Array]:
    values = parts["value"]
    merged = {"value": pick(values, axes, keepdims=True)}
    if "index" in (parts.dtype.names or ()):
        is_best = (values == merged["value"]) | (values != values)
        indexes = np.where(is_best, parts["index"], np.iinfo(np.int64).max)
        merged["index"] = indexes.min(axes, keepdims=True)
    return merged


@dataclass(frozen=True)
class _Kind:
    fields: dict[str, str]  # Each field of a record, and how the daemon computes it.
    merge: Merge


_SPREAD = _Kind(
    {"value": "np.var({x}, {over}, dtype={wide})", "mean": "np.mean({x}, {over}, dtype={wide})"},
    _merge_spreads,
)
_SUM = _Kind({"value": "np.sum({x}, {over}, dtype={wide})"}, _merge_sums)
KINDS = {"sum": _SUM, "mean": _SUM, "var": _SPREAD, "std": _SPREAD}
for _name, _pick in (("min", np.min), ("max", np.max)):
    _value = {"value": f"np.astype(np.{_name}({{x}}, {{over}}), {{wide}})"}
    KINDS[_name] = _Kind(_value, partial(_merge_extremes, _pick))
    KINDS[f"arg{_name}"] = _Kind(
        {**_value, "index": f"np.arg{_name}({{x}}, {{over}})"}, KINDS[_name].merge
    )


def reduce(
    steps: Steps,
    name: str,
    dtype: np.dtype[Any],
    x: str,
    axis: Any = None,
    keepdims: bool = False,
    correction: float = 0,
) -> Any:
    """The daemon has judged the call on the whole of x, and given the result's dtype."""
    x_dtype, shape = steps.type_of(x)
    chosen = range(len(shape)) if axis is None or not shape else np.ravel(axis).tolist()
    axes = tuple(sorted(one % len(shape) for one in chosen))
    wide = _widened(x_dtype if name.startswith("arg") else dtype)
    kind = KINDS[name]
    words = {"x": x, "over": f"axis={axes}, keepdims=True", "wide": f"np.{wide.name}"}
    blocks = steps.blocks("".join(f"{text.format(**words)}, " for text in kind.fields.values()))

    fields = [(field, np.int64 if field == "index" else wide) for field in kind.fields]
    record = np.dtype([*fields, ("count", np.int64)] if kind is _SPREAD else fields)
    parts = da.map_blocks(
        _Part(blocks.program, blocks.chunks, axes, record),
        *blocks.arrays,
        chunks=_reduced(blocks.chunks, axes),
        meta=np.empty((0,) * len(shape), record),
    )
    merged = _merge_all(parts, kind.merge, axes)
    count = math.prod(shape[axis] for axis in axes)
    finish = partial(_finish, name, count, correction, dtype)
    result = merged.map_blocks(finish, meta=np.empty((0,) * len(shape), dtype))
    return result if keepdims else result.squeeze(axes)


def histogram(
    steps: Steps, dtype: np.dtype[Any], x: str, bins: str, bounds: str, weights: str
) -> tuple[Any, Any]:
    """All blocks count between the same edges, which a first pass finds if need be."""
    x_dtype, shape = steps.type_of(x)
    sample = f"np.zeros(0, {x_dtype.name!r})"
    if bounds == "None" and math.prod(shape) > 0 and not steps.type_of(bins)[1]:
        low, high = (steps.add_array(reduce(steps, end, x_dtype, x)) for end in ("min", "max"))
        sample = f"np.stack([{low}, {high}])"
    edges = steps.single_block(f"np.histogram_bin_edges({sample}, {bins}, {bounds})")

    name = steps.add_array(edges)
    wide = _widened(dtype)
    if weights != "None":
        weights = f"np.astype({weights}, np.{wide.name})"
    counting = f"np.histogram({x}, {name}, weights={weights})[0][{'None, ' * len(shape)}...]"
    blocks = steps.blocks(counting, whole=(name,))
    axes = tuple(range(len(shape)))
    operands = [one for array in blocks.arrays for one in (array, axes[len(axes) - array.ndim :])]
    parts = da.blockwise(
        blocks.program,
        (*axes, len(axes)),
        *operands,
        *(edges, (len(axes),)),
        adjust_chunks={**dict.fromkeys(axes, 1), len(axes): len(edges) - 1},
        meta=np.empty((0,) * (len(axes) + 1), wide),
    )
    return parts.sum(axes).astype(dtype), edges


def _widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Floats are rounded once, at the end."""
    return dtype if dtype.kind in "biu" else np.dtype(np.float64)


def _reduced(chunks: Chunks, axes: Axes) -> Chunks:
    return tuple((1,) * len(sizes) if axis in axes else sizes for axis, sizes in enumerate(chunks))


def _records(fields: dict[str, Any], dtype: np.dtype[Any]) -> Array:
    records = np.empty(np.shape(fields["value"]), dtype)
    for name in dtype.names or ():
        records[name] = fields[name]
    return records


@dataclass(frozen=True)
class _Part:
    """Reduces one block."""

    program: BlockProgram
    chunks: Chunks
    axes: Axes
    record: np.dtype[Any]

    def __call__(self, *blocks: Array, block_id: tuple[int, ...] = ()) -> Array:
        outputs = self.program(*blocks)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        fields = dict(zip(self.record.names or (), outputs, strict=False))
        sizes = [self.chunks[axis][block_id[axis]] for axis in self.axes]
        fields["count"] = math.prod(sizes)
        if "index" in fields and self.axes:
            starts = [sum(self.chunks[axis][: block_id[axis]]) for axis in self.axes]
            places = np.unravel_index(fields["index"].ravel(), sizes)
            fields["index"] = np.ravel_multi_index(
                [place + start for place, start in zip(places, starts, strict=True)],
                [sum(self.chunks[axis]) for axis in self.axes],
            ).reshape(fields["index"].shape)
        return _records(fields, self.record)


def _merge_all(parts: Any, merge: Merge, axes: Axes) -> Any:
    if not axes:
        return parts
    step = partial(_merge, merge)
    return da.reduction(
        parts, step, step, axes, True, parts.dtype, name="merge", meta=np.empty(0, parts.dtype)
    )


def _merge(merge: Merge, parts: Array, axis: Axes, keepdims: bool) -> Array:
    with np.errstate(all="ignore"):
        return _records(merge(parts, axis), parts.dtype)


def _finish(name: str, count: int, correction: float, dtype: np.dtype[Any], merged: Array) -> Array:
    values = merged["index" if name.startswith("arg") else "value"]
    with np.errstate(all="ignore"):
        if name == "mean":
            values = values / count
        elif name in ("var", "std"):
            values = values * count / max(count - correction, 0)
        return np.asarray(np.sqrt(values) if name == "std" else values).astype(dtype)
