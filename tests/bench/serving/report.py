"""The serving benchmark's figures, as Markdown."""

from dataclasses import dataclass, field

from tests.bench.figures import cell, ratio, table
from tests.bench.serving.job import CLIENTS, Column
from tests.support.rpc import MIB, Fields

WAYS = {"shared": "Shared memory", "unix": "Unix socket", "tcp": "TCP on loopback"}


@dataclass
class Report:
    bulk_bytes: int
    columns: dict[str, Column] = field(default_factory=dict)
    loads: list[tuple[str, Fields]] = field(default_factory=list)
    transfers: list[Fields] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def as_markdown(self) -> str:
        notes = "\n".join(f"- {note}" for note in self.notes)
        return "\n\n".join([self._comparison(), self._transfers(), self._loads(), notes]) + "\n"

    def _comparison(self) -> str:
        lines = [
            ("4 KiB, one client, median, µs", "p50_us", ".1f"),
            ("The same, p99", "p99_us", ".1f"),
            (f"4 KiB, {CLIENTS} clients, requests/s", "crowd_per_s", ",.0f"),
            ("The same, 32 in flight each", "pipelined_per_s", ",.0f"),
            (f"{self.bulk_bytes // MIB} MiB, GB/s", "bulk_gb_s", ".2f"),
            (f"GPU memory with {CLIENTS} clients, MiB", "gpu_memory_mib", ",.0f"),
        ]
        rows = (
            [label, *(cell(getattr(column, key), spec) for column in self.columns.values())]
            for label, key, spec in lines
        )
        return table(["", *self.columns], rows)

    def _transfers(self) -> str:
        def with_share(transfer: Fields, key: str) -> str:
            share = ratio(transfer[key], transfer["plain"])
            return f"{transfer[key]:.2f}" + (f" ({share:.0%})" if share else "")

        keys = ["up", "down", "down_checked"]
        rows = (
            [WAYS[t["way"]], cell(t["plain"], ".2f"), *(with_share(t, key) for key in keys)]
            for t in self.transfers
        )
        title = f"{self.bulk_bytes // MIB} MiB, GB/s"
        return table([title, "plain copy", "to the daemon", "back", "back, and compared"], rows)

    def _loads(self) -> str:
        header = ["load", "clients", "depth", "requests/s", "p50, µs", "p99, µs", "launches each"]
        rows = (
            [
                name,
                f"{load['clients']:,}",
                str(load["depth"]),
                f"{load['requests_per_second']:,.0f}",
                f"{load['p50_us']:,.1f}",
                f"{load['p99_us']:,.1f}",
                f"{load['server']['launches']:.2f}",
            ]
            for name, load in self.loads
        )
        return table(header, rows)
