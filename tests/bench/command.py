"""What the commands of the benchmarks have in common."""

import argparse
import shutil
from pathlib import Path

from tests.support.accounts import WAYS
from tests.support.daemon import BACKENDS, Daemon

H100_READ_GB_S = 3144


def add_daemon_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--backend", choices=list(BACKENDS), default="cuda", help="what runs the kernels (cuda)")
    add("--daemon", type=Path, metavar="PATH", help="another daemon than $FUSEWIRE_BUILD's")
    add("--output", type=Path, metavar="DIR", help="where to write the report's files")


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    """For those that time kernels."""
    add_daemon_options(parser)
    parser.add_argument(
        "--bandwidth",
        type=float,
        default=H100_READ_GB_S,
        metavar="GB/S",
        help="the device's read bandwidth, for the floor (%(default)s, an H100's)",
    )


def daemon_of(
    options: argparse.Namespace, with_tcp: bool = False, with_tls: bool = False
) -> Daemon:
    if options.daemon:
        _, device = BACKENDS[options.backend]
        BACKENDS[options.backend] = (str(options.daemon.resolve()), device)
    return Daemon(options.backend, with_tcp=with_tcp, with_tls=with_tls)


def daemon_with_ways(options: argparse.Namespace) -> tuple[Daemon, list[str]]:
    """It listens by every way that this machine allows."""
    has_tls = shutil.which("openssl") is not None  # It makes the certificate.
    ways = [way for way in WAYS if has_tls or way != "tls"]
    return daemon_of(options, with_tcp=True, with_tls=has_tls), ways


def publish(directory: Path | None, texts_by_name: dict[str, str]) -> None:
    if directory:
        directory.mkdir(parents=True, exist_ok=True)
        for name, text in texts_by_name.items():
            (directory / name).write_text(text)
