"""Arrays in unnamed files, so that a process that is handed them maps them and copies nothing."""

import math
import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.rpc import Array

SHARED_MEMORY = Path("/dev/shm")


class SharedArrays:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._files: dict[str, tuple[str, str, tuple[int, ...]]] = {}

    def add(self, key: str, dtype: str, shape: tuple[int, ...]) -> Array:
        """Returns the new array, to be filled."""
        size_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        descriptor = _unnamed_file(size_bytes)
        weakref.finalize(self, os.close, descriptor)
        os.ftruncate(descriptor, size_bytes)
        self._files[key] = (f"/proc/{os.getpid()}/fd/{descriptor}", dtype, shape)
        self.arrays[key] = _mapped(*self._files[key])
        return self.arrays[key]

    def __getstate__(self) -> Any:
        return {"files": self._files}

    def __setstate__(self, state: Any) -> None:
        self._files = state["files"]
        self.arrays = {key: _mapped(*file) for key, file in self._files.items()}


def _mapped(path: str, dtype: str, shape: tuple[int, ...]) -> Array:
    return np.asarray(np.memmap(path, dtype, "r+", shape=shape))


def _unnamed_file(size_bytes: int) -> int:
    """In memory where there is room, or it would be written to disk while calls are timed."""
    fits = SHARED_MEMORY.is_dir() and shutil.disk_usage(SHARED_MEMORY).free > 2 * size_bytes
    descriptor, path = tempfile.mkstemp(dir=SHARED_MEMORY if fits else None)
    Path(path).unlink()
    return descriptor
