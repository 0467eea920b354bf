"""Times real jobs through the daemon and in CuPy and JAX, and checks fusewire's results.

The group `real` has nine jobs from public code, and `more` has further ones of the same kinds. The
method is that of tests.bench. The exit status is 1 if fusewire failed or gave a wrong result.
"""

import argparse
import sys
from collections.abc import Callable

from tests.bench.command import publish
from tests.bench.comparison import conclude, parse_comparison, record, reporting_daemon, run_peers
from tests.bench.jobs.check import JobChecker
from tests.bench.jobs.job import Job, load_jobs
from tests.bench.jobs.report import JobReport
from tests.bench.jobs.runner import JobRunner
from tests.bench.libraries import cupy_library, numpy_library
from tests.bench.report import Row
from tests.bench.shared_arrays import SharedArrays

GPU_PEERS = ["cupy", "jax"]
CPU_PEERS = ["numpy"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.jobs", description=__doc__)
    add = parser.add_argument
    add(
        "--peers",
        nargs="+",
        choices=[*GPU_PEERS, *CPU_PEERS, "none"],
        help="(default: NumPy without a GPU, else the others)",
    )
    add("--schedules", action="store_true", help="list each job's kernels")
    return parse_comparison(parser, "job", load_jobs, GPU_PEERS, CPU_PEERS)


def checkers(on_gpu: bool) -> Callable[[Job], JobChecker]:
    def checker_of(job: Job) -> JobChecker:
        return JobChecker(cupy_library(True) if on_gpu and job.runs_in("cupy") else numpy_library())

    return checker_of


def main() -> int:
    options = parse_options()
    rows = {job.name: Row(job) for job in options.workloads}
    report = JobReport(
        options.bandwidth, options.scale, options.peers, rows, with_schedules=options.schedules
    )
    inputs = SharedArrays()
    runner = JobRunner(
        inputs if options.peers or not options.no_check else None,
        None if options.no_check else checkers(options.on_gpu),
    )
    try:
        with reporting_daemon(options, report) as daemon:
            record(runner.time(daemon, options.workloads), report)
        run_peers(options, inputs, report)
    finally:  # An interrupted run keeps what it has measured.
        markdown = report.as_markdown()
        print(markdown)
        publish(options.output, {"jobs.md": markdown, "jobs.json": report.as_json()})
    return conclude(report)


if __name__ == "__main__":
    sys.exit(main())
