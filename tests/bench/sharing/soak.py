"""Good and bad clients of several accounts, in several processes, for a long time."""

import itertools
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from tests.bench.sharing.bad_clients import BAD_CLIENTS
from tests.bench.sharing.gauges import leftovers, read_gauges, rises
from tests.bench.sharing.good_clients import COUNT, COUNT_ELEMENTS, GOOD_CLIENTS
from tests.bench.sharing.visitor import Outcome, Visitor
from tests.support.accounts import entrance_of
from tests.support.daemon import Daemon
from tests.support.rpc import Client, Fields

KINDS = GOOD_CLIENTS | BAD_CLIENTS
ROTA = [*GOOD_CLIENTS, *BAD_CLIENTS, *GOOD_CLIENTS]
WARM_UP_SHARE = 0.1
MOST_PROCESSES = 8
SAMPLE_S = 1
SETTLING_S = 10


@dataclass
class Soak:
    clients: int
    duration_s: float
    pause_s: float
    ways: list[str]
    population: dict[str, int] = field(default_factory=dict)
    rounds: dict[str, int] = field(default_factory=dict)
    samples: list[Fields] = field(default_factory=list)
    before: Fields = field(default_factory=dict)  # At rest, after the warm-up.
    after: Fields = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)


def visit(visitor: Visitor) -> Outcome:
    """Connects again and again until it is time to leave. Its first fault ends it."""
    try:
        KINDS[visitor.kind](visitor)
        while time.monotonic() < visitor.leaves_at_s:
            KINDS[visitor.kind](visitor)
    except Exception as error:
        visitor.outcome.faults.append(f"{visitor.kind}, over {visitor.entrance.way}: {error!r}")
    return visitor.outcome


def visit_together(visitors: list[Visitor], seconds: float) -> list[Outcome]:
    for visitor in visitors:
        visitor.leaves_at_s = time.monotonic() + seconds
    with ThreadPoolExecutor(len(visitors)) as pool:
        return list(pool.map(visit, visitors))


class Crowd:
    def __init__(self, daemon: Daemon, tokens: list[str], soak: Soak) -> None:
        self._daemon = daemon
        self._tokens = tokens
        self._soak = soak
        self._seeds = itertools.count()
        self._outcome = Outcome()
        self._process_count = min(
            max(len(os.sched_getaffinity(0)), 2), MOST_PROCESSES, soak.clients
        )

    def run(self) -> None:
        """Fills in the soak."""
        soak = self._soak
        with ExitStack() as stack:
            spawning = multiprocessing.get_context("spawn")
            pool = stack.enter_context(ProcessPoolExecutor(self._process_count, spawning))
            entrances = [entrance_of(self._daemon, token) for token in self._tokens]
            watchers = [stack.enter_context(entrance.connect()) for entrance in entrances]
            for watcher in watchers:
                watcher.put(COUNT, np.zeros(COUNT_ELEMENTS, np.int64))
            start = read_gauges(self._daemon, watchers)

            self._phase(pool, watchers, soak.duration_s * WARM_UP_SHARE, [])
            # Only descriptors may have been opened on first use, as by the GPU's driver.
            soak.before = self._at_rest(watchers, start | {"descriptors": np.inf})
            self._phase(pool, watchers, soak.duration_s, soak.samples)
            soak.after = self._at_rest(watchers, soak.before)
            soak.faults += rises(soak.samples, soak.clients)
            self._check_counts(watchers)

    def _visitors(self) -> list[Visitor]:
        """Each kind takes the ways in turn, and all take the accounts in turn."""
        visitors, ways = [], self._soak.ways
        population = self._soak.population = {}
        for number, kind in zip(range(self._soak.clients), itertools.cycle(ROTA)):
            population[kind] = population.get(kind, 0) + 1
            turn = population[kind] + ROTA.index(kind)
            way = "unix" if kind == "sharing memory" else ways[turn % len(ways)]
            entrance = entrance_of(self._daemon, self._tokens[number % len(self._tokens)], way)
            visitors.append(Visitor(kind, entrance, next(self._seeds), self._soak.pause_s))
        return visitors

    def _phase(
        self,
        pool: ProcessPoolExecutor,
        watchers: list[Client],
        seconds: float,
        samples: list[Fields],
    ) -> None:
        visitors, step = self._visitors(), self._process_count
        groups = [pool.submit(visit_together, visitors[i::step], seconds) for i in range(step)]
        ends_s = time.monotonic() + seconds
        while wait(groups, min(SAMPLE_S, seconds / 4)).not_done and time.monotonic() < ends_s:
            samples.append(read_gauges(self._daemon, watchers))
        for group in groups:
            for outcome in group.result():
                self._outcome.add(outcome)
                self._soak.faults += outcome.faults
        self._soak.rounds = dict(self._outcome.rounds)

    def _at_rest(self, watchers: list[Client], expected: Fields) -> Fields:
        """The daemon takes a moment to notice that its clients have left."""
        gives_up_s = time.monotonic() + SETTLING_S
        while True:
            time.sleep(0.2)
            gauges = read_gauges(self._daemon, watchers)
            faults = list(leftovers(expected, gauges))
            if not faults or time.monotonic() > gives_up_s:
                self._soak.faults += faults
                return gauges

    def _check_counts(self, watchers: list[Client]) -> None:
        for token, watcher in zip(self._tokens, watchers, strict=True):
            count, expected = watcher.get(COUNT), self._outcome.increments[token]
            if not np.array_equal(count, np.full(COUNT_ELEMENTS, expected)):
                self._soak.faults.append(f"{expected} updates left a count of {np.unique(count)}")
            watcher.call("drop", name=COUNT)
