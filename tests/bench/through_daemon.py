"""Times workloads through a real daemon."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TypeVar

from tests.bench.check import Checker, MismatchError
from tests.bench.timing import ROUNDS, SLOW_CALL_S, Measurement, measure
from tests.bench.workloads import Pools, Tensor, Workload
from tests.support.daemon import Daemon
from tests.support.rpc import Client, Fields, RpcError, resident

SILENCE_LIMIT_S = 60

W = TypeVar("W", bound=Workload)


@dataclass
class DaemonMeasurement(Measurement):
    kernels_per_call: float | None = None
    moved_bytes: int | None = None  # Inputs and outputs, once each.
    error_over_tolerance: float | None = None
    from_disk_ms: float | None = None
    bytes_beyond_inputs: int | None = None  # Outputs and workspace.
    schedules: list[str] = field(default_factory=list)


class Runner:
    """Runs workloads on one connection, which holds the pools that their inputs are cut from."""

    def __init__(self, client: Client, pools: Pools, checker: Checker | None) -> None:
        self._client = client
        self._pools = pools
        self._checker = checker
        self._uploaded: set[str] = set()

    def run(self, workload: Workload, measurement: DaemonMeasurement) -> None:
        inputs = self._pools.inputs(workload)
        for name in inputs:
            self._place_input(workload, name)
        time_resident(self._client, workload, measurement)
        if self._checker:
            results = [self._client.get(name) for name in workload.output_names]
            measurement.error_over_tolerance = self._checker.check(workload, inputs, results)
        drop(self._client, workload)

    def _place_input(self, workload: Workload, name: str) -> None:
        """Copies an input out of its pool, on the device."""
        tensor, span = workload.inputs[name], workload.spans()[name]
        if tensor.dtype not in self._uploaded:
            self._client.put(tensor.dtype, self._pools.arrays[tensor.dtype])
            self._uploaded.add(tensor.dtype)
        self._client.eval(
            f"reshape(pool[{span.start}:{span.stop}], {tensor.shape})",
            {"pool": resident(tensor.dtype)},
            into=[resident(name)],
        )


def prepare(client: Client, workload: Workload) -> Fields:
    inputs = {name: asdict(tensor) for name, tensor in workload.inputs.items()}
    return client.call("prepare", expr=workload.expr, inputs=inputs)


def resident_request(workload: Workload) -> Fields:
    """The arguments of an `eval` whose inputs and outputs are resident under their names."""
    return {
        "expr": workload.expr,
        "inputs": {name: resident(name) for name in workload.inputs},
        "into": [resident(name) for name in workload.output_names],
    }


def drop(client: Client, workload: Workload) -> None:
    for name in [*workload.inputs, *workload.output_names]:
        client.call("drop", name=name)


def time_resident(
    client: Client, workload: Workload, measurement: DaemonMeasurement, rounds: int = ROUNDS
) -> None:
    request = resident_request(workload)
    outputs: list[Fields] = []

    def run(calls: int) -> None:
        for request_id in [client.send("eval", **request) for _ in range(calls)]:
            outputs[:] = client.receive(request_id)["outputs"]

    # The peers wait for a GPU by polling too. On the CPU, that would take a core from the kernel.
    client.spin_s = 0 if client.call("hello")["device"]["kind"] == "cpu" else SLOW_CALL_S
    launched = client.stats()["kernels_launched"]
    calls = measure(run, measurement, rounds)
    measurement.kernels_per_call = (client.stats()["kernels_launched"] - launched) / calls
    written = [Tensor(output["dtype"], output["shape"]) for output in outputs]
    measurement.moved_bytes = sum(t.size_bytes for t in [*workload.inputs.values(), *written])


def time_workloads(
    daemon: Daemon, workloads: list[Workload], pools: Pools, checker: Checker | None
) -> Iterator[tuple[Workload, DaemonMeasurement]]:
    return run_each(daemon, workloads, lambda client: Runner(client, pools, checker).run)


def run_each(
    daemon: Daemon,
    workloads: list[W],
    runner_on: Callable[[Client], Callable[[W, DaemonMeasurement], None]],
) -> Iterator[tuple[W, DaemonMeasurement]]:
    """After a failure that may have spoiled the daemon or its device, goes on with a new one."""
    remaining = list(workloads)
    while remaining:
        with Client(daemon.socket_path, SILENCE_LIMIT_S) as client:
            run = runner_on(client)
            usable = True
            while remaining and usable:
                workload, measurement = remaining.pop(0), DaemonMeasurement()
                usable = attempt(partial(run, workload, measurement), measurement)
                yield workload, measurement
        if not usable:
            daemon.kill()
            daemon.start()


def attempt(work: Callable[[], None], measurement: DaemonMeasurement) -> bool:
    """Records any failure, and returns whether the daemon can still be trusted."""
    try:
        work()
    except MismatchError as error:
        measurement.failure = f"wrong: {error}"
    except RpcError as error:
        measurement.failure = ": ".join(error.args)
        return error.code not in ("internal", "unavailable")
    except OSError as error:
        measurement.failure = f"lost the daemon: {error}"
        return False
    return True
