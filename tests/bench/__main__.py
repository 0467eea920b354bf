"""Times the workloads through the daemon and in its peers, and checks fusewire's results.

Inputs are on the device and outputs stay there. Ten calls are queued back to back, and the figure
is wall time per call: the median of five rounds, or one short round of slow calls. The exit
status is 1 if fusewire failed or gave a wrong result.
"""

import argparse
import json
import sys

from tests.bench import chart
from tests.bench.check import Checker
from tests.bench.command import publish
from tests.bench.comparison import conclude, parse_comparison, record, reporting_daemon, run_peers
from tests.bench.disk_cache import time_from_disk
from tests.bench.libraries import PEERS, numpy_library, torch_library
from tests.bench.report import Report, Row
from tests.bench.through_daemon import time_workloads
from tests.bench.workloads import Pools, load_workloads
from tests.support.daemon import Daemon

GPU_PEERS = ["eager", "compile", "jax", "cupy", "keops"]
CPU_PEERS = ["numpy", "numexpr"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench", description=__doc__)
    parser.add_argument(
        "--peers",
        nargs="+",
        choices=[*PEERS, "none"],
        help="PyTorch as eager, compile or tuned (with coordinate descent), JAX, CuPy, KeOps, "
        "NumPy, numexpr (default: the last two without a GPU, else the rest but tuned)",
    )
    return parse_comparison(parser, "workload", load_workloads, GPU_PEERS, CPU_PEERS)


def run_fusewire(options: argparse.Namespace, pools: Pools, report: Report) -> None:
    checker = None
    if not options.no_check:
        checker = Checker(torch_library(on_gpu=True) if options.on_gpu else numpy_library())

    with reporting_daemon(options, report) as daemon:
        record(time_workloads(daemon, options.workloads, pools, checker), report)
        run_from_disk(daemon, report)


def run_from_disk(daemon: Daemon, report: Report) -> None:
    sound = [row.workload for row in report.rows.values() if not row.fusewire.failure]
    for workload, again in time_from_disk(daemon, sound):
        ours = report.rows[workload.name].fusewire
        ours.from_disk_ms, ours.failure = again.from_disk_ms, again.failure


def main() -> int:
    options = parse_options()
    rows = {workload.name: Row(workload) for workload in options.workloads}
    report = Report(options.bandwidth, options.scale, options.peers, rows)
    pools = Pools(options.workloads)
    try:
        run_fusewire(options, pools, report)
        run_peers(options, pools, report)
    finally:  # An interrupted run keeps what it has measured.
        markdown, document = report.as_markdown(), report.as_json()
        print(markdown)
        publish(options.output, {"bench.md": markdown, "bench.json": document})
        publish(options.output, {"bench.svg": chart.draw(json.loads(document))})
    return conclude(report)


if __name__ == "__main__":
    sys.exit(main())
