"""The job in PyTorch: in each caller's own process, the same under MPS, and behind Arrow Flight."""

import multiprocessing
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from tests.bench.serving.job import CLIENTS, SMALL_ELEMENTS, Column, Settings
from tests.support.rpc import Array

Compute = Callable[[Array], float]
PATIENCE_S = 120
START_DELAY_S = 0.2


def in_process(on_gpu: bool) -> Compute:
    import torch

    torch.set_num_threads(1)
    device = torch.device("cuda" if on_gpu else "cpu")

    def compute(array: Array) -> float:
        x = torch.from_numpy(array).to(device)
        return float((x * x).sum().item())

    return compute


def serve_flight(location: str, on_gpu: bool, pipe: Connection) -> None:
    import warnings

    import pyarrow
    from pyarrow import flight

    warnings.filterwarnings("ignore", "The given NumPy array is not writable")
    compute = in_process(on_gpu)

    class Server(flight.FlightServerBase):  # type: ignore[misc]
        def do_exchange(self, _context: Any, _descriptor: Any, reader: Any, writer: Any) -> None:
            for chunk in reader:
                total = np.float32(compute(chunk.data.column(0).to_numpy()))
                writer.write_metadata(pyarrow.py_buffer(total.tobytes()))

    with Server(location):
        pipe.send("ready")
        pipe.recv()


def through_flight(location: str) -> Compute:
    """One stream for all of a client's calls, which is quicker than a call for each."""
    import pyarrow
    from pyarrow import flight

    client = flight.connect(location)
    writer, reader = client.do_exchange(flight.FlightDescriptor.for_command(b"sum"))
    schema = pyarrow.schema([("x", pyarrow.float32())])
    writer.begin(schema)

    def compute(array: Array) -> float:
        writer.write_batch(pyarrow.record_batch([array], schema))
        return float(np.frombuffer(reader.read_chunk().app_metadata, np.float32)[0])

    return compute


def call_on_demand(connect: Callable[[], Compute], pipe: Connection) -> None:
    """For each order: warms up, waits for the start, and sends back every call's seconds."""
    compute = connect()
    while True:
        elements, seconds = pipe.recv()
        x = np.random.default_rng(0).random(elements, np.float32)
        np.testing.assert_allclose(compute(x), np.square(x).sum(dtype=np.float64), rtol=1e-3)
        pipe.send("ready")
        start = pipe.recv()
        while time.monotonic() < start:
            compute(x)
        ends = [time.monotonic()]
        while ends[-1] - ends[0] < seconds:
            compute(x)
            ends.append(time.monotonic())
        pipe.send(np.diff(ends))


@contextmanager
def child(target: Callable[[Connection], None]) -> Iterator[Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=target, args=(theirs,))
    process.start()
    theirs.close()
    try:
        yield ours
    finally:
        process.kill()
        process.join()


def answer(pipe: Connection) -> Any:
    if not pipe.poll(PATIENCE_S):
        raise TimeoutError(f"no answer within {PATIENCE_S} s")
    return pipe.recv()


def time_calls(callers: list[Connection], elements: int, seconds: float) -> list[Array]:
    for caller in callers:
        caller.send((elements, seconds))
    for caller in callers:
        answer(caller)
    start = time.monotonic() + START_DELAY_S
    for caller in callers:
        caller.send(start)
    return [answer(caller) for caller in callers]


def measure(connect: Callable[[], Compute], settings: Settings) -> Column:
    with ExitStack() as stack:
        callers = [
            stack.enter_context(child(partial(call_on_demand, connect))) for _ in range(CLIENTS)
        ]
        crowd = time_calls(callers, SMALL_ELEMENTS, settings.seconds)
        memory_mib = settings.gpu_memory_mib()
        (alone,) = time_calls(callers[:1], SMALL_ELEMENTS, settings.seconds)
        (bulk,) = time_calls(callers[:1], settings.bulk_bytes // 4, settings.seconds)
    return Column(
        p50_us=float(np.percentile(alone, 50)) * 1e6,
        p99_us=float(np.percentile(alone, 99)) * 1e6,
        crowd_per_s=sum(1 / float(calls.mean()) for calls in crowd),
        bulk_gb_s=settings.bulk_bytes / float(bulk.mean()) / 1e9,
        gpu_memory_mib=memory_mib,
    )


def measure_in_process(settings: Settings) -> Column:
    return measure(partial(in_process, settings.on_gpu), settings)


def measure_under_mps(settings: Settings) -> Column:
    """With a control daemon of its own, which only the processes started here can find."""
    with tempfile.TemporaryDirectory() as directory:
        names = ["CUDA_MPS_PIPE_DIRECTORY", "CUDA_MPS_LOG_DIRECTORY"]
        os.environ.update(dict.fromkeys(names, directory))
        try:
            subprocess.run(["nvidia-cuda-mps-control", "-d"], check=True)
            try:
                return measure_in_process(settings)
            finally:
                subprocess.run(["nvidia-cuda-mps-control"], input=b"quit\n", timeout=PATIENCE_S)
        finally:
            for name in names:
                del os.environ[name]


def measure_flight(settings: Settings) -> Column:
    with tempfile.TemporaryDirectory() as directory:
        location = f"grpc+unix://{directory}/socket"
        with child(partial(serve_flight, location, settings.on_gpu)) as server:
            answer(server)
            return measure(partial(through_flight, location), settings)


# Name: heading, and how to measure it. MPS is last, since its server is slow to give memory back.
PEERS = {
    "torch": ("PyTorch in each process", measure_in_process),
    "flight": ("Arrow Flight + PyTorch", measure_flight),
    "mps": ("PyTorch under MPS", measure_under_mps),
}
