"""Times the Python client beside `fusewire load`, in wall time and in the client's processor time.

PYTHONPATH=client/python python3 -m tests.python.speed --backend cuda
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

import numpy as np

import fusewire
import fusewire.aio
from tests.support.daemon import BACKENDS, BUILD, Daemon

ROUNDS = 3
Times = tuple[float, float]  # Seconds a call: on the wall, and of the client's processor.


def time_python(call: Callable[[], object], seconds: float) -> Times:
    call()
    count, start, used = 0, time.perf_counter(), time.process_time()
    while (elapsed := time.perf_counter() - start) < seconds:
        call()
        count += 1
    return elapsed / count, (time.process_time() - used) / count


def time_asyncio(address: str, x: np.typing.NDArray[np.float32], seconds: float) -> Times:
    async def run() -> Times:
        async with fusewire.aio.connect(address) as gpu:
            count, start, used = 0, time.perf_counter(), time.process_time()
            while (elapsed := time.perf_counter() - start) < seconds:
                await gpu.eval("sum(x * x)", x=x)
                count += 1
            return elapsed / count, (time.process_time() - used) / count

    return asyncio.run(run())


def time_c(address: str, operands: list[str], seconds: float) -> Times:
    command = [str(BUILD / "fusewire"), "load", *operands, f"--address={address}", "--json"]
    command += [f"--duration={seconds}", "--warmup=0", "--no-check"]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    figures = json.loads(subprocess.check_output(command))
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return 1 / figures["requests_per_second"], used / figures["requests"]


def report(gpu: fusewire.Client, address: str, count: int, seconds: float) -> None:
    small, large = np.ones(1024, np.float32), np.ones(count, np.float32)
    fused = gpu.fuse(lambda x: (x * x).sum())
    ramp = f"arange({count}, dtype=float32)"

    cases = {
        "4 KiB, C": partial(time_c, address, ["sum(x * x)", "x=float32[1024]"]),
        "4 KiB, eval": partial(time_python, lambda: gpu.eval("sum(x * x)", x=small)),
        "4 KiB, fuse": partial(time_python, lambda: fused(small)),
        "4 KiB, asyncio": partial(time_asyncio, address, small),
        "up, C": partial(time_c, address, ["x[0]", f"x=float32[{count}]"]),
        "up, eval": partial(time_python, lambda: gpu.eval("x[0]", x=large)),
        "down, C": partial(time_c, address, [ramp]),
        "down, eval": partial(time_python, lambda: gpu.eval(ramp)),
        "down, eval into": partial(time_python, lambda: gpu.eval(ramp, into=large)),
    }
    gpu.eval("sum(x * x)", x=small)
    rounds = [[case(seconds) for case in cases.values()] for _ in range(ROUNDS)]
    print(f"Up and down move {large.nbytes >> 20} MiB. Each figure is the median of {ROUNDS}.")
    print("C's processor time includes its start and making its arrays, which skews long calls.\n")
    print("| call | wall, µs | processor, µs |\n| --- | ---: | ---: |")
    for name, times in zip(cases, zip(*rounds, strict=True), strict=True):
        wall, used = (statistics.median(column) * 1e6 for column in zip(*times, strict=True))
        print(f"| {name} | {wall:,.1f} | {used:,.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=list(BACKENDS), default="cuda")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each case and round")
    parser.add_argument("--mebibytes", type=int, default=64, help="of a large transfer")
    options = parser.parse_args()
    with Daemon(options.backend) as daemon, fusewire.connect(daemon.address) as gpu:
        report(gpu, daemon.address, options.mebibytes << 18, options.seconds)


if __name__ == "__main__":
    main()
