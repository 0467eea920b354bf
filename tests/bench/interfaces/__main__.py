"""Times what surrounds the kernels: clients and transports, the command's files, and planning."""

import argparse
import time

from tests.bench.command import add_daemon_options, daemon_with_ways, publish
from tests.bench.interfaces import clients, files, growth
from tests.support.accounts import entrance_of

PARTS = ("clients", "files", "growth")
TRANSFER_BYTES = 70_000_000
FILE_BYTES = 4_000_000_000


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.interfaces", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="(default: all)")
    add("--seconds", type=float, default=0.25, help="for each client, job and round (0.25)")
    add("--scale", type=float, default=1, help="a fraction of the sizes, such as 0.01")
    add_daemon_options(parser)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    daemon, ways = daemon_with_ways(options)
    start_s = time.monotonic()
    with daemon, daemon.connect() as client:
        ready_ms = (time.monotonic() - start_s) * 1e3
        entrances = [entrance_of(daemon, daemon.token, way) for way in ways]
        transfer_bytes, file_bytes = (int(options.scale * n) for n in (TRANSFER_BYTES, FILE_BYTES))
        parts = {
            "clients": lambda: clients.measure(entrances, transfer_bytes, options.seconds),
            "files": lambda: files.measure(entrances, file_bytes, daemon.directory),
            "growth": lambda: growth.measure(client, options.scale),
        }
        device = client.call("hello")["device"]["name"]
        sections = [f"On {device}. The daemon answered {ready_ms:.0f} ms after its start."]
        try:
            sections.extend(parts[name]() for name in options.parts)
        finally:  # An interrupted run keeps what it has measured.
            markdown = "\n\n".join(sections) + "\n"
            print(markdown)
            publish(options.output, {"interfaces.md": markdown})


if __name__ == "__main__":
    main()
