"""Times round trips and transfers through the daemon, beside other ways to share a GPU.

It fails if fusewire refuses a request or gives a wrong answer.
"""

import argparse
import json
from dataclasses import asdict

from tests.bench.command import add_daemon_options, daemon_of, publish
from tests.bench.serving.job import Column, Settings
from tests.bench.serving.peers import PEERS
from tests.bench.serving.report import Report
from tests.bench.serving.scenarios import Scenarios, on_two_processors
from tests.support.rpc import MIB


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.serving", description=__doc__)
    add = parser.add_argument
    add("--peers", nargs="+", choices=[*PEERS, "none"], default=list(PEERS), help="(default: all)")
    add("--seconds", type=float, default=1, help="for each run (1)")
    add("--scale", type=float, default=1, help="a fraction of the large sizes, such as 0.01")
    add_daemon_options(parser)
    return parser.parse_args()


def run_fusewire(options: argparse.Namespace, settings: Settings, report: Report) -> None:
    with daemon_of(options, with_tcp=True) as daemon:
        scenarios = Scenarios(daemon, settings)
        trips = scenarios.round_trips()
        ours = report.columns["fusewire"] = Column(
            p50_us=trips["alone"]["p50_us"],
            p99_us=trips["alone"]["p99_us"],
            crowd_per_s=trips["crowd"]["requests_per_second"],
            pipelined_per_s=trips["pipelined"]["requests_per_second"],
            gpu_memory_mib=settings.gpu_memory_mib(),
        )
        report.loads += [("4 KiB", trip) for trip in trips.values()]
        report.notes.append(
            f"Idle, it takes {scenarios.idle_processor_share():.2%} of a processor."
        )
        huge = scenarios.huge_tensor()
        report.notes.append(
            f"A tensor of {huge['bytes'] // MIB:,} MiB, sent and fetched in chunks, raises its "
            f"peak host memory by {huge['growth'] / MIB:.1f} MiB."
        )
        report.transfers += scenarios.transfers()
        ours.bulk_gb_s = report.transfers[0]["up"]
        report.loads += scenarios.other_loads()
        with daemon.connect() as client:
            compiled = client.stats()["kernels_compiled"]
        report.notes.append(f"It compiled {compiled} kernels in all.")
    with on_two_processors(), daemon_of(options, with_tcp=True) as daemon:
        trips = Scenarios(daemon, settings).round_trips()
        report.loads += [("4 KiB, all on two processors", trip) for trip in trips.values()]


def run_peers(names: list[str], settings: Settings, report: Report) -> None:
    for name, (heading, measure) in PEERS.items():
        if name not in names:
            continue
        try:
            report.columns[heading] = measure(settings)
        except (OSError, EOFError) as error:
            report.notes.append(f"{heading} did not run: {error!r}")


def main() -> None:
    options = parse_options()
    settings = Settings(options.backend, options.seconds, options.scale)
    report = Report(settings.bulk_bytes)
    try:
        run_fusewire(options, settings, report)
        run_peers(options.peers, settings, report)
    finally:  # An interrupted run keeps what it has measured.
        markdown = report.as_markdown()
        print(markdown)
        publish(
            options.output, {"serving.md": markdown, "serving.json": json.dumps(asdict(report))}
        )


if __name__ == "__main__":
    main()
