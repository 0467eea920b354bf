"""Times the Python client beside `fusewire load`, which is the C client.

python3 -m tests.python.speed --backend cuda
"""

import argparse
import asyncio
import json
import resource
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import fusewire
import fusewire.aio
from tests.bench.command import add_daemon_options, daemon_of, publish
from tests.support.daemon import BUILD

ROUNDS = 3
SUM = "sum(x * x)"
SMALL = np.ones(1024, np.float32)


class Times(NamedTuple):
    median_s: float
    mean_s: float
    processor_s: float  # The client's, for each call.


Timer = Callable[[float], Times]  # Takes how many seconds to go on for.


class Stopwatch:
    def __init__(self, seconds: float) -> None:
        self._used_s = time.process_time()
        self._marks = [time.perf_counter()]
        self._end = self._marks[0] + seconds

    def lap(self) -> bool:
        """Notes the end of a call, and returns whether there is time for another."""
        self._marks.append(now := time.perf_counter())
        return now < self._end

    def times(self) -> Times:
        used_s = time.process_time() - self._used_s
        laps = np.diff(self._marks)
        return Times(float(np.median(laps)), float(laps.mean()), used_s / len(laps))


def time_python(call: Callable[[], Any], expected: Any, seconds: float) -> Times:
    np.testing.assert_array_equal(call(), expected)
    watch = Stopwatch(seconds)
    call()
    while watch.lap():
        call()
    return watch.times()


async def time_asyncio(address: str, seconds: float) -> Times:
    async with fusewire.aio.connect(address) as gpu:
        np.testing.assert_array_equal(await gpu.eval(SUM, x=SMALL), SMALL.size)
        watch = Stopwatch(seconds)
        await gpu.eval(SUM, x=SMALL)
        while watch.lap():
            await gpu.eval(SUM, x=SMALL)
        return watch.times()


def time_c(address: str, operands: list[str], seconds: float) -> Times:
    command = [str(BUILD / "fusewire"), "load", *operands, f"--address={address}", "--json"]
    command += [f"--duration={seconds}", "--warmup=0", "--no-check"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    figures = json.loads(subprocess.check_output(command))
    used_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    mean_s = 1 / figures["requests_per_second"]
    return Times(figures["p50_us"] / 1e6, mean_s, used_s / figures["requests"])


def timers_of(gpu: fusewire.Client, address: str, count: int) -> dict[tuple[str, str], Timer]:
    """By job and client."""
    large, shared = np.ones(count, np.float32), gpu.shared(count, np.float32)
    shared[:] = 1
    ramp, steps = f"arange({count}, dtype=int32)", np.arange(count, dtype=np.int32)
    target = np.empty_like(steps)
    fused = gpu.fuse(lambda x: (x * x).sum())
    upload = ["max(x)", f"x=float32[{count}]"]

    def c(*operands: str) -> Timer:
        return partial(time_c, address, list(operands))

    def python(call: Callable[[], Any], expected: Any) -> Timer:
        return partial(time_python, call, expected)

    return {
        ("4 KiB", "C"): c(SUM, f"x=float32[{SMALL.size}]"),
        ("4 KiB", "eval"): python(lambda: gpu.eval(SUM, x=SMALL), SMALL.size),
        ("4 KiB", "fuse"): python(lambda: fused(SMALL), SMALL.size),
        ("4 KiB", "asyncio"): lambda seconds: asyncio.run(time_asyncio(address, seconds)),
        ("Up", "C"): c(*upload),
        ("Up", "eval"): python(lambda: gpu.eval("max(x)", x=large), 1),
        ("Up, shared memory", "C"): c(*upload, "--carrier=shared"),
        ("Up, shared memory", "eval"): python(lambda: gpu.eval("max(x)", x=shared), 1),
        ("Down", "C"): c(ramp),
        ("Down", "eval into an array"): python(lambda: gpu.eval(ramp, into=target), steps),
        ("Down", "eval to a new array"): python(lambda: gpu.eval(ramp), steps),
    }


def measure(timers: dict[tuple[str, str], Timer], seconds: float) -> dict[tuple[str, str], Times]:
    """They take turns, so that a slow spell of the machine's falls on all."""
    rounds = [{case: timer(seconds) for case, timer in timers.items()} for _ in range(ROUNDS)]
    return {
        case: Times(*map(statistics.median, zip(*(one[case] for one in rounds), strict=True)))
        for case in timers
    }


def as_markdown(results: dict[tuple[str, str], Times], device: str, mebibytes: int) -> str:
    lines = [
        f"On {device}. Up and down move {mebibytes} MiB. Each figure is the middle of {ROUNDS}.",
        "C's processor time includes its start and making its arrays, which skews long calls.",
        "",
        "| job | client | median, µs | mean, µs | processor, µs | of C's rate, by medians |",
        "| --- | --- | ---: | ---: | ---: | ---: |",
    ]
    for (job, client), times in results.items():
        cells = " | ".join(f"{seconds * 1e6:,.1f}" for seconds in times)
        share = results[job, "C"].median_s / times.median_s
        lines.append(f"| {job} | {client} | {cells} | {share:.0%} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_daemon_options(parser)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each case and round")
    parser.add_argument("--mebibytes", type=int, default=64, help="of a large transfer")
    options = parser.parse_args()
    with daemon_of(options) as daemon, fusewire.connect(daemon.address) as gpu:
        results = measure(timers_of(gpu, daemon.address, options.mebibytes << 18), options.seconds)
        markdown = as_markdown(results, gpu.hello()["device"]["name"], options.mebibytes)
    print(markdown)
    publish(options.output, {"python.md": markdown})


if __name__ == "__main__":
    main()
