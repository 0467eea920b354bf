"""The options and steps of a run that compares fusewire with its peers."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

from tests.bench.command import add_shared_options, daemon_of
from tests.bench.peers import time_peers
from tests.bench.report import FUSEWIRE, Report
from tests.bench.shared_arrays import SharedArrays
from tests.bench.through_daemon import DaemonMeasurement
from tests.bench.workloads import Workload
from tests.support.daemon import Daemon


def parse_comparison(
    parser: argparse.ArgumentParser,
    noun: str,
    load: Callable[[float], Sequence[Workload]],
    gpu_peers: list[str],
    cpu_peers: list[str],
) -> argparse.Namespace:
    """The parser has `--peers` already. `load` takes a scale, and gives what `noun` names."""
    add = parser.add_argument
    add(
        f"--{noun}s",
        dest="workloads",
        nargs="+",
        metavar="NAME",
        help=f"{noun}s or groups (default: all)",
    )
    add("--peer-limit", type=float, default=15, metavar="SECONDS", help=f"for one {noun} (15)")
    add("--scale", type=float, default=1, help="a fraction of the elements, such as 0.001")
    add("--no-check", action="store_true", help="do not compare results with the reference")
    add_shared_options(parser)
    options = parser.parse_args()

    if not 0 < options.scale <= 1:
        parser.error(f"--scale must be above 0 and at most 1, not {options.scale}")
    workloads = load(options.scale)
    known = {w.name for w in workloads} | {w.group for w in workloads}
    wanted = set(options.workloads or known)
    if unknown := wanted - known:
        parser.error(f"no {noun} or group {min(unknown)!r}; there are {', '.join(sorted(known))}")
    options.workloads = [w for w in workloads if wanted & {w.name, w.group}]
    options.on_gpu = options.backend == "cuda"
    peers = options.peers or (gpu_peers if options.on_gpu else cpu_peers)
    options.peers = [peer for peer in peers if peer != "none"]
    return options


@contextmanager
def reporting_daemon(options: argparse.Namespace, report: Report) -> Iterator[Daemon]:
    """Names itself and its device in the report, and shows its log if that has faults."""
    with daemon_of(options) as daemon:
        with daemon.connect() as client:
            hello = client.call("hello")
        report.device = hello["device"]["name"]
        report.versions[FUSEWIRE] = f"fusewire {hello['version']}"
        yield daemon
        if report.faults():
            print(f"The daemon's log:\n{daemon.log()}", file=sys.stderr)


def record(times: Iterable[tuple[Workload, DaemonMeasurement]], report: Report) -> None:
    for workload, measurement in times:
        measurement.log(FUSEWIRE, workload.name)
        report.rows[workload.name].fusewire = measurement


def run_peers(options: argparse.Namespace, inputs: SharedArrays, report: Report) -> None:
    times = time_peers(options.peers, options.workloads, inputs, options.on_gpu, options.peer_limit)
    with closing(times):
        for peer, workload, measurement in times:
            measurement.log(peer.name, workload.name)
            report.versions[peer.name] = peer.version
            report.rows[workload.name].peers[peer.name] = measurement


def conclude(report: Report) -> int:
    """Prints the last line, and returns the exit status."""
    faults, rows = report.faults(), report.rows.values()
    checked = sum(row.fusewire.error_over_tolerance is not None for row in rows)
    print(f"{checked} of {len(rows)} checked and right; faults: {', '.join(faults) or 'none'}")
    return 1 if faults else 0
