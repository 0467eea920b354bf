"""Random inputs that the daemon makes itself, so that nothing is uploaded."""

from tests.bench.jobs.job import Job
from tests.bench.workloads import Tensor, Workload
from tests.support.oracle import FLOATS
from tests.support.rpc import Client, resident


def input_expressions(workload: Workload) -> dict[str, str]:
    if isinstance(workload, Job):
        return workload.input_expressions
    inputs = enumerate(workload.inputs.items())
    return {name: _random_values(tensor, seed) for seed, (name, tensor) in inputs}


def make_inputs(client: Client, workload: Workload) -> None:
    """Each is left resident under its name."""
    for name, expr in input_expressions(workload).items():
        client.eval(expr, into=[resident(name)])


def _random_values(tensor: Tensor, seed: int) -> str:
    """Sizes and seeds are arguments of a kernel, so few kernels make all the inputs of a run."""
    values = f"uniform({tensor.shape}, seed={seed}, dtype=float32)"
    if tensor.dtype == "bool":
        return f"{values} < 0.5"
    high = 1 if tensor.dtype in FLOATS else 100
    low = 0 if tensor.dtype.startswith("u") else -high
    return f"astype({values} * {high - low} + {low}, {tensor.dtype})"
