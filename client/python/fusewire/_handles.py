"""Resident tensors, and the places that `into` can name."""

import enum
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import numpy as np

from ._arrays import Array


class Resident:
    """A tensor on the device, to pass in place of an array.

    `dtype` and `shape` are those of the last write through this handle, or else None. One that
    was made without a name is dropped when the handle is.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.dtype: np.dtype[Any] | None = None
        self.shape: tuple[int, ...] | None = None

    def __repr__(self) -> str:
        known = "" if self.shape is None else f", {self.dtype}{list(self.shape)}"
        return f"Resident({self.name!r}{known})"

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(f"{self!r} is on the device; fetch it with the client's get()")


class Temporary(Resident):
    """Its name is known to this handle alone, so its dtype and shape are never out of date."""

    def __reduce__(self) -> Any:
        raise TypeError("a resident tensor without a name cannot be copied; name it '/something'")


@dataclass(frozen=True)
class Add:
    """For `into`: adds the output to a resident tensor."""

    tensor: Resident | str


@dataclass(frozen=True)
class Rows:
    """For `into`: writes the output over a resident tensor's rows from `start` on."""

    tensor: Resident | str
    start: int


class Keep(enum.Enum):
    KEEP = enum.auto()


KEEP = Keep.KEEP
"""For `into`: keeps the output on the device, under a new handle."""

Target: TypeAlias = Resident | str | Add | Rows | Keep | Array | None
Into: TypeAlias = Target | tuple[Target, ...] | list[Target]


def handle_of(tensor: Resident | str) -> Resident:
    return tensor if isinstance(tensor, Resident) else Resident(tensor)
