"""Arrays to test with."""

import itertools
import zlib
from typing import Any

import ml_dtypes
import numpy as np

from tests.support.estimate import is_float
from tests.support.rpc import Array


def sample(dtype: str, *shape: int, seed: int = 0) -> Array:
    """Normal floats, fair bools or small integers, the same for the same arguments."""
    generator = np.random.default_rng(zlib.crc32(repr((dtype, shape, seed)).encode()))
    values: Any
    if is_float(np.dtype(dtype)):
        values = generator.standard_normal(shape)
    elif dtype == "bool":
        values = generator.integers(0, 2, shape)
    else:
        values = generator.integers(max(np.iinfo(dtype).min, -100), 100, shape)
    return np.asarray(values).astype(dtype)


def special_values(dtype: str) -> Array:
    """The values at which operations and conversions tend to go wrong."""
    if dtype == "bool":
        return np.array([False, True])
    if not is_float(np.dtype(dtype)):
        limits = np.iinfo(dtype)
        small = [0, 1, 2, 3, 7, 100, limits.bits - 1, limits.bits, limits.bits + 1]
        large = [limits.max // 2 + 1, limits.max - 1, limits.max, 257, 2**24 + 1, 2**53 + 1]
        candidates = {sign * n for n in small + large for sign in (1, -1)} | {limits.min}
        return np.array(sorted(n for n in candidates if limits.min <= n <= limits.max), dtype)

    info = ml_dtypes.finfo(dtype)
    magnitudes: list[Any] = [
        *(0, info.smallest_subnormal, info.smallest_normal, info.eps, info.max, np.inf),
        *(0.1, 0.5, 1, 1 + info.eps, 1.5, 2, 2.5, 3, np.pi, 20, 100, 128, 255.5, 32768, 65519),
        *(65520, 2**31, 2**32, 2**63, 2**64),
    ]
    fitting = sorted({float(m) for m in magnitudes if float(m) <= float(info.max)} | {np.inf})
    return np.array([*fitting, *(-m for m in fitting), np.nan]).astype(dtype)


def scattered_specials(dtype: str, *shape: int) -> Array:
    """Special values in a random order, so with many ties."""
    return np.random.default_rng(0).choice(special_values(dtype), shape)


def with_nans(x: Array, share: float) -> Array:
    return np.where(np.random.default_rng(0).random(x.shape) < share, x.dtype.type("nan"), x)


def every_pair(x_dtype: str, y_dtype: str) -> dict[str, Array]:
    """Inputs `x` and `y`, in which each special value meets each."""
    x, y = np.meshgrid(special_values(x_dtype), special_values(y_dtype))
    return {"x": x.ravel(), "y": y.ravel()}


def axis_masks(rank: int) -> list[tuple[int, ...]]:
    return [axes for n in range(rank + 1) for axes in itertools.combinations(range(rank), n)]
