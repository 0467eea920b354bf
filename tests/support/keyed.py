"""Reductions by key on Estimates. A group's sum obeys the bound of a sum of its own terms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tests.support.estimate import (
    FLOAT64,
    HALVES,
    Estimate,
    astype,
    certain,
    is_float,
    promoted,
    tensor,
    ulp,
)
from tests.support.reductions import added
from tests.support.rpc import Array


def _by_key(fold: np.ufunc, start: Any, keys: Array, count: int, terms: Array) -> Array:
    if is_float(keys.dtype) or terms.shape[: keys.ndim] != keys.shape:
        raise TypeError("the keys do not fit")
    if keys.size and not 0 <= int(keys.min()) <= int(keys.max()) < count:
        raise IndexError("a key is out of range")
    result = np.full((count, *terms.shape[keys.ndim :]), start)
    fold.at(result, keys.astype(np.intp), terms.astype(result.dtype))
    return result


def segment_sum(values: Any, ids: Any, count: int) -> Estimate:
    values, keys = tensor(values), certain(tensor(ids))

    def add(terms: Array) -> Array:
        return _by_key(np.add, np.zeros(0, terms.dtype).sum(), keys, count, terms)

    return added(values, add, add(np.ones(values.shape, bool)))


def segment_extreme(fold: np.ufunc) -> Callable[..., Estimate]:
    def extreme(values: Any, ids: Any, count: int) -> Estimate:
        values, keys = tensor(values), certain(tensor(ids))
        dtype = values.values.dtype
        ends: Any = (-np.inf, np.inf) if is_float(dtype) else (False, True)
        if dtype.kind in "iu":
            ends = np.iinfo(dtype).min, np.iinfo(dtype).max
        best = _by_key(fold, dtype.type(ends[fold is np.minimum]), keys, count, values.values)
        slack = _by_key(np.maximum, 0.0, keys, count, values.slack)
        if is_float(dtype):  # NumPy takes either zero.
            slack += np.where(best == 0, ulp(best), 0)
        return Estimate(values.dtype, best, slack)

    return extreme


def bincount(x: Any, weights: Any = None, *, minlength: int) -> Estimate:
    (length,) = tensor(x).shape
    terms = np.ones(length, bool) if weights is None else astype(tensor(weights), FLOAT64)
    return segment_sum(terms, x, minlength)


def histogram(
    x: Estimate,
    bins: Any = 10,
    range: Any = None,  # noqa: A002
    weights: Any = None,
) -> tuple[Estimate, Estimate]:
    if x.dtype in HALVES:
        raise TypeError("NumPy would compute the edges in 16 bits")
    values = certain(x).astype(np.uint8 if x.dtype == bool else x.dtype)
    edges = np.histogram_bin_edges(values, certain(bins), range)
    count = len(edges) - 1
    is_inside = (edges[0] <= values) & (values <= edges[-1])
    keys = np.where(is_inside, np.searchsorted(edges[1:-1], values, "right"), count)
    sums = segment_sum(np.ones(x.shape, bool) if weights is None else weights, keys, count + 1)
    return sums[:count] if weights is None else promoted(sums[:count], weights.dtype), tensor(edges)
