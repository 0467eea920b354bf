"""The sharing benchmark's figures, as Markdown."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tests.bench.figures import cell, table
from tests.bench.sharing.gauges import FEWEST_SAMPLES, early_and_late
from tests.bench.sharing.good_clients import GOOD_CLIENTS
from tests.bench.sharing.soak import Soak
from tests.support.rpc import MIB, Fields

# The heading and the unit of each.
GAUGES = {
    "resident_bytes": ("Resident memory, MiB", MIB),
    "device_bytes_used": ("Device memory, MiB", MIB),
    "shared_bytes_used": ("Shared memory, MiB", MIB),
    "descriptors": ("Descriptors", 1),
}
OTHER_CALLS = {
    "put_ms": "put",
    "get_ms": "get",
    "middling_ms": "0.1 ms of work",
    "new_ms": "a new expression",
}


@dataclass
class Report:
    latencies: list[Fields] = field(default_factory=list)
    shares: list[Fields] = field(default_factory=list)
    stops: list[Fields] = field(default_factory=list)
    soak: Soak | None = None
    faults: list[str] = field(default_factory=list)

    def as_markdown(self) -> str:
        parts = [self._latencies(), self._other_calls(), self._shares()] if self.latencies else []
        parts += [self._stops()] if self.stops else []
        parts += _soak_parts(self.soak) if self.soak and self.soak.after else []
        faults = (f"- {fault}" for fault in self.faults)
        return "\n\n".join([*parts, "\n".join([f"faults: {len(self.faults)}", *faults])]) + "\n"

    def _latencies(self) -> str:
        rows = (
            [
                load["beside"],
                *(cell(load[key], ",") for key in ("requests", "unsent")),
                *(cell(load[key] / 1000, ",.2f") for key in ("p50_us", "p99_us", "max_us")),
            ]
            for load in self.latencies
        )
        return table(["4 KiB beside", "requests", "unsent", "p50, ms", "p99, ms", "most, ms"], rows)

    def _other_calls(self) -> str:
        rows = (
            [load["beside"], *(cell(load[key], ",.2f") for key in OTHER_CALLS)]
            for load in self.latencies
        )
        return table(["Slowest in ms, beside", *OTHER_CALLS.values()], rows)

    def _shares(self) -> str:
        rows = (
            [
                share["contest"],
                *(cell(share[side], ",") for side in ("modest", "pushy")),
                cell(share["modest"] / max(share["modest"] + share["pushy"], 1), ".0%"),
            ]
            for share in self.shares
        )
        return table(["Requests answered", "the modest", "the other", "share of the modest"], rows)

    def _stops(self) -> str:
        figures = {"whole_ms": ",.0f", "stopped": ",", "reply_ms": ",.1f", "free_ms": ",.1f"}
        rows = (
            [stop["work"], stop["by"], *(cell(stop[key], spec) for key, spec in figures.items())]
            for stop in self.stops
        )
        header = ["Stopping", "by", "unstopped, ms", "requests stopped", "reply, ms", "free, ms"]
        return table(header, rows, text_columns=2)


def _soak_parts(soak: Soak) -> Iterator[str]:
    def gauge_row(gauge: str) -> list[str]:
        heading, unit = GAUGES[gauge]
        loaded = early_and_late(soak.samples, gauge) if soak.samples else ()
        figures = [cell(figure / unit) for figure in loaded] or ["-", "-"]
        return [heading, cell(soak.before[gauge] / unit), *figures, cell(soak.after[gauge] / unit)]

    rows = (
        [
            kind,
            "good" if kind in GOOD_CLIENTS else "bad",
            str(count),
            f"{soak.rounds.get(kind, 0):,}",
        ]
        for kind, count in soak.population.items()
    )
    title = f"Soak of {soak.duration_s:g} s over {', '.join(soak.ways)}"
    yield table([title, "", "clients", "rounds"], rows, text_columns=2)
    header = ["", "at rest before", "first third", "last third", "at rest after"]
    yield table(header, map(gauge_row, GAUGES))
    if len(soak.samples) < FEWEST_SAMPLES:
        yield "The soak was too short to judge a trend under load."
