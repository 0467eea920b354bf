"""The command as a whole process, on files that are in the page cache."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from tests.bench.figures import table
from tests.bench.serving.plain_socket import copy_gb_s
from tests.support.accounts import Entrance
from tests.support.command import COMMAND

MOST_RUNS = 21
ENOUGH_S = 0.5
WIDTH = 1009

Comparison = tuple[str, float, str, float]  # What is done, its time, the peer and its time.


def median_s(work: Callable[[], object]) -> float:
    times_s: list[float] = []
    while len(times_s) < 3 or (len(times_s) < MOST_RUNS and sum(times_s) < ENOUGH_S):
        start_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start_s)
    return statistics.median(times_s)


def eval_s(entrance: Entrance, *words: str | Path) -> float:
    command, environment = [COMMAND, "eval", *words], entrance.environment()
    return median_s(
        lambda: subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    )


def matrix(size_bytes: int) -> np.ndarray[tuple[int, ...], np.dtype[np.float32]]:
    row = np.random.default_rng(0).random(WIDTH, np.float32)
    return np.tile(row, (max(size_bytes // row.nbytes, 1), 1))


def transfers(entrances: list[Entrance], size_bytes: int, folder: Path) -> Iterator[Comparison]:
    path = folder / "x.npy"
    np.save(path, matrix(0))
    empty_s = median_s(lambda: subprocess.run(["true"], check=True))
    for entrance in entrances:
        ours_s = eval_s(entrance, "sum(x * x)", f"x={path}")
        yield f"Reduce 4 kB, {entrance.way}", ours_s, "`true`", empty_s

    np.save(path, matrix(size_bytes))
    for entrance in entrances:
        ours_s, way = eval_s(entrance, "max(x)", f"x={path}"), entrance.way
        plain = "unix" if way == "unix" else "tcp"
        plain_s = size_bytes / 1e9 / copy_gb_s(plain, size_bytes // 16, ENOUGH_S)
        yield f"Reduce {size_bytes / 1e6:,g} MB, {way}", ours_s, f"a copy, {plain}", plain_s


def formats(entrance: Entrance, size_bytes: int, folder: Path) -> Iterator[Comparison]:
    x, path, size = matrix(size_bytes), folder / "x.npy", f"{size_bytes / 1e6:g} MB"
    for name, stored in (
        ("C order", x),
        ("Fortran order", np.asfortranarray(x)),
        ("big-endian", x.astype(">f4")),
    ):
        np.save(path, stored)
        numpy_s = median_s(lambda: np.load(path).max(axis=0))
        ours_s = eval_s(entrance, "max(x, axis=0)", f"x={path}")
        yield f"Reduce {size}, {name}", ours_s, "NumPy", numpy_s

    numpy_s = median_s(lambda: np.save(path, np.arange(x.size, dtype=np.int32)))
    ours_s = eval_s(entrance, f"arange({x.size}, dtype=int32)", "-o", path)
    yield f"Save {size}", ours_s, "NumPy", numpy_s

    numbers = x.ravel()[: x.size // 100].astype(np.float64) / 3
    np.save(path, numbers)
    python_s = median_s(lambda: json.dumps(numbers.tolist()))
    ours_s = eval_s(entrance, "x", f"x={path}", "--json")
    yield f"Print {numbers.size:,} floats as JSON", ours_s, "Python's `json`", python_s


def measure(entrances: list[Entrance], size_bytes: int, folder: Path) -> str:
    comparisons = [
        *transfers(entrances, size_bytes, folder),
        *formats(entrances[0], size_bytes // 10, folder),
    ]
    rows = (
        [name, peer, f"{ours * 1e3:,.1f}", f"{theirs * 1e3:,.1f}", f"{ours / theirs:.2f}"]
        for name, ours, peer, theirs in comparisons
    )
    return table(["`fusewire eval`", "beside", "ms", "its ms", "ratio"], rows, text_columns=2)
