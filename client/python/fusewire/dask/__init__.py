"""Expressions over Dask arrays, each block of which goes to the daemon nearest its worker.

fusewire.dask.eval("mean(x * x, axis=0)", x=big).compute()
"""

from collections.abc import Mapping
from typing import Any

from ._translation import Translation

__all__ = ["eval"]


def eval(expr: str, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Any:  # noqa: A001
    """Returns a lazy Dask array, or a tuple of several. Inputs are arrays or numbers."""
    return Translation({**(inputs or {}), **named}).run(expr)
