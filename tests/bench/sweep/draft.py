"""A case while it is being drawn: its inputs so far, and the bytes that it must move."""

import math
from collections.abc import Iterable
from random import Random

from tests.bench.sweep.shapes import Shape, draw_shape
from tests.bench.workloads import Tensor
from tests.support.oracle import FLOATS

RANKS = (1, 2, 2, 2, 3, 3, 4)
MISALIGNED_SHARE = 0.25
# Memory is read in whole sectors, so a slice of shorter runs could never come near its floor.
SHORTEST_RUN_BYTES = 1024


class Draft:
    def __init__(self, random: Random, dtype: str, least_rank: int, elements: float) -> None:
        self.random = random
        self.dtype = dtype
        self.rank = random.choice([rank for rank in RANKS if rank >= least_rank])
        self.shape = draw_shape(random, self.rank, elements)
        self.inputs: dict[str, Tensor] = {}
        self.statements: list[str] = []
        self.read_bytes = 0
        self.reread_bytes = 0
        self.written_bytes = 0

    @property
    def summed_dtype(self) -> str:
        """As wide as a sum or a mean of the dtype."""
        return self.dtype if self.dtype in FLOATS else "int64"

    def axis(self) -> int:
        return self.random.randrange(self.rank)

    def axes(self, most: int | None = None) -> Shape:
        """At least one."""
        count = self.random.randint(1, most or self.rank)
        return tuple(sorted(self.random.sample(range(self.rank), count)))

    def collapsed(self, axes: Iterable[int]) -> Shape:
        """The shape with 1 along `axes`."""
        return tuple(1 if axis in axes else size for axis, size in enumerate(self.shape))

    def read(
        self, name: str, shape: Shape | None = None, dtype: str = "", misaligned: bool = False
    ) -> None:
        """Adds an operand that is read whole. Some are slices of a larger input."""
        operand = Tensor(dtype or self.dtype, shape or self.shape)
        self.read_bytes += operand.size_bytes
        self.inputs[name] = operand
        if self.random.random() < MISALIGNED_SHARE or misaligned:
            self._misalign(name, operand)

    def write(self, dtype: str = "", shape: Shape | None = None) -> None:
        self.written_bytes += Tensor(dtype or self.dtype, shape or self.shape).size_bytes

    def _misalign(self, name: str, operand: Tensor) -> None:
        before, after = self.random.choice((1, 1, 2, 3, 5)), self.random.choice((0, 0, 1, 2))
        axis, cut = self.axis(), f"{before}:{-after or ''}"
        shape = list(operand.shape)
        run_bytes = operand.size_bytes // math.prod(shape[:axis])
        # Beside a short axis, the margins would be most of the input.
        if run_bytes >= SHORTEST_RUN_BYTES and shape[axis] > before + after:
            shape[axis] += before + after
            view = f"{name}[{':, ' * axis}{cut}]"
        else:
            shape = [operand.size + before + after]
            view = f"reshape({name}[{cut}], {operand.shape})"
        self.inputs[name] = Tensor(operand.dtype, tuple(shape))
        self.statements.append(f"{name} = {view}")
