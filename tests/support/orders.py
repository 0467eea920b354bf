"""Sorting, quantiles and searching on Estimates. Positions that are in doubt are refused."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from tests.support.arrangements import moving
from tests.support.estimate import (
    FLOAT64,
    Estimate,
    certain,
    common_dtype,
    computed_in,
    distance,
    is_float,
    operand,
    tensor,
    ulp,
)
from tests.support.rpc import Array

WHOLE_METHODS = ["lower", "higher", "nearest", "inverted_cdf", "closest_observation"]
BLENDING_METHODS = [
    *("linear", "midpoint", "averaged_inverted_cdf", "interpolated_inverted_cdf"),
    *("hazen", "weibull", "median_unbiased", "normal_unbiased"),
]
# A blend rounds the neighbors' difference, the weight, their product and the sum.
BLEND_ULPS = 4


def _order(values: Array, axis: int, descending: bool) -> Array:
    if not descending:
        return np.argsort(values, axis, stable=True)
    backwards = np.argsort(np.flip(values, axis), axis, stable=True)
    return np.asarray(values.shape[axis] - 1 - np.flip(backwards, axis))


def _along(x: Any, axis: int | None) -> tuple[Estimate, int]:
    return (tensor(x).viewed(np.ravel), 0) if axis is None else (tensor(x), axis)


def _either_zero(values: Array) -> Any:
    """The slack that leaves the sign of a zero open."""
    return np.where(values == 0, ulp(values), 0) if is_float(values.dtype) else 0


def argsort(x: Any, axis: int | None = -1, descending: bool = False, **_: Any) -> Estimate:
    x, axis = _along(x, axis)
    order = _order(x.values, axis, descending)
    ordered = x.viewed(lambda array: np.moveaxis(np.take_along_axis(array, order, axis), axis, 0))
    doubt = 2 * ordered.slack.max(0, initial=0)
    gaps = distance(ordered.values[1:], ordered.values[:-1])
    if np.any((doubt > 0) & (gaps <= doubt)):
        raise ValueError("the order is in doubt")
    return tensor(order)


def sort(x: Any, axis: int | None = -1, descending: bool = False, stable: bool = False) -> Estimate:
    x, axis = _along(x, axis)
    values = np.take_along_axis(x.values, _order(x.values, axis, descending), axis)
    slack = x.slack.max(axis, keepdims=True, initial=0)
    return Estimate(x.dtype, values, slack + (0 if stable else _either_zero(values)))


def top_k(x: Any, k: int, axis: int | None = -1, largest: bool = True) -> tuple[Estimate, Estimate]:
    x, axis = _along(x, axis)
    if k > x.shape[axis]:
        raise ValueError("the axis is too short")
    positions = moving(np.take)(argsort(x, axis, largest), np.arange(k), axis)
    return moving(np.take_along_axis)(x, positions, axis), positions


def _statistic(x: Estimate, dtype: Any, blends: bool, find: Callable[..., Any], **axes: Any) -> Any:
    """No order statistic moves further than the element that moves most."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        exact = x.values.astype(FLOAT64) if blends else x.values
        values = np.asarray(find(exact, **axes)).astype(computed_in(dtype))
    slack = x.slack.max(initial=0, **axes) + _either_zero(values)
    if blends:
        reach = np.abs(exact).max(initial=0, where=np.isfinite(exact), **axes)
        slack = slack + BLEND_ULPS * ulp(np.asarray(reach).astype(values.dtype))
    return Estimate(dtype, values, slack)


def median_by(function: Callable[..., Any]) -> Callable[..., Estimate]:
    def median(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
        x = tensor(x)
        return _statistic(x, common_dtype(x, 0.0), True, function, axis=axis, keepdims=keepdims)

    return median


def quantile_by(function: Callable[..., Any]) -> Callable[..., Estimate]:
    def quantile(
        x: Any, q: Any, axis: Any = None, method: str = "linear", keepdims: bool = False
    ) -> Any:
        x, q, blends = tensor(x), operand(q), method not in WHOLE_METHODS
        shares = np.asarray(certain(q), FLOAT64)
        return _statistic(
            x,
            common_dtype(x, q, 0.0) if blends else x.dtype,
            blends,
            lambda values, **axes: function(values, shares, method=method, **axes),
            axis=axis,
            keepdims=keepdims,
        )

    return quantile


def searching(function: Callable[..., Any]) -> Callable[..., Estimate]:
    def search(*arguments: Any, **options: Any) -> Estimate:
        options = {name: certain(value) for name, value in options.items()}
        return tensor(function(*map(certain, arguments), **options))

    return search
