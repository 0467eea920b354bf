"""What one client gets of the device and the compiler while others take all that they can."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from tests.bench.serving.job import Settings
from tests.bench.serving.scenarios import SMALL, Scenarios
from tests.bench.sharing.work import Menu, Work, greedy, new_chain, reduction, wait_until_free
from tests.support.accounts import Entrance
from tests.support.daemon import Daemon
from tests.support.rpc import Client, Fields

SMALL_RATE = 500
CROWD = 8
OTHER_CALLS = 50
MIDDLING_S = 100e-6


def slowest_ms(call: Callable[[], object], count: int) -> float:
    def time_ms() -> float:
        time.sleep(1 / SMALL_RATE)
        start_s = time.monotonic()
        call()
        return (time.monotonic() - start_s) * 1000

    return max(time_ms() for _ in range(count))


def other_calls(client: Client, middling: str) -> Fields:
    """Those that take a turn on the device, or load a kernel."""
    small = np.ones(1024, np.float32)
    client.eval(middling)
    return {
        "put_ms": slowest_ms(lambda: client.put("x", small), OTHER_CALLS),
        "get_ms": slowest_ms(lambda: client.get("x"), OTHER_CALLS),
        "middling_ms": slowest_ms(lambda: client.eval(middling), OTHER_CALLS),
        "new_ms": slowest_ms(lambda: client.eval(new_chain(8)), 1),
    }


def latencies(daemon: Daemon, backend: str, other: Entrance, menu: Menu) -> Iterator[Fields]:
    """Requests are due at a fixed rate, so a stall counts against all that it holds up."""
    scenarios = Scenarios(daemon, Settings(backend, menu.long_s / 2, scale=1))
    middling = reduction(math.ceil(menu.long_reduction.size * MIDDLING_S / menu.long_s))

    def modest_requests() -> Fields:
        with daemon.connect() as client:
            others = other_calls(client, middling)
        return scenarios.load(*SMALL, rate=SMALL_RATE, depth=1024, warmup=0) | others

    yield {"beside": "Nothing", **modest_requests()}
    neighbours = {
        "One huge pairwise kernel": (menu.long_pairwise, 1),
        "A huge reduction": (menu.long_reduction, 1),
        f"{CROWD} huge reductions": (menu.long_reduction, CROWD),
        "A deep pipeline": (menu.pipeline, 1),
        "New compiles": (menu.short_compiles, 1),
    }
    with other.connect() as watcher:
        for name, (work, connections) in neighbours.items():
            with greedy(other, work, connections):
                yield {"beside": name, **modest_requests()}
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
