"""Measures how well the daemon is shared among clients that are greedy, slow or broken.

It fails if a good client gets an error or a wrong answer, or if the daemon's memory or descriptors
grow. Times are reported, and not judged.
"""

import argparse
import json
import sys
from dataclasses import asdict

from tests.bench.command import add_daemon_options, daemon_of, daemon_with_ways, publish
from tests.bench.sharing.fairness import latencies, shares
from tests.bench.sharing.report import Report
from tests.bench.sharing.soak import Crowd, Soak
from tests.bench.sharing.stopping import stops
from tests.bench.sharing.work import Menu
from tests.support.accounts import add_accounts, entrance_of

PARTS = ("fairness", "stopping", "soak")
SOAK_ACCOUNTS = 4


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.sharing", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="(default: all)")
    add("--seconds", type=float, default=2, help="that a greedy client's long request takes (2)")
    add("--clients", type=int, default=64, help="in the soak (64)")
    add("--duration", type=float, default=300, help="of the soak, after a tenth to warm up (300)")
    add("--pause", type=float, default=0.01, help="mean seconds between a client's rounds (0.01)")
    add_daemon_options(parser)
    return parser.parse_args()


def run_timed_parts(options: argparse.Namespace, report: Report) -> None:
    daemon = daemon_of(options, with_tcp=True)
    tokens = add_accounts(daemon, 2)
    with daemon:
        first, second = (entrance_of(daemon, token) for token in tokens)
        menu = Menu(first, options.seconds)
        # Before the compiles that fairness may leave behind.
        if "stopping" in options.parts:
            report.stops += stops(daemon, first, menu)
        if "fairness" in options.parts:
            report.latencies += latencies(daemon, options.backend, first, menu)
            report.shares += shares(first, second, menu)


def run_soak(options: argparse.Namespace, report: Report) -> None:
    daemon, ways = daemon_with_ways(options)
    tokens = add_accounts(daemon, SOAK_ACCOUNTS)
    report.soak = Soak(options.clients, options.duration, options.pause, ways)
    try:
        with daemon:
            Crowd(daemon, tokens, report.soak).run()
    finally:
        report.faults += report.soak.faults


def main() -> int:
    options = parse_options()
    report = Report()
    try:
        if set(options.parts) - {"soak"}:
            run_timed_parts(options, report)
        if "soak" in options.parts:
            run_soak(options, report)
    except BaseException as error:
        report.faults.append(f"the run ended early: {error!r:.2000}")
        raise
    finally:  # An interrupted run keeps what it has measured.
        markdown = report.as_markdown()
        print(markdown)
        texts = {"sharing.md": markdown, "sharing.json": json.dumps(asdict(report))}
        publish(options.output, texts)
    return 1 if report.faults else 0


if __name__ == "__main__":
    sys.exit(main())
