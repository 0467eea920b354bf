"""The workloads of workloads.jsonl, and their random inputs."""

import ast
import json
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench import keops
from tests.bench.shared_arrays import SharedArrays
from tests.support.rpc import Array

TYPICAL_ELEMENTS = 1 << 28
SHORT_AXIS = 16
BLOCK_ELEMENTS = 1 << 20
# Away from zero, so that long sums do not cancel and a relative tolerance suits them.
INPUT_MEAN = 0.25


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def size_bytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    expr: str
    inputs: dict[str, Tensor]

    @property
    def is_pairwise(self) -> bool:
        """Bound by arithmetic, not memory. Each row of the first input gives one of the output."""
        return self.group == "pairwise"

    @property
    def output_names(self) -> list[str]:
        """What the outputs are called while they are resident."""
        match ast.parse(self.expr).body[-1]:
            case ast.Expr(ast.Tuple(outputs)):
                return [f"output{index}" for index in range(len(outputs))]
        return ["output0"]

    def runs_in(self, peer: str) -> bool:
        return peer != "keops" or self.name in keops.FORMULAS

    def spans(self) -> dict[str, slice]:
        """Where each input lies in the pool of its dtype: one after another."""
        spans = {}
        ends: dict[str, int] = {}
        for name, tensor in self.inputs.items():
            start = ends.get(tensor.dtype, 0)
            ends[tensor.dtype] = start + tensor.size
            spans[name] = slice(start, start + tensor.size)
        return spans

    def cut(self, pool_of: Callable[[str], Any]) -> dict[str, Any]:
        """The inputs, as views into the pool of each dtype."""
        spans = self.spans()
        return {
            name: pool_of(tensor.dtype)[spans[name]].reshape(tensor.shape)
            for name, tensor in self.inputs.items()
        }


def load_workloads(scale: float = 1) -> list[Workload]:
    """Every workload, with about `scale` times its elements."""
    workloads = []
    for line in Path(__file__).with_name("workloads.jsonl").read_text().splitlines():
        fields = json.loads(line)
        inputs = {
            name: Tensor(tensor["dtype"], tuple(_scaled(n, scale) for n in tensor["shape"]))
            for name, tensor in fields.pop("inputs").items()
        }
        workloads.append(Workload(**fields, inputs=inputs))
    return workloads


def _scaled(length: int, scale: float) -> int:
    """One power for all lengths keeps equal ones equal, and shrinks every rank alike."""
    power = 1 + math.log(scale, TYPICAL_ELEMENTS)
    return max(min(length, SHORT_AXIS), int(length**power))


class Pools(SharedArrays):
    """One flat random array for each dtype, the same on every run, that all inputs are cut from.

    Sharing them cuts what has to be generated and sent from 30 GB to 5.
    """

    def __init__(self, workloads: list[Workload]) -> None:
        super().__init__()
        sizes: dict[str, int] = {}
        for workload in workloads:
            for name, span in workload.spans().items():
                dtype = workload.inputs[name].dtype
                sizes[dtype] = max(sizes.get(dtype, 0), span.stop)
        for dtype, size in sizes.items():
            _fill_randomly(self.add(dtype, dtype, (size,)))

    def inputs(self, workload: Workload) -> dict[str, Array]:
        return workload.cut(self.arrays.__getitem__)


def _fill_randomly(array: Array) -> None:
    dtype = array.dtype

    def fill(start: int) -> None:
        block = array[start : start + BLOCK_ELEMENTS]
        generator = np.random.default_rng(start)
        if np.issubdtype(dtype, np.integer):
            block[:] = np.frombuffer(generator.bytes(block.nbytes), dtype)
        elif dtype == "float64":
            block[:] = generator.normal(INPUT_MEAN, size=block.size)
        else:
            block[:] = generator.standard_normal(block.size, np.float32) + INPUT_MEAN

    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, range(0, array.size, BLOCK_ELEMENTS)))
