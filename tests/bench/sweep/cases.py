"""Seeded random cases. Drawing them needs no daemon.

for case in draw_cases(100, seed=1):
    print(case.expr, case.inputs)
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from tests.bench.sweep.draft import Draft
from tests.bench.sweep.kinds import KINDS
from tests.bench.sweep.shapes import log_uniform
from tests.bench.workloads import Workload

MB = 10**6
SMALLEST_BYTES = MB
LARGEST_BYTES = 4000 * MB
# Powers of two and round sizes cannot meet every target, so a case may be this factor away.
NEAR = 1.5
ATTEMPTS = 50


@dataclass(frozen=True)
class Case(Workload):
    """Its group is its kind."""

    size_bytes: int  # What it must touch of the inputs, and the outputs.
    reread_bytes: int  # What it must read a second time.


def draw_cases(
    count: int,
    seed: int = 0,
    smallest_bytes: int = SMALLEST_BYTES,
    largest_bytes: int = LARGEST_BYTES,
    kinds: Sequence[str] = tuple(KINDS),
) -> list[Case]:
    """The kinds take turns. A case follows from its name, the seed and the range of sizes alone."""
    turns = (divmod(index, len(kinds)) for index in range(count))
    return [_draw(kinds[at], turn, seed, smallest_bytes, largest_bytes) for turn, at in turns]


def _draw(kind: str, number: int, seed: int, smallest_bytes: int, largest_bytes: int) -> Case:
    name = f"{kind}-{number}"
    random = Random(f"{seed} {name}")
    dtype = random.choice(KINDS[kind].dtypes)
    target = log_uniform(random, smallest_bytes, largest_bytes)
    low, high = max(smallest_bytes, target / NEAR), min(largest_bytes, target * NEAR)

    def build(variation: float, elements: float) -> Case:
        d = Draft(Random(variation), dtype, KINDS[kind].least_rank, elements)
        outputs = KINDS[kind].draw(d)
        expr = "; ".join([*d.statements, outputs])
        return Case(name, kind, expr, d.inputs, d.read_bytes + d.written_bytes, d.reread_bytes)

    misses = []
    for _ in range(ATTEMPTS):
        # A first build tells how many bytes this variation moves for each element.
        variation, elements = random.random(), target / 4
        case = build(variation, elements * target / build(variation, elements).size_bytes)
        if low <= case.size_bytes <= high:
            return case
        misses.append(case)
    return min(misses, key=lambda case: abs(math.log(case.size_bytes / target)))
