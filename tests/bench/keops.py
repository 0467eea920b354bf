"""The pairwise workloads as a user of KeOps would write them, with LazyTensors."""

from collections.abc import Callable
from typing import Any


def _pairs(x: Any, y: Any) -> tuple[Any, Any]:
    from pykeops.torch import LazyTensor

    return LazyTensor(x[:, None, :]), LazyTensor(y[None, :, :])


def _squared_distances(x: Any, y: Any) -> Any:
    x_i, y_j = _pairs(x, y)
    return ((x_i - y_j) ** 2).sum(-1)


def _warm_up(x: Any) -> Any:
    x_i, x_j = _pairs(x, x)
    return (x_i | x_j).cos().sum(dim=1)


# KeOps always reduces over one side of the pairs, so it cannot give a matrix of distances.
FORMULAS: dict[str, Callable[..., Any]] = {
    "warm_up": _warm_up,
    "kernel_density": lambda x, y: (-_squared_distances(x, y)).exp().sum(dim=1).view(-1),
    "nearest_centroid": lambda x, c: _squared_distances(x, c).argmin(dim=1).view(-1),
}
