"""What is measured of fusewire, nearly all of it with `fusewire load`."""

import itertools
import json
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tests.bench.figures import known, median
from tests.bench.serving.job import CLIENTS, EXPRESSION, SMALL_ELEMENTS, Settings
from tests.bench.serving.plain_socket import copy_gb_s
from tests.support.daemon import BUILD, PATIENCE_S, Daemon
from tests.support.rpc import MIB, Fields
from tests.support.transfers import send_and_fetch

SMALL = (EXPRESSION, f"x=float32[{SMALL_ELEMENTS}]")
MIX = ("--mix", str(Path(__file__).with_name("mix.jsonl")))
ALONE: Fields = {}
CROWD = {"clients": CLIENTS}
PIPELINED = {"clients": CLIENTS, "depth": 32}
COMPILING_CLIENTS = 16
RUNS = 3  # The middle one counts, since it matters which threads share a processor.
FUNCTIONS = ["sin", "cos", "exp", "tanh", "abs", "square", "arctan", "floor"]


class Scenarios:
    def __init__(self, daemon: Daemon, settings: Settings) -> None:
        self._daemon = daemon
        self._settings = settings

    def load(self, *words: str, **options: object) -> Fields:
        """Raises if any request fails or gets a wrong answer."""
        options = {"address": self._daemon.address, "duration": self._settings.seconds, **options}
        command = [str(BUILD / "fusewire"), "load", *words, "--json"]
        command += [f"--{name}={value}" for name, value in options.items()]
        environment = {**os.environ, "FUSEWIRE_TOKEN": self._daemon.token}
        return dict(
            json.loads(subprocess.check_output(command, env=environment, timeout=PATIENCE_S))
        )

    def round_trips(self) -> dict[str, Fields]:
        def middle(shape: Fields) -> Fields:
            runs = [self.load(*SMALL, **shape) for _ in range(RUNS)]
            return sorted(runs, key=lambda run: run["requests_per_second"])[RUNS // 2]

        return {"alone": middle(ALONE), "crowd": middle(CROWD), "pipelined": middle(PIPELINED)}

    def other_loads(self) -> Iterator[tuple[str, Fields]]:
        yield "4 KiB over TCP", self.load(*SMALL, address=self._daemon.tcp_address)
        for shape in (ALONE, PIPELINED):
            yield "4 KiB in shared memory", self.load(*SMALL, carrier="shared", **shape)
        yield "4 KiB", self.load(*SMALL, clients=1000)
        for shape in (ALONE, CROWD, PIPELINED):
            yield "The mix", self.load(*MIX, **shape)
        for carrier in ("auto", "shared"):
            name = "1 MiB in shared memory" if carrier == "shared" else "1 MiB"
            yield name, self.load(EXPRESSION, f"x=float32[{MIB // 4}]", carrier=carrier)
        both_ways = ("-x", f"x=float32[{self._settings.bulk_bytes // 16}]", "--no-check")
        for depth in (1, 3):
            name = f"{self._settings.bulk_bytes // 4 / MIB:g} MiB each way in shared memory"
            yield name, self.load(*both_ways, carrier="shared", depth=depth)
        with self._compiling():
            yield "4 KiB at 10,000/s, beside compiles", self.load(*SMALL, rate=10_000, depth=64)

    @contextmanager
    def _compiling(self) -> Iterator[None]:
        """Other clients ask for one new kernel after another."""
        chains = itertools.product(FUNCTIONS, repeat=6)
        done = threading.Event()

        def keep_compiling() -> None:
            with self._daemon.connect() as client:
                while not done.is_set():
                    chain = next(chains)
                    text = f"sum({'('.join(chain)}(x{')' * len(chain)})"
                    client.eval(text, {"x": np.ones(SMALL_ELEMENTS, np.float32)})

        with ThreadPoolExecutor(COMPILING_CLIENTS) as pool:
            compilers = [pool.submit(keep_compiling) for _ in range(COMPILING_CLIENTS)]
            try:
                yield
            finally:
                done.set()
            for compiler in compilers:
                compiler.result()

    def transfers(self) -> Iterator[Fields]:
        ways: dict[str, Fields] = {
            "shared": {"carrier": "shared"},
            "unix": {},
            "tcp": {"address": self._daemon.tcp_address},
        }
        for name, way in ways.items():
            rounds = [self._transfer_round(name, way) for _ in range(RUNS)]
            yield {"way": name, **{key: median(known(r[key] for r in rounds)) for key in rounds[0]}}

    def _transfer_round(self, name: str, way: Fields) -> Fields:
        """Comparing a download with the first can take longer than the download, so it is timed
        both ways."""
        size_bytes, seconds = self._settings.bulk_bytes, self._settings.seconds / 2
        up = (EXPRESSION, f"x=float32[{size_bytes // 4}]")
        down = (f"arange({size_bytes // 4}, dtype=int32)",)

        def gb_s(*words: str) -> float:
            load = self.load(*words, **way, duration=seconds, warmup=seconds / 2)
            return float(load["gigabytes_per_second"])

        return {
            "plain": None if name == "shared" else copy_gb_s(name, size_bytes, seconds),
            "up": gb_s(*up),
            "down": gb_s(*down, "--no-check"),
            "down_checked": gb_s(*down),
        }

    def idle_processor_share(self) -> float:
        """With a client connected."""
        with self._daemon.connect() as client:
            client.eval(EXPRESSION, {"x": np.ones(SMALL_ELEMENTS, np.float32)})
            time.sleep(0.1)
            before_s = self._daemon.processor_s()
            time.sleep(self._settings.seconds)
            return (self._daemon.processor_s() - before_s) / self._settings.seconds

    def huge_tensor(self) -> Fields:
        size_bytes = self._settings.scaled(5 * 1024 * MIB)
        before_bytes = self._daemon.peak_memory_bytes()
        with self._daemon.connect() as client:
            send_and_fetch(client, size_bytes)
        return {"bytes": size_bytes, "growth": self._daemon.peak_memory_bytes() - before_bytes}


@contextmanager
def on_two_processors() -> Iterator[None]:
    """For the processes that are started meanwhile."""
    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(usual)[:2])
    try:
        yield
    finally:
        os.sched_setaffinity(0, usual)
