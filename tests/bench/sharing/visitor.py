"""One client of the soak."""

import random
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tests.support.accounts import Entrance
from tests.support.daemon import PATIENCE_S
from tests.support.rpc import Array, Client


class WrongAnswerError(Exception):
    pass


def require(actual: object, expected: object, what: str) -> None:
    if not np.array_equal(np.asarray(actual), np.asarray(expected)):
        raise WrongAnswerError(f"{what} is {actual!r:.200}, not {expected!r:.200}")


@dataclass
class Outcome:
    rounds: Counter[str] = field(default_factory=Counter)  # By kind of client.
    increments: Counter[str] = field(default_factory=Counter)  # Of an account's count, by token.
    faults: list[str] = field(default_factory=list)

    def add(self, other: "Outcome") -> None:
        self.rounds += other.rounds
        self.increments += other.increments
        self.faults += other.faults


class Visitor:
    def __init__(self, kind: str, entrance: Entrance, seed: int, pause_s: float) -> None:
        self.kind = kind
        self.entrance = entrance
        self.random = random.Random(seed)
        self.outcome = Outcome()
        self.leaves_at_s = 0.0
        self._numbers = np.random.default_rng(seed)
        self._pause_s = pause_s

    def connect(self) -> Client:
        return self.entrance.connect(PATIENCE_S)

    def integers(self, *shape: int) -> Array:
        """Small enough that float32 adds thousands of their squares exactly."""
        return self._numbers.integers(-30, 30, shape, np.int32)

    def linger(self, seconds: float) -> None:
        time.sleep(max(min(seconds, self.leaves_at_s - time.monotonic()), 0))

    def rounds(self, most: int) -> Iterator[None]:
        """At least one, and no more once it is time to leave."""
        for _ in range(self.random.randint(1, most)):
            yield
            self.outcome.rounds[self.kind] += 1
            self.linger(self.random.uniform(0, 2 * self._pause_s))
            if time.monotonic() >= self.leaves_at_s:
                return
