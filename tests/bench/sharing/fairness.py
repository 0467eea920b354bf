"""What one client gets of the device and the compiler while others take all that they can."""

import time
from collections.abc import Iterator
from dataclasses import replace

from tests.bench.serving.job import Settings
from tests.bench.serving.scenarios import SMALL, Scenarios
from tests.bench.sharing.work import Menu, Work, greedy, wait_until_free
from tests.support.accounts import Entrance
from tests.support.daemon import Daemon
from tests.support.rpc import Fields

SMALL_RATE = 500
CROWD = 8


def latencies(daemon: Daemon, backend: str, other: Entrance, menu: Menu) -> Iterator[Fields]:
    """Requests are due at a fixed rate, so a stall counts against all that it holds up."""
    scenarios = Scenarios(daemon, Settings(backend, menu.long_s / 2, scale=1))

    def small_requests() -> Fields:
        return scenarios.load(*SMALL, rate=SMALL_RATE, depth=1024, warmup=0)

    yield {"beside": "Nothing", **small_requests()}
    neighbours = {
        "One huge pairwise kernel": menu.long_pairwise,
        "A huge reduction": menu.long_reduction,
        "A deep pipeline": menu.pipeline,
        "New compiles": menu.short_compiles,
    }
    with other.connect() as watcher:
        for name, work in neighbours.items():
            with greedy(other, work):
                yield {"beside": name, **small_requests()}
            wait_until_free(watcher)


def shares(first: Entrance, second: Entrance, menu: Menu) -> Iterator[Fields]:
    medium, compiles = replace(menu.pipeline, depth=8), menu.short_compiles

    def contest(name: str, work: Work, rival: Entrance, rivals: int, depth: int) -> Fields:
        with (
            greedy(first, work) as modest,
            greedy(rival, replace(work, depth=depth), rivals) as pushy,
        ):
            time.sleep(menu.long_s / 8)  # The first had the device to itself.
            start_s = time.monotonic()
            time.sleep(menu.long_s / 2)
            counts = [side.count_between(start_s, time.monotonic()) for side in (modest, pushy)]
        for entrance in (first, rival):
            with entrance.connect() as watcher:
                wait_until_free(watcher)
        return {"contest": name, "modest": counts[0], "pushy": counts[1]}

    crowded = f"an account with 1 connection and one with {CROWD}"
    deep = f"two connections of an account, one with {CROWD} times the depth"
    yield contest(f"Device: {crowded}", medium, second, CROWD, medium.depth)
    yield contest(f"Device: {deep}", medium, first, 1, CROWD * medium.depth)
    yield contest(f"Compiler: {crowded}", compiles, second, CROWD, compiles.depth)
