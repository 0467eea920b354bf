"""Assertions and marks that the end-to-end suites share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytest

from tests.support.oracle import accepted, check
from tests.support.rpc import Array, Client, Fields, RpcError, bytes_of

on_every_backend = pytest.mark.backends("cpu", "shim", "cuda")
where_kernels_compile = pytest.mark.backends("shim", "cuda")
only_on_a_gpu = pytest.mark.backends("cuda")


@contextmanager
def refused(code: str, *mentions: str) -> Iterator[None]:
    """Expects an error with this code, whose message has each of `mentions`."""
    with pytest.raises(RpcError) as caught:
        yield
    error = caught.value
    assert error.code == code, error
    assert all(mention in error.message for mention in mentions), f"{mentions} not in {error}"


def assert_same_bits(actual: Array, expected: Array) -> None:
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert np.array_equal(bytes_of(actual), bytes_of(expected)), f"{actual} is not {expected}"


def assert_serves(client: Client) -> None:
    (total,) = client.eval("sum(x)", {"x": np.array([1, 2, 3], np.int32)})
    assert total == 6


def check_each(client: Client, exprs: Sequence[str], /, **inputs: Any) -> None:
    """What NumPy answers must match, and what NumPy refuses must be refused."""
    valid = [expr for expr in exprs if accepted(expr, inputs)]
    check(client, ", ".join(valid), **inputs)
    for expr in set(exprs) - set(valid):
        with refused("invalid_argument"):
            client.eval(expr, inputs)


def planned(client: Client, expr: str, dtype: str = "float32", /, **shapes: Any) -> Fields:
    """What `prepare` says for inputs of these shapes."""
    inputs = {name: {"dtype": dtype, "shape": shape} for name, shape in shapes.items()}
    return client.call("prepare", expr=expr, inputs=inputs)
