"""The names that the jobs use, in NumPy, CuPy and JAX.

`np` is the library itself. What it lacks or spells otherwise is written as its users would.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np


class Overlay:
    """A module with some of its names replaced."""

    def __init__(self, module: Any, **replaced: Any) -> None:
        self._module = module
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def numpy_job_names() -> dict[str, Any]:
    return _numpy_style_names(np, np.random.default_rng(0).standard_normal)


def timed_job_names() -> dict[str, Any]:
    """NumPy's fastest spellings. They may order ties otherwise, so they suit no check."""

    def top_k(x: Any, k: int) -> tuple[Any, Any]:
        best = np.argpartition(x, -k)[..., -k:]
        indices = np.take_along_axis(best, np.argsort(-np.take_along_axis(x, best, -1)), -1)
        return np.take_along_axis(x, indices, -1), indices

    return {"np": np, "top_k": top_k}


def cupy_job_names() -> dict[str, Any]:
    import cupy
    import cupy.lib.stride_tricks

    return _numpy_style_names(cupy, cupy.random.standard_normal)


def _numpy_style_names(xp: Any, standard_normal: Callable[..., Any]) -> dict[str, Any]:
    def by_segment(ufunc: Any, identity: float) -> Callable[..., Any]:
        def reduce(values: Any, ids: Any, count: int) -> Any:
            result = xp.full((count, *values.shape[1:]), identity, values.dtype)
            ufunc.at(result, ids, values)
            return result

        return reduce

    def argsort(x: Any, axis: int = -1) -> Any:
        return xp.argsort(x, axis, kind="stable")

    def top_k(x: Any, k: int) -> tuple[Any, Any]:
        indices = argsort(-x)[..., :k]
        return xp.take_along_axis(x, indices, -1), indices

    return {
        "np": Overlay(xp, argsort=argsort),
        "normal": lambda shape, seed, dtype: standard_normal(shape, dtype),
        "segment_max": by_segment(xp.maximum, -np.inf),
        "segment_sum": by_segment(xp.add, 0),
        "top_k": top_k,
    }


def jax_job_names() -> dict[str, Any]:
    import jax
    import jax.numpy as jnp

    def bincount(ids: Any, minlength: int, weights: Any = None) -> Any:
        if weights is not None and weights.dtype == bool:  # JAX would add them as bools.
            weights = weights.astype(jnp.float32)
        return jnp.bincount(ids, weights, length=minlength)

    def normal(shape: tuple[int, ...], seed: int, dtype: Any) -> Any:
        # The barrier keeps the compiler from taking the whole job for a constant.
        return jax.random.normal(jax.random.key(jax.lax.optimization_barrier(seed)), shape, dtype)

    def sliding_window_view(x: Any, window: int, axis: int) -> Any:
        count = x.shape[axis] - window + 1
        slices = [jax.lax.slice_in_dim(x, i, i + count, axis=axis) for i in range(window)]
        return jnp.stack(slices, axis=-1)

    def taking_a_list(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda x, q, axis=None: function(x, jnp.asarray(q), axis)

    return {
        "np": Overlay(
            jnp,
            bincount=bincount,
            lib=SimpleNamespace(
                stride_tricks=SimpleNamespace(sliding_window_view=sliding_window_view)
            ),
            percentile=taking_a_list(jnp.percentile),
            quantile=taking_a_list(jnp.quantile),
        ),
        "normal": normal,
        "segment_max": jax.ops.segment_max,
        "segment_sum": jax.ops.segment_sum,
        "top_k": jax.lax.top_k,
    }
