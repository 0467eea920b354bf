"""Times the peers, each in a process of its own, so that a hang or a crash costs one figure.

They start up together and then take turns. Compiling is not overlapped, because the compilers tune
their kernels by timing them.
"""

import functools
import multiprocessing
import os
import tempfile
from collections.abc import Generator
from contextlib import ExitStack
from multiprocessing.connection import Connection
from typing import Any

from tests.bench.libraries import PEERS, Library
from tests.bench.shared_arrays import SharedArrays
from tests.bench.timing import Measurement, describe, measure
from tests.bench.workloads import Pools, Tensor, Workload

START_LIMIT_S = 120
# Enough for the pool of every dtype. All the inputs of the jobs would crowd the device.
KEPT_UPLOADS = 6
# Empty caches make each first call a real one.
CACHE_VARIABLES = (
    "CUDA_CACHE_PATH",  # The driver's, which NVRTC 13 uses too.
    "CUPY_CACHE_DIR",
    "KEOPS_CACHE_FOLDER",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
)
# Takes the cost of starting a compiler, which would otherwise fall on the first workload.
WARM_UP = Workload("warm_up", "", "sum(cos(x) + x, axis=0)", {"x": Tensor("float32", (40, 24))})


class PeerError(Exception):
    """A peer gave no answer. Its process has been ended."""


class Peer:
    def __init__(self, name: str, inputs: SharedArrays, on_gpu: bool) -> None:
        self.name = name
        self.version = ""
        self._inputs = inputs
        self._on_gpu = on_gpu
        self._cache = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._start()

    def close(self) -> None:
        self._stop()
        self._cache.cleanup()

    def wait_until_started(self) -> None:
        self.version = self._receive(START_LIMIT_S)

    def time(self, workload: Workload, limit_s: float) -> Measurement:
        try:
            if not self._process.is_alive():
                self._start()
                self.wait_until_started()
            self._pipe.send(workload)
            measurement: Measurement = self._receive(limit_s)
        except PeerError as error:
            measurement = Measurement(failure=str(error))
        return measurement

    def _start(self) -> None:
        # Not a fork, which would inherit a CUDA context that it cannot use.
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        arguments = (far_end, self.name, self._inputs, self._on_gpu, self._cache.name)
        self._process = context.Process(target=_serve, args=arguments)
        self._process.start()
        far_end.close()

    def _stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _receive(self, limit_s: float) -> Any:
        try:
            late = PeerError(f"no answer within {limit_s:g} s")
            answer = self._pipe.recv() if self._pipe.poll(limit_s) else late
        except (EOFError, ConnectionError):
            answer = PeerError("crashed")
        if isinstance(answer, PeerError):
            self._stop()
            raise answer
        return answer


def time_peers(
    names: list[str], workloads: list[Workload], inputs: SharedArrays, on_gpu: bool, limit_s: float
) -> Generator[tuple[Peer, Workload, Measurement], None, None]:
    # Pairwise work is what hangs a peer, and after its last workload it needs no restart.
    workloads = sorted(workloads, key=lambda workload: workload.is_pairwise)
    shares = {name: [w for w in workloads if w.runs_in(name)] for name in names}
    with ExitStack() as stack:
        peers = [Peer(name, inputs, on_gpu) for name in names if shares[name]]
        for peer in peers:
            stack.callback(peer.close)
        started = []
        for peer in peers:
            try:
                peer.wait_until_started()
                started.append(peer)
            except PeerError as error:
                for workload in shares[peer.name]:
                    yield peer, workload, Measurement(failure=f"did not start: {error}")
        for peer in started:
            for workload in shares[peer.name]:
                yield peer, workload, peer.time(workload, limit_s)
            peer.close()  # Leaves the device's memory to the next.


def _serve(
    pipe: "Connection[Any, Any]", name: str, inputs: SharedArrays, on_gpu: bool, cache: str
) -> None:
    """The peer's process: sends its version, then a measurement for each workload it receives."""
    os.environ.update(dict.fromkeys(CACHE_VARIABLES, cache))
    try:
        library = PEERS[name](on_gpu)
        _Timer(library, Pools([WARM_UP])).time(WARM_UP)
        timer = _Timer(library, inputs)
        pipe.send(library.version)
        while True:
            pipe.send(timer.time(pipe.recv()))
    except Exception as error:  # Each library has its own, for lack of memory and much else.
        pipe.send(PeerError(describe(error)))


class _Timer:
    """Uploads an array when it is first needed, which is in this peer's turn, and only then."""

    def __init__(self, library: Library, inputs: SharedArrays) -> None:
        self._library = library
        self._uploaded = functools.lru_cache(KEPT_UPLOADS)(
            lambda key: library.upload(inputs.arrays[key])
        )

    def time(self, workload: Workload) -> Measurement:
        function = self._library.translate(workload)
        # Copies, because a view into the pool may be misaligned.
        inputs = [self._library.copy(view) for view in workload.cut(self._uploaded).values()]
        self._library.wait(inputs)

        def run(calls: int) -> None:
            for _ in range(calls - 1):
                function(*inputs)
            self._library.wait(function(*inputs))

        measurement = Measurement()
        measure(run, measurement)
        return measurement
