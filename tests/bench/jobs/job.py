"""The jobs of jobs.jsonl.

An input's `values` are an expression in `u`, which is uniform in [0, 1), and `z`, which is standard
normal. Without them, an integer input is uniform `below` its bound and a float input is normal.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.bench.workloads import INPUT_MEAN, Tensor, Workload
from tests.support.rpc import Fields

# Longer than any window or count of neighbors that does not shrink.
SHORTEST_SHRUNK = 64


@dataclass(frozen=True)
class Job(Workload):
    input_expressions: dict[str, str]  # By which the daemon makes the inputs.
    check: str = "close"  # One of the methods in check.py.
    ranked_by: str | None = None  # The computed scores whose smallest the last output indexes.
    independent_axis: int | None = None  # Along which the reference can be computed in slices.
    not_in: Sequence[str] = ()  # Peers that cannot run it as typed.

    @property
    def is_pairwise(self) -> bool:
        return self.check == "centroids"

    def runs_in(self, peer: str) -> bool:
        return peer not in self.not_in

    def cut(self, pool_of: Callable[[str], Any]) -> dict[str, Any]:
        """Each input is a whole array, kept under its expression, which jobs may share."""
        return {name: pool_of(expr) for name, expr in self.input_expressions.items()}


def load_jobs(scale: float = 1) -> list[Job]:
    """Every job, with about `scale` times its elements."""
    lines = Path(__file__).with_name("jobs.jsonl").read_text().splitlines()
    return [_job(json.loads(_shrunk(line, scale))) for line in lines]


def _shrunk(line: str, scale: float) -> str:
    """Replaces the lengths that the job lists under `shrinks`, in expressions as in shapes."""
    fields = json.loads(line)
    lengths = fields["shrinks"]
    shapes = [tensor["shape"] for tensor in fields["inputs"].values()]
    axes = max((sum(length in lengths for length in shape) for shape in shapes), default=1)
    return re.sub(
        rf"\b({'|'.join(map(str, lengths))})\b",
        lambda match: str(max(SHORTEST_SHRUNK, round(int(match[0]) * scale ** (1 / axes)))),
        line,
    )


def _job(fields: Fields) -> Job:
    del fields["shrinks"]
    inputs = fields.pop("inputs")
    return Job(
        **fields,
        inputs={name: Tensor(t["dtype"], tuple(t["shape"])) for name, t in inputs.items()},
        input_expressions={
            name: _input_expression(tensor, position)
            for position, (name, tensor) in enumerate(inputs.items())
        },
    )


def _input_expression(tensor: Fields, position: int) -> str:
    default = f"{tensor['below']} * u" if "below" in tensor else f"z + {INPUT_MEAN}"
    shape = tuple(tensor["shape"])
    return (
        f"u = uniform({shape}, seed={2 * position}, dtype=float64); "
        f"z = normal({shape}, seed={2 * position + 1}, dtype=float64); "
        f"astype({tensor.get('values', default)}, {tensor['dtype']})"
    )
