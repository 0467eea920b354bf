"""Times each workload's first call in a new daemon, which finds the kernels on disk."""

import time
from collections.abc import Iterator
from functools import partial

from tests.bench.device_inputs import make_inputs
from tests.bench.through_daemon import DaemonMeasurement, drop, resident_request, run_each
from tests.bench.workloads import Workload
from tests.support.daemon import Daemon
from tests.support.rpc import Client

WHAT_IS_TIMED = (
    "A first call from disk is one `eval`, from request to reply, in a new daemon on the same "
    "cache directory that has just made the inputs. It plans, reads and loads the kernels, and "
    "runs them; the daemon's counters confirm that it compiles none."
)


def time_from_disk(
    daemon: Daemon, workloads: list[Workload]
) -> Iterator[tuple[Workload, DaemonMeasurement]]:
    """The daemon must have run the workloads. It is restarted."""
    daemon.stop()
    daemon.start()
    return run_each(daemon, workloads, lambda client: partial(_first_call, client))


def _first_call(client: Client, workload: Workload, measurement: DaemonMeasurement) -> None:
    make_inputs(client, workload)
    request = resident_request(workload)
    before = client.stats()
    start = time.perf_counter()
    client.call("eval", **request)
    elapsed_ms = (time.perf_counter() - start) * 1e3
    after = client.stats()
    drop(client, workload)

    if after["kernels_compiled"] > before["kernels_compiled"]:
        measurement.failure = "compiled again after a restart"
    # None is read on the CPU, or if an earlier workload has loaded the same kernels.
    elif after["kernels_read_from_disk"] > before["kernels_read_from_disk"]:
        measurement.from_disk_ms = elapsed_ms
