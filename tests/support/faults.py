"""The daemon of tests/faults, and the fuses that make it fail.

with FaultyDaemon("cpu") as daemon:
    daemon.fuses.set(Fuse.ALLOCATION, 3)
"""

import enum
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.daemon import BACKENDS, BUILD, Daemon, DaemonError, wait_until
from tests.support.rpc import Client

# The fake GPU compiles kernels, has memory of its own and must be polled, but runs on the host.
DEVICES = {"cpu": "cpu", "fake": "cuda:99", "cuda": "cuda:0"}


class Fuse(enum.IntEnum):
    """As in tests/faults/fuses.h."""

    ALLOCATION = 0
    ARENA = 1
    BACKEND_CALL = 2
    DEVICE = 3
    TRAP = 4


class Fuses:
    def __init__(self, path: Path) -> None:
        fields = [(name, np.intc) for name in ("chances_left", "has_blown", "stays_blown")]
        self._countdowns = np.memmap(path, np.dtype(fields), "w+", shape=len(Fuse))

    def set(self, fuse: Fuse, count: int, stays_blown: bool = False) -> None:
        """Has the `count`th chance from now fail, and perhaps every later one."""
        self._countdowns["stays_blown"][fuse] = stays_blown
        self._countdowns["has_blown"][fuse] = False
        self._countdowns["chances_left"][fuse] = count

    def clear(self, fuse: Fuse) -> bool:
        """Returns whether it has blown."""
        self._countdowns["chances_left"][fuse] = 0
        self._countdowns["stays_blown"][fuse] = False
        return bool(self._countdowns["has_blown"][fuse])


class FaultyDaemon(Daemon):
    def __init__(self, device: str, *options: str, **listeners: Any) -> None:
        super().__init__("cpu", f"--device={DEVICES[device]}", *options, **listeners)
        path = self.directory / "fuses"
        self.fuses = Fuses(path)
        self._command[self._command.index(str(BUILD / BACKENDS["cpu"][0]))] = str(
            BUILD / "tests/fusewired-faulty"
        )
        self._command[:0] = ["env", f"FUSEWIRE_FUSES={path}"]

    def wait_for_failure(self) -> None:
        """Waits for an exit that asks for a restart."""
        try:
            self.wait()
        except DaemonError as error:
            if not re.search("with status 1:", str(error)) or has_sanitizer_report(self.log()):
                raise
        else:
            raise DaemonError(f"the daemon exited as if all were well:\n{self.log()}")


def has_sanitizer_report(log: str) -> bool:
    """For an exit whose status cannot show one."""
    return "Sanitizer" in log or "runtime error" in log


@contextmanager
def nothing_left_behind(daemon: Daemon) -> Iterator[Client]:
    """Gives a connection to an idle daemon. At the end it drops the shared names, and then the
    daemon must hold no more than at first."""

    def is_idle() -> bool:
        stats = watcher.stats()
        used_bytes = stats["device_bytes_used"] + stats["shared_bytes_used"]
        return bool(stats["connections"] == 1 and used_bytes == 0)

    with daemon.connect() as watcher:
        wait_until(is_idle, "the daemon is idle")
        descriptors = daemon.descriptor_count()
        yield watcher
        for tensor in watcher.call("list")["tensors"]:
            watcher.call("drop", name=tensor["name"])
        wait_until(is_idle, "connections and memory are freed")
        wait_until(lambda: daemon.descriptor_count() <= descriptors, "descriptors are closed")
