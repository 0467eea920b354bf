"""Work that takes a chosen time on any device, and clients that keep asking for it."""

import itertools
import math
import random
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from tests.bench.serving.scenarios import FUNCTIONS
from tests.support.accounts import Entrance
from tests.support.daemon import wait_until
from tests.support.rpc import Client, Fields, resident

PIPELINE_DEPTH = 256
LONGEST_CHAIN = 30_000  # Within the limit on nodes.
MOST_POINTS = 1 << 22
MOST_GROWTH = 64  # In one step of a calibration, since a short time is mostly overhead.

# Every request holds it, so an account's memory is free only once the device has let go of all.
BALLAST = "ballast"

_chain_seeds = itertools.count()


def pairwise(pairs: int) -> str:
    return (
        f"x = {BALLAST}[:{math.isqrt(pairs)}];"
        "sum(exp(-sum((x[:, None] - x[None]) ** 2, axis=2)), axis=1)"
    )


def reduction(count: int) -> str:
    return f"sum(sin(uniform(({count},), seed=1, dtype=float32)))"


def new_chain(length: int) -> str:
    """One that no cache has seen."""
    seed = next(_chain_seeds)
    steps = random.Random(seed).choices(FUNCTIONS, k=length)
    lines = [f"x = arange({1024 + seed}, dtype=float32)", *(f"x = {step}(x)" for step in steps)]
    return "\n".join([*lines, "sum(x)"])


@dataclass(frozen=True)
class Work:
    write: Callable[[int], str]
    size: int
    depth: int = 1  # How many of its requests a connection has in flight.
    method: str = "eval"
    points: int = 256  # In the ballast.

    def connect(self, entrance: Entrance) -> Client:
        client = entrance.connect()
        client.eval(f"uniform(({self.points}, 3), seed=1, dtype=float32)", into=[resident(BALLAST)])
        return client

    def send(self, client: Client, **options: int) -> int:
        """The client comes from `connect`."""
        arguments: Fields = {"inputs": {BALLAST: resident(BALLAST)}, "into": [resident("result")]}
        return client.send(self.method, expr=self.write(self.size), **arguments, **options)

    def compile(self, client: Client) -> None:
        """Ahead of time, unless compiling is the work."""
        if self.method == "eval":
            client.receive(replace(self, method="prepare").send(client))

    def time_s(self, client: Client) -> float:
        """Of one request."""
        self.compile(client)
        start_s = time.monotonic()
        client.receive(self.send(client))
        return time.monotonic() - start_s


def wait_until_free(watcher: Client) -> None:
    wait_until(lambda: watcher.stats()["device_bytes_used"] == 0, "the device is free")


class Menu:
    """Finds each size when it is first needed."""

    def __init__(self, entrance: Entrance, long_s: float) -> None:
        self._entrance = entrance
        self.long_s = long_s

    @cached_property
    def long_pairwise(self) -> Work:
        first = Work(pairwise, 1 << 16, points=MOST_POINTS)
        return self._grown(first, self.long_s, 1 / 8, MOST_POINTS**2)

    @cached_property
    def long_reduction(self) -> Work:
        return self._grown(Work(reduction, 1 << 16), self.long_s, 1 / 8)

    @cached_property
    def pipeline(self) -> Work:
        """Takes as long in all as one long request."""
        work = Work(reduction, self.long_reduction.size // PIPELINE_DEPTH, PIPELINE_DEPTH)
        with work.connect(self._entrance) as client:
            work.compile(client)
        return work

    @cached_property
    def long_compile(self) -> Work:
        """Much of a compile's time is fixed, so a short one says little of a long one."""
        first = Work(new_chain, 64, method="prepare")
        return self._grown(first, self.long_s / 2, 1 / 2, LONGEST_CHAIN)

    @cached_property
    def short_compiles(self) -> Work:
        return replace(self.long_compile, size=math.ceil(self.long_compile.size / 16), depth=8)

    def _grown(self, work: Work, target_s: float, enough: float, most: int = 1 << 50) -> Work:
        """Times larger and larger work until it takes the share `enough` of the target, and
        extrapolates from there."""

        def scaled(factor: float) -> Work:
            return replace(work, size=min(math.ceil(work.size * factor), most))

        with work.connect(self._entrance) as client:
            while (taken_s := work.time_s(client)) < target_s * enough and work.size < most:
                work = scaled(min(1.5 * target_s * enough / taken_s, MOST_GROWTH))
            # The faster of two, since the first may also have loaded its kernel or a compiler.
            work = scaled(target_s / min(taken_s, work.time_s(client)))
            work.compile(client)
        return work


@dataclass
class Progress:
    answered_at_s: list[float] = field(default_factory=list)

    def count_between(self, start_s: float, end_s: float) -> int:
        return sum(start_s <= moment <= end_s for moment in self.answered_at_s)


@contextmanager
def greedy(entrance: Entrance, work: Work, connections: int = 1) -> Iterator[Progress]:
    """Each connection keeps the work's depth of requests in flight, and in the end hangs up."""
    progress = Progress()
    done = threading.Event()

    def keep_asking(client: Client, pending: deque[int]) -> None:
        try:
            while True:
                client.receive(pending.popleft())
                progress.answered_at_s.append(time.monotonic())
                pending.append(work.send(client))
        except ConnectionError:
            if not done.is_set():
                raise

    with ExitStack() as stack, ThreadPoolExecutor(connections) as pool:
        clients = [stack.enter_context(work.connect(entrance)) for _ in range(connections)]
        backlogs = [deque(work.send(client) for _ in range(work.depth)) for client in clients]
        results = pool.map(keep_asking, clients, backlogs)
        try:
            yield progress
        finally:
            done.set()
            for client in clients:
                client.socket.shutdown(socket.SHUT_RDWR)
        list(results)
