"""What the tests of the Python client share."""

import contextlib
import gc
import os
import signal
import time
from collections.abc import Callable, Iterator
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


def interrupt(work: Callable[[], object], after_s: float) -> None:
    """Repeats the work until Ctrl-C comes out of it."""
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    gc.disable()  # A finalizer would swallow the exception.
    try:
        signal.setitimer(signal.ITIMER_REAL, after_s)
        while signal.getitimer(signal.ITIMER_REAL)[0] > 0:
            work()
        time.sleep(1)  # The signal may be on its way to another thread.
        raise AssertionError("Ctrl-C was swallowed")
    except KeyboardInterrupt:
        pass
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
        gc.enable()
