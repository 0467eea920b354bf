"""What a process uses together with its descendants, such as a daemon with its compilers."""

import os
from contextlib import suppress
from pathlib import Path

# Places among the fields of /proc/PID/stat that follow the name.
PARENT, TICKS, RESIDENT_PAGES = 1, slice(11, 15), 21


def _family(ancestor: int) -> list[list[str]]:
    everyone = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended since it was listed.
            everyone[path.name] = (path / "stat").read_bytes().rpartition(b")")[2].decode().split()
    members = [str(ancestor)]
    for member in members:
        members += [pid for pid, fields in everyone.items() if fields[PARENT] == member]
    return [everyone[member] for member in members]


def descendant_count(pid: int) -> int:
    return len(_family(pid)) - 1


def family_ticks(pid: int) -> int:
    """Of processor time, also of the descendants that have ended."""
    return sum(int(ticks) for fields in _family(pid) for ticks in fields[TICKS])


def family_resident_bytes(pid: int) -> int:
    return sum(int(fields[RESIDENT_PAGES]) for fields in _family(pid)) * os.sysconf("SC_PAGESIZE")
