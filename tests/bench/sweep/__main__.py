"""Times random expressions, dtypes and shapes through the daemon, and lists the slowest.

A case's size is the bytes that it must read and write. The exit status is 1 if a case failed or
gave a wrong result; a slow one is only reported.
"""

import argparse
import re
import sys

from tests.bench.command import add_shared_options, daemon_of, publish
from tests.bench.sweep.cases import LARGEST_BYTES, SMALLEST_BYTES, draw_cases
from tests.bench.sweep.kinds import KINDS
from tests.bench.sweep.report import Report
from tests.bench.sweep.runner import compile_ahead, time_cases
from tests.bench.timing import log

UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9}


def size_bytes(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMG]?)B?", text.upper())
    if not match or (size := int(float(match[1]) * UNITS[match[2]])) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 4096, 256MB or 1.5GB")
    return size


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.sweep", description=__doc__)
    add = parser.add_argument
    add("--cases", type=int, default=300, metavar="N", help="how many to draw (300)")
    add("--seed", type=int, default=0, help="the same one draws the same cases (0)")
    add("--smallest", type=size_bytes, default=SMALLEST_BYTES, metavar="SIZE", help="(1MB)")
    add("--largest", type=size_bytes, default=LARGEST_BYTES, metavar="SIZE", help="(4GB)")
    add(
        "--kinds",
        nargs="+",
        choices=list(KINDS),
        default=list(KINDS),
        metavar="KIND",
        help=f"{', '.join(KINDS)} (default: all)",
    )
    add("--worst", type=int, default=15, metavar="N", help="the length of each list (15)")
    add("--check", action="store_true", help="compare results with NumPy; for sizes of a few MB")
    add_shared_options(parser)
    options = parser.parse_args()

    if options.cases < 1:
        parser.error(f"--cases must be at least 1, not {options.cases}")
    if options.worst < 0:
        parser.error(f"--worst must be at least 0, not {options.worst}")
    if options.smallest > options.largest:
        parser.error(f"--smallest, {options.smallest}, is above --largest, {options.largest}")
    options.kinds = list(dict.fromkeys(options.kinds))
    return options


def sweep(options: argparse.Namespace, report: Report) -> None:
    sizes = (options.smallest, options.largest)
    cases = draw_cases(options.cases, options.seed, *sizes, options.kinds)
    with daemon_of(options) as daemon:
        with daemon.connect() as client:
            report.device = client.call("hello")["device"]["name"]
        report.results = compile_ahead(daemon, cases)
        log("compiled")
        for result in time_cases(daemon, report.results, options.check):
            result.measurement.log("sweep", result.case.name)
        if report.failures():
            print(f"The daemon's log:\n{daemon.log()}", file=sys.stderr)


def main() -> int:
    options = parse_options()
    report = Report(options.bandwidth, options.seed, options.worst)
    try:
        sweep(options, report)
    finally:  # An interrupted run keeps what it has measured.
        markdown = report.as_markdown()
        print(markdown)
        publish(options.output, {"sweep.md": markdown, "sweep.json": report.as_json()})

    faults = [result.case.name for result in report.failures()]
    passed = f"{len(report.results) - len(faults)} of {len(report.results)}"
    done = "checked and right" if options.check else "timed"
    print(f"{passed} {done}; faults: {', '.join(faults) or 'none'}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
