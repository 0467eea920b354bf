"""Compiles cases ahead, makes their inputs on the device, and times and checks them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from tests.bench.check import MismatchError
from tests.bench.device_inputs import input_expressions, make_inputs
from tests.bench.sweep.cases import Case
from tests.bench.through_daemon import (
    DaemonMeasurement,
    attempt,
    drop,
    prepare,
    run_each,
    time_resident,
)
from tests.support import oracle
from tests.support.daemon import Daemon
from tests.support.rpc import Client

COMPILING_CONNECTIONS = 12
ROUNDS = 3


@dataclass
class Result:
    case: Case
    measurement: DaemonMeasurement = field(default_factory=DaemonMeasurement)
    schedules: list[str] = field(default_factory=list)


def compile_ahead(daemon: Daemon, cases: list[Case]) -> list[Result]:
    threads = ThreadPoolExecutor(COMPILING_CONNECTIONS)
    try:
        return list(threads.map(partial(_compile, daemon), cases))
    finally:
        threads.shutdown(cancel_futures=True)


def time_cases(daemon: Daemon, results: list[Result], check: bool) -> Iterator[Result]:
    """Fills in the results of the cases that compiled, and gives each as it is done."""
    compiled = {result.case.name: result for result in results if not result.measurement.failure}
    cases = [result.case for result in compiled.values()]
    for case, measurement in run_each(daemon, cases, lambda client: partial(_run, client, check)):
        compiled[case.name].measurement = measurement
        yield compiled[case.name]


def _compile(daemon: Daemon, case: Case) -> Result:
    result = Result(case)

    def request() -> None:
        with daemon.connect() as client:
            result.schedules = [kernel["schedule"] for kernel in prepare(client, case)["kernels"]]
            for expr in input_expressions(case).values():
                client.call("prepare", expr=expr)

    attempt(request, result.measurement)
    return result


def _run(client: Client, check: bool, case: Case, measurement: DaemonMeasurement) -> None:
    make_inputs(client, case)
    time_resident(client, case, measurement, ROUNDS)
    if check:
        _check(client, case)
    drop(client, case)


def _check(client: Client, case: Case) -> None:
    expected = oracle.evaluate(case.expr, {name: client.get(name) for name in case.inputs})
    for name, wanted in zip(case.output_names, expected, strict=True):
        if fault := oracle.mismatch(client.get(name), wanted):
            raise MismatchError(f"{name} {fault}")
