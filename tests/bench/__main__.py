"""Times the workloads through the daemon and in its peers, and checks fusewire's results.

Inputs are on the device and outputs stay there. Ten calls are queued back to back, and the figure
is wall time per call: the median of five rounds, or one short round of slow calls. The exit
status is 1 if fusewire failed or gave a wrong result.
"""

import argparse
import json
import sys
from contextlib import closing

from tests.bench import chart
from tests.bench.check import Checker
from tests.bench.command import add_shared_options, daemon_of, publish
from tests.bench.disk_cache import time_from_disk
from tests.bench.libraries import PEERS, numpy_library, torch_library
from tests.bench.peers import time_peers
from tests.bench.report import FUSEWIRE, Report, Row
from tests.bench.through_daemon import time_workloads
from tests.bench.workloads import Pools, load_workloads
from tests.support.daemon import Daemon

DEFAULT_PEERS = ["eager", "compile", "jax", "cupy", "keops"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench", description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="+", metavar="NAME", help="workloads or groups (default: all)")
    add(
        "--peers",
        nargs="+",
        choices=[*PEERS, "none"],
        default=DEFAULT_PEERS,
        help="PyTorch as eager, compile or tuned (with coordinate descent), JAX, CuPy, KeOps "
        "(default: all but tuned, which adds minutes)",
    )
    add("--peer-limit", type=float, default=15, metavar="SECONDS", help="for one workload (15)")
    add("--scale", type=float, default=1, help="a fraction of the elements, such as 0.001")
    add("--no-check", action="store_true", help="do not compare results with the reference")
    add_shared_options(parser)
    options = parser.parse_args()

    if not 0 < options.scale <= 1:
        parser.error(f"--scale must be above 0 and at most 1, not {options.scale}")
    workloads = load_workloads(options.scale)
    known = {w.name for w in workloads} | {w.group for w in workloads}
    wanted = set(options.workloads or known)
    if unknown := wanted - known:
        parser.error(f"no workload or group {min(unknown)!r}; there are {', '.join(sorted(known))}")
    options.workloads = [w for w in workloads if wanted & {w.name, w.group}]
    options.peers = [peer for peer in options.peers if peer != "none"]
    options.on_gpu = options.backend == "cuda"
    return options


def run_fusewire(options: argparse.Namespace, pools: Pools, report: Report) -> None:
    checker = None
    if not options.no_check:
        checker = Checker(torch_library(on_gpu=True) if options.on_gpu else numpy_library())

    with daemon_of(options) as daemon:
        with daemon.connect() as client:
            hello = client.call("hello")
        report.device = hello["device"]["name"]
        report.versions[FUSEWIRE] = f"fusewire {hello['version']}"
        for workload, measurement in time_workloads(daemon, options.workloads, pools, checker):
            measurement.log(FUSEWIRE, workload.name)
            report.rows[workload.name].fusewire = measurement
        run_from_disk(daemon, report)
        if report.faults():
            print(f"The daemon's log:\n{daemon.log()}", file=sys.stderr)


def run_from_disk(daemon: Daemon, report: Report) -> None:
    sound = [row.workload for row in report.rows.values() if not row.fusewire.failure]
    for workload, again in time_from_disk(daemon, sound):
        ours = report.rows[workload.name].fusewire
        ours.from_disk_ms, ours.failure = again.from_disk_ms, again.failure


def run_peers(options: argparse.Namespace, pools: Pools, report: Report) -> None:
    times = time_peers(options.peers, options.workloads, pools, options.on_gpu, options.peer_limit)
    with closing(times):
        for peer, workload, measurement in times:
            measurement.log(peer.name, workload.name)
            report.versions[peer.name] = peer.version
            report.rows[workload.name].peers[peer.name] = measurement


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

    faults = report.faults()
    checked = sum(row.fusewire.error_over_tolerance is not None for row in rows.values())
    print(f"{checked} of {len(rows)} checked and right; faults: {', '.join(faults) or 'none'}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
