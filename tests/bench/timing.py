"""The one method by which fusewire and its peers are timed."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

CALLS_PER_ROUND = 10
ROUNDS = 5
# Calls this slow get one short round, or they would add minutes to a run. Two calls decide.
SLOW_CALL_S = 0.01
SLOW_CALLS_PER_ROUND = 3
TRIAL_CALLS = 2

_START_S = time.monotonic()


@dataclass
class Measurement:
    """What is known of one workload in one system."""

    call_us: float | None = None
    first_call_ms: float | None = None
    failure: str | None = None

    def log(self, system: str, workload: str) -> None:
        timing = f"{self.call_us:.0f} us " if self.call_us else ""
        log(f"{system} {workload}: {timing}{self.failure or ''}")


def describe(error: Exception) -> str:
    """A library's error, as a failure of one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:160]


def log(line: str) -> None:
    """With the time since the start, to show where a run spends it."""
    print(f"{time.monotonic() - _START_S:5.1f} s  {line}", file=sys.stderr, flush=True)


def measure(run: Callable[[int], object], measurement: Measurement, rounds: int = ROUNDS) -> int:
    """Fills in the times and returns how many calls they took.

    `run(n)` queues n calls back to back and waits for all of them.
    """
    measurement.first_call_ms = _seconds(run, 1) * 1e3
    calls = CALLS_PER_ROUND
    if min(_seconds(run, 1) for _ in range(TRIAL_CALLS)) > SLOW_CALL_S:
        rounds, calls = 1, SLOW_CALLS_PER_ROUND
    rounds_s = [_seconds(run, calls) for _ in range(rounds)]
    measurement.call_us = statistics.median(rounds_s) / calls * 1e6
    return 1 + TRIAL_CALLS + rounds * calls


def _seconds(run: Callable[[int], object], calls: int) -> float:
    start = time.perf_counter()
    run(calls)
    return time.perf_counter() - start
