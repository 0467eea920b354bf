"""Quotients that share a denominator, and so its reciprocal."""

import numpy as np
import pytest

from tests.support.data import sample, special_values
from tests.support.expect import assert_same_bits, on_every_backend

pytestmark = on_every_backend


def any_floats(dtype, count):
    """Special values, random bits, and numbers of ordinary size with long runs of ones."""
    generator = np.random.default_rng(count)
    bits = np.frombuffer(generator.bytes(count * np.dtype(dtype).itemsize), dtype)
    near_two = (2 - generator.integers(1, 99, count) * np.finfo(dtype).eps).astype(dtype)
    return np.concatenate([special_values(dtype), bits, near_two, sample(dtype, count)])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("axis", "length"), [(1, 512), (1, 7), (0, 16)])
def test_a_shared_denominator_gives_correctly_rounded_quotients(
    client, backend, dtype, axis, length
):
    denominators = any_floats(dtype, 3000 if backend == "cuda" else 43)
    shape = (denominators.size, length) if axis else (length, denominators.size)
    grid = np.broadcast_to(np.expand_dims(denominators, axis), shape).copy()
    numerators = np.resize(any_floats(dtype, 1009), shape)
    (actual,) = client.eval(f"x / max(y, {axis}, keepdims=True)", {"x": numerators, "y": grid})
    with np.errstate(all="ignore"):
        expected = numerators / grid
    assert np.array_equal(np.isnan(actual), np.isnan(expected))
    assert_same_bits(*(np.where(np.isnan(q), np.nan, q) for q in (actual, expected)))
