"""What the daemon holds during the soak, and whether that is flat."""

import statistics
from collections.abc import Iterator

from tests.support.daemon import Daemon
from tests.support.processes import family_resident_bytes
from tests.support.rpc import MIB, Client, Fields

COUNTERS = ("device_bytes_used", "shared_bytes_used")

# What a gauge may rise by under load, beyond a share of itself, for each client: which transfers
# and connections happen to be open at a sample is chance.
SLACK_SHARE = 0.1
SLACK = {
    "resident_bytes": MIB / 2,
    "device_bytes_used": MIB / 2,
    "shared_bytes_used": MIB / 2,
    "descriptors": 1 / 4,
}
FEWEST_SAMPLES = 30


def read_gauges(daemon: Daemon, watchers: list[Client]) -> Fields:
    """There is a watcher in each account."""
    accounts = [watcher.stats() for watcher in watchers]
    return {
        "resident_bytes": family_resident_bytes(daemon.pid),
        **{name: sum(stats[name] for stats in accounts) for name in COUNTERS},
        "descriptors": daemon.descriptor_count(),
    }


def early_and_late(samples: list[Fields], gauge: str) -> tuple[float, float]:
    """The medians of the first third and of the last."""
    figures = [sample[gauge] for sample in samples]
    third = max(len(figures) // 3, 1)
    return statistics.median(figures[:third]), statistics.median(figures[-third:])


def rises(samples: list[Fields], clients: int) -> Iterator[str]:
    """Too few samples show no trend."""
    if len(samples) < FEWEST_SAMPLES:
        return
    for gauge, slack in SLACK.items():
        early, late = early_and_late(samples, gauge)
        if late > early * (1 + SLACK_SHARE) + slack * clients:
            yield f"{gauge} rose from {early:,.0f} to {late:,.0f} under load"


def leftovers(before: Fields, after: Fields) -> Iterator[str]:
    """At rest, all but resident memory must be back exactly. malloc keeps some of that."""
    for gauge in (*COUNTERS, "descriptors"):
        if after[gauge] > before[gauge]:
            yield f"{gauge} was {before[gauge]:,} at rest before, and {after[gauge]:,} after"
