"""What the tests of the Python client share."""

import contextlib
import os
import signal
from collections.abc import Iterator
from typing import Any

import numpy as np

from tests.support.daemon import Daemon

# Takes hours on a CPU, and no memory.
ENDLESS = "sum(sin(arange(10 ** 13)))"


def assert_same(actual: Any, expected: Any) -> None:
    np.testing.assert_array_equal(actual, expected, strict=True)


@contextlib.contextmanager
def frozen(daemon: Daemon) -> Iterator[None]:
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(daemon.pid, signal.SIGCONT)


@contextlib.contextmanager
def ctrl_c_after(seconds: float) -> Iterator[None]:
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
