"""Arrays in memory that the daemon shares."""

import mmap

import numpy as np

from ._arrays import Array

_ALIGNMENT_BYTES = 16


class Region(mmap.mmap):
    """Lives as long as any array over it."""

    owner: object
    number: int
    address: int


def map_region(descriptor: int, owner: object, number: int) -> Region:
    region = Region(descriptor, 0)
    region.owner, region.number = owner, number
    region.address = np.frombuffer(region, np.uint8).ctypes.data
    return region


def find_place(array: Array, owner: object) -> tuple[int, int] | None:
    """The region and offset of an array in C order, if the owner's daemon can reach it there."""
    base: object = array.base
    while isinstance(base, np.ndarray):
        base = base.base
    if type(base) is not Region or base.owner is not owner:
        return None
    offset = 0 if array.nbytes == len(base) else array.ctypes.data - base.address
    return None if offset % _ALIGNMENT_BYTES or not array.size else (base.number, offset)
