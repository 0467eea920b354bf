"""Makes each job's inputs on the device, and times and checks the job there."""

from collections.abc import Callable, Iterator
from functools import partial

from tests.bench.check import MismatchError
from tests.bench.device_inputs import make_inputs
from tests.bench.jobs.check import JobChecker
from tests.bench.jobs.job import Job
from tests.bench.shared_arrays import SharedArrays
from tests.bench.through_daemon import DaemonMeasurement, resident_request, run_each, time_resident
from tests.bench.timing import describe
from tests.support.daemon import Daemon
from tests.support.rpc import Client


class JobRunner:
    def __init__(
        self, copies: SharedArrays | None, checker_of: Callable[[Job], JobChecker] | None
    ) -> None:
        """Inputs are copied to the host only if given `copies`, which a check needs."""
        self._copies = copies
        self._checker_of = checker_of

    def time(self, daemon: Daemon, jobs: list[Job]) -> Iterator[tuple[Job, DaemonMeasurement]]:
        return run_each(daemon, jobs, lambda client: partial(self._run, client))

    def _run(self, client: Client, job: Job, measurement: DaemonMeasurement) -> None:
        for tensor in client.call("list")["tensors"]:  # The last job's, even if it failed.
            client.call("drop", name=tensor["name"])
        make_inputs(client, job)
        self._copy_inputs(client, job)
        time_resident(client, job, measurement)
        # Only now, or the first call would find its kernels compiled.
        plan = client.call("prepare", **resident_request(job))
        input_bytes = sum(tensor.size_bytes for tensor in job.inputs.values())
        measurement.bytes_beyond_inputs = plan["peak_bytes"] - input_bytes
        measurement.schedules = [kernel["schedule"] for kernel in plan["kernels"]]
        self._check(client, job, measurement)

    def _copy_inputs(self, client: Client, job: Job) -> None:
        for name, expr in job.input_expressions.items():
            if self._copies and expr not in self._copies.arrays:
                array = client.get(name)
                self._copies.add(expr, array.dtype.name, array.shape)[...] = array

    def _check(self, client: Client, job: Job, measurement: DaemonMeasurement) -> None:
        if not (self._checker_of and self._copies):
            return
        inputs = job.cut(self._copies.arrays.__getitem__)
        outputs = [client.get(name) for name in job.output_names]
        try:
            measurement.error_over_tolerance = self._checker_of(job).check(job, inputs, outputs)
        except MismatchError:
            raise
        except Exception as error:  # Each library has its own, and the other jobs must go on.
            measurement.failure = f"the reference failed: {describe(error)}"
