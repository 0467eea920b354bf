"""How long work goes on once its client has cancelled it, passed its deadline or hung up."""

import time
from collections.abc import Callable, Iterator

from tests.bench.sharing.work import BALLAST, Menu, Work, wait_until_free
from tests.support.accounts import Entrance
from tests.support.daemon import PATIENCE_S, Daemon
from tests.support.processes import family_ticks
from tests.support.rpc import Client, Fields, RpcError

CODES = {"cancel": "cancelled", "deadline": "deadline_exceeded", "close": None}
QUIET_S = 0.15


def count_stopped(client: Client, requests: list[int], code: str) -> int:
    stopped = 0
    for request in requests:
        try:
            client.receive(request)
        except RpcError as error:
            if error.code != code:
                raise
            stopped += 1
    return stopped


def stop(
    entrance: Entrance, work: Work, how: str, after_s: float, ended_at_s: Callable[[], float]
) -> Fields:
    """The times count from the moment at which the work should stop."""
    with work.connect(entrance) as client:
        options = {"deadline_ms": round(after_s * 1000)} if how == "deadline" else {}
        requests = [work.send(client, **options) for _ in range(work.depth)]
        due_s = time.monotonic() + after_s
        client.send("drop", name=BALLAST)
        client.send("drop", name="result")
        time.sleep(after_s)
        if how != "deadline":
            due_s = time.monotonic()
        if how == "cancel":
            for request in reversed(requests):
                client.notify("cancel", id=request)
        figures: Fields = {"by": how, "stopped": None, "reply_ms": None}
        if code := CODES[how]:
            figures["stopped"] = count_stopped(client, requests, code)
            figures["reply_ms"] = (time.monotonic() - due_s) * 1000
        else:
            client.close()
        return figures | {"free_ms": (ended_at_s() - due_s) * 1000}


def last_busy_at_s(daemon: Daemon) -> float:
    """Waits until the daemon and its compilers take no more processor time."""
    start_s = busy_at_s = time.monotonic()
    ticks = family_ticks(daemon.pid)
    while time.monotonic() - busy_at_s < QUIET_S:
        if busy_at_s - start_s > PATIENCE_S:
            raise TimeoutError(f"the daemon was still busy after {PATIENCE_S} s")
        time.sleep(0.005)
        if (latest := family_ticks(daemon.pid)) != ticks:
            ticks, busy_at_s = latest, time.monotonic()
    return busy_at_s


def stops(daemon: Daemon, entrance: Entrance, menu: Menu) -> Iterator[Fields]:
    def device_free_at_s() -> float:
        wait_until_free(watcher)
        return time.monotonic()

    with entrance.connect() as watcher:
        for name, work in (
            ("A huge reduction", menu.long_reduction),
            ("A deep pipeline", menu.pipeline),
        ):
            for how in CODES:
                figures = stop(entrance, work, how, menu.long_s / 8, device_free_at_s)
                yield {"work": name, "whole_ms": menu.long_s * 1000, **figures}

    last_busy_at_s(daemon)
    with menu.long_compile.connect(entrance) as client:
        whole_s = menu.long_compile.time_s(client)
    for how in CODES:
        figures = stop(
            entrance, menu.long_compile, how, whole_s / 4, lambda: last_busy_at_s(daemon)
        )
        yield {"work": "A compile", "whole_ms": whole_s * 1000, **figures}
