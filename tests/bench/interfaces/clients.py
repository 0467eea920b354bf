"""The same calls from each client, by each way to the daemon."""

import asyncio
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

import fusewire
import fusewire.aio
from tests.bench.figures import cell, table
from tests.support.accounts import Entrance
from tests.support.command import COMMAND

ROUNDS = 3
SUM = "sum(x * x)"
SMALL = np.ones(1024, np.float32)
CLIENTS = ("C", "Python", "raw protocol")

Timer = Callable[[float], float]  # Calls for that many seconds, and gives the median time.
Job = tuple[str, str, dict[str, Timer]]  # Its name, its way, and its timer for each client.


def time_calls(call: Callable[[], Any], expected: Any, seconds: float) -> float:
    np.testing.assert_array_equal(call(), expected)
    marks = [time.perf_counter()]
    while marks[-1] < marks[0] + seconds:
        call()
        marks.append(time.perf_counter())
    return float(np.median(np.diff(marks)))


async def time_asyncio(address: str, seconds: float) -> float:
    async with fusewire.aio.connect(address) as gpu:
        np.testing.assert_array_equal(await gpu.eval(SUM, x=SMALL), SMALL.size)
        marks = [time.perf_counter()]
        while marks[-1] < marks[0] + seconds:
            await gpu.eval(SUM, x=SMALL)
            marks.append(time.perf_counter())
        return float(np.median(np.diff(marks)))


def time_c(entrance: Entrance, operands: tuple[str, ...], seconds: float) -> float:
    options = ["--json", f"--duration={seconds}", f"--warmup={seconds / 4}", "--no-check"]
    report = subprocess.check_output(
        [COMMAND, "load", *operands, *options], env=entrance.environment()
    )
    return float(json.loads(report)["p50_us"]) / 1e6


def jobs_of(entrance: Entrance, count: int, connections: ExitStack) -> Iterator[Job]:
    way, ca_file = entrance.way, entrance.certificate.path if entrance.certificate else None
    gpu = connections.enter_context(
        fusewire.connect(entrance.address, token=entrance.token, ca_file=ca_file)
    )
    raw = connections.enter_context(entrance.connect())

    def c(*operands: str) -> Timer:
        return partial(time_c, entrance, operands)

    def python(call: Callable[[], Any], expected: Any) -> Timer:
        return partial(time_calls, call, expected)

    def from_each(expr: str, expected: Any, **inputs: Any) -> dict[str, Timer]:
        return {
            "C": c(expr, *(f"{name}=float32[{x.size}]" for name, x in inputs.items())),
            "Python": python(lambda: gpu.eval(expr, **inputs), expected),
            "raw protocol": python(lambda: raw.eval(expr, inputs)[0], expected),
        }

    ramp, steps = f"arange({count}, dtype=int32)", np.arange(count, dtype=np.int32)
    yield "4 KiB", way, from_each(SUM, SMALL.size, x=SMALL)
    yield "Up", way, from_each("max(x)", 1, x=np.ones(count, np.float32))
    yield "Down", way, from_each(ramp, steps)
    if way != "unix":
        return

    fused, target = gpu.fuse(lambda x: (x * x).sum()), np.empty_like(steps)
    shared = gpu.shared(count, np.float32)
    shared[:] = 1
    small_c = c(SUM, f"x=float32[{SMALL.size}]")
    for name, timer in (
        ("4 KiB, with `fuse`", python(lambda: fused(SMALL), SMALL.size)),
        ("4 KiB, with asyncio", lambda s: asyncio.run(time_asyncio(entrance.address, s))),
    ):
        yield name, way, {"C": small_c, "Python": timer}
    into_array = python(lambda: gpu.eval(ramp, into=target), steps)
    yield "Down, into an array", way, {"C": c(ramp), "Python": into_array}
    shared_c = c("max(x)", f"x=float32[{count}]", "--carrier=shared")
    from_shared = python(lambda: gpu.eval("max(x)", x=shared), 1)
    yield "Up", "shared memory", {"C": shared_c, "Python": from_shared}


def row_of(job: Job, seconds: float) -> list[str]:
    """The clients take turns, so that a slow spell of the machine's falls on all."""
    name, way, timers = job
    rounds = [{client: timer(seconds) for client, timer in timers.items()} for _ in range(ROUNDS)]
    us = {client: statistics.median(one[client] for one in rounds) * 1e6 for client in timers}
    times = (cell(us.get(client), ",.1f") for client in CLIENTS)
    return [name, way, *times, f"{us['C'] / us['Python']:.0%}"]


def measure(entrances: list[Entrance], size_bytes: int, seconds: float) -> str:
    with ExitStack() as connections:
        jobs = [job for e in entrances for job in jobs_of(e, size_bytes // 4, connections)]
        rows = [row_of(job, seconds) for job in sorted(jobs, key=lambda job: job[0])]
    header = ["job", "way", *(f"{client}, µs" for client in CLIENTS), "Python, of C's rate"]
    return f"Up and down move {size_bytes / 1e6:g} MB.\n\n{table(header, rows, text_columns=2)}"
