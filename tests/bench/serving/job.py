"""The job that every system serves: `sum(x * x)` of float32 data on the host, answered there."""

import subprocess
from dataclasses import dataclass

from tests.support.rpc import MIB

EXPRESSION = "sum(x * x)"
SMALL_ELEMENTS = 1024
CLIENTS = 12


@dataclass(frozen=True)
class Settings:
    backend: str
    seconds: float
    scale: float

    @property
    def on_gpu(self) -> bool:
        return self.backend == "cuda"

    @property
    def bulk_bytes(self) -> int:
        return self.scaled(256 * MIB)

    def scaled(self, size_bytes: int) -> int:
        return max(int(size_bytes * self.scale) // MIB, 2) * MIB

    def gpu_memory_mib(self) -> float | None:
        """Of all processes together."""
        if not self.on_gpu:
            return None
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--id=0"]
        return float(subprocess.check_output(query))


@dataclass
class Column:
    """One system's figures. It has none for what it cannot do."""

    p50_us: float | None = None
    p99_us: float | None = None
    crowd_per_s: float | None = None
    pipelined_per_s: float | None = None
    bulk_gb_s: float | None = None
    gpu_memory_mib: float | None = None
