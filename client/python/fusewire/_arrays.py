"""Between the caller's arrays and the wire's tensors, which are little-endian and in C order."""

import ctypes
import functools
import mmap
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgument, Unimplemented

Array = NDArray[Any]

_MADV_POPULATE_WRITE = 23
_POPULATED_BYTES = 8 << 20  # From here on, a thread is worth its start.


@functools.cache
def dtype_named(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise Unimplemented("bfloat16 needs ml_dtypes: pip install 'fusewire[bfloat16]'") from None
    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


def _populate(array: Array) -> None:
    """Changes no byte. It goes by ctypes, which lets go of the GIL."""
    first = array.ctypes.data - array.ctypes.data % mmap.PAGESIZE
    size = ctypes.c_size_t(array.nbytes)
    ctypes.CDLL(None).madvise(ctypes.c_void_p(first), size, _MADV_POPULATE_WRITE)


def about_to_fill(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """Clearing new pages takes half as long as receiving them, so another thread goes ahead."""
    array = np.empty(shape, dtype)
    if array.nbytes >= _POPULATED_BYTES and sys.platform == "linux":
        with suppress(RuntimeError):  # No thread can be started.
            threading.Thread(target=_populate, args=[array], daemon=True).start()
    return array


def view_as_array(value: Any) -> Array:
    """Shares the value's memory, if it has any."""
    if isinstance(value, np.ndarray | np.generic):
        if hasattr(value, "mask"):
            raise InvalidArgument("a masked array would lose its mask; pass x.filled(value)")
        return np.asarray(value)
    try:
        if hasattr(value, "__dlpack__"):
            return np.from_dlpack(value)
        try:
            return np.asarray(memoryview(value))
        except TypeError:
            return np.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        kind = type(value).__name__
        raise InvalidArgument(f"cannot read a {kind} as an array on the CPU: {error}") from error


def wire_array(value: Any) -> Array:
    """Copies only what is not laid out as the wire wants it."""
    array = view_as_array(value)
    if array.dtype.hasobject:
        raise InvalidArgument(f"expected numbers, but this {type(value).__name__} is not of them")
    return np.asarray(array, None if array.dtype.isnative else array.dtype.newbyteorder(), "C")


def bytes_of(array: Array) -> memoryview:
    """Of an array in C order. `array.data` refuses bfloat16."""
    return array.reshape(-1).view(np.uint8).data
