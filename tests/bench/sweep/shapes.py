"""Random shapes, with the sizes at which schedules tend to change or to leave a remainder."""

import math
from random import Random

TINY = (2, 20)
TINY_SHARE = 0.3

Shape = tuple[int, ...]


def log_uniform(random: Random, low: float, high: float) -> float:
    return low * math.pow(high / low, random.random())


def draw_shape(random: Random, rank: int, elements: float) -> Shape:
    """About `elements` in all, and no size under 2.

    What is taken from `random` does not depend on `elements`, so the same state with another count
    gives a like shape.
    """
    sizes = []
    for axes_left in range(rank, 0, -1):
        style = random.choice((_prime, _power_of_two, _round, round))
        tiny, is_tiny = random.randint(*TINY), random.random() < TINY_SHARE
        # An even share on average, or the first axes would leave little for the rest.
        share = log_uniform(random, 2, max(2, elements ** (2 / axes_left) / 2))
        size = style(max(2, elements)) if axes_left == 1 else tiny if is_tiny else style(share)
        sizes.append(size)
        elements /= size
    random.shuffle(sizes)
    return tuple(sizes)


def _prime(near: float) -> int:
    size = round(near)
    while any(size % factor == 0 for factor in range(2, math.isqrt(size) + 1)):
        size += 1
    return size


def _power_of_two(near: float) -> int:
    return 1 << round(math.log2(near))


def _round(near: float) -> int:
    """One digit and then zeros."""
    return round(round(near, -int(math.log10(near))))
