"""The kinds of work. Each declares its operands and outputs to a draft, and gives an expression."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tests.bench.sweep.draft import Draft
from tests.bench.workloads import Tensor
from tests.support.oracle import DTYPES, FLOATS

# What a GPU can keep on chip between a reduction and the use of its result.
HELD_ELEMENTS = 262_144
HELD_ROWS = 1_024
TWO_PASS_RULE = (
    f"A normalization takes two passes if its axis is longer than {HELD_ROWS:,} and, together with "
    f"the axes after it, spans more than {HELD_ELEMENTS:,} elements. Its floor counts the input "
    "twice."
)


def _by_dtype(d: Draft, bools: list[str], numbers: list[str], floats: Sequence[str] = ()) -> str:
    """One of the expressions that the dtype allows. Floats allow those of all numbers too."""
    if d.dtype == "bool":
        return d.random.choice(bools)
    return d.random.choice([*numbers, *floats] if d.dtype in FLOATS else numbers)


def _unary(d: Draft, x: str) -> str:
    return _by_dtype(d, [f"~{x}"], [f"{x} + 1", f"{x} * 3 + 1", f"maximum({x}, 2)"], [f"exp({x})"])


def _binary(d: Draft, x: str, y: str) -> str:
    numbers = [f"{x} + {y}", f"{x} * {y} + 1", f"maximum({x}, {y})"]
    return _by_dtype(d, [f"{x} & {y}", f"{x} ^ {y}"], numbers, [f"{x} / ({y} + 2)"])


def elementwise(d: Draft) -> str:
    names = "xyz"[: d.random.randint(1, 3)]
    for name in names:
        d.read(name)
    d.write()
    if len(names) == 3:
        return _by_dtype(d, ["x & y | z"], ["x * y + z", "where(x > y, x, z)"])
    return _binary(d, *names) if len(names) == 2 else _unary(d, "x")


def broadcast(d: Draft) -> str:
    axes = d.axes(most=d.rank - 1)
    is_outer = d.random.random() < 0.25
    d.read("x", d.collapsed(set(range(d.rank)) - set(axes)) if is_outer else d.shape)
    d.read("y", d.collapsed(axes))
    d.write()
    return _binary(d, "x", "y")


def cast(d: Draft) -> str:
    other = d.random.choice([dtype for dtype in DTYPES if dtype != d.dtype])
    d.read("x")
    if d.random.random() < 0.5:
        d.write(other)
        return f"astype(x, {other})"
    d.read("y", dtype=other)
    d.write()
    return _binary(d, "x", f"astype(y, {d.dtype})")


def sliced(d: Draft) -> str:
    is_shift = d.random.random() < 0.5
    d.read("x", misaligned=is_shift)
    d.write()
    return _unary(d, "x" if is_shift else f"flip(x, {d.axes()})")


def stencil(d: Draft) -> str:
    axes = [axis for axis in d.axes() if d.shape[axis] > 2]
    d.read("x")
    if not axes or d.random.random() < 0.4:
        along = d.axis()
        d.write(shape=tuple(size - (axis == along) for axis, size in enumerate(d.shape)))
        return f"diff(x, axis={along})"

    def shifted(along: int | None = None, cut: str = "") -> str:
        cuts = (cut if a == along else "1:-1" if a in axes else ":" for a in range(d.rank))
        return f"x[{', '.join(cuts)}]"

    inner = Tensor(d.dtype, tuple(size - 2 * (a in axes) for a, size in enumerate(d.shape)))
    d.write(shape=inner.shape)
    # The interior and its faces: edges and corners are no element's neighbors.
    d.read_bytes = inner.size_bytes + sum(2 * inner.size_bytes // inner.shape[a] for a in axes)
    terms = [shifted(), *(shifted(axis, cut) for axis in axes for cut in ("2:", ":-2"))]
    return (" ^ " if d.dtype == "bool" else " + ").join(terms)


def permute(d: Draft) -> str:
    order = list(range(d.rank))
    while order == sorted(order):
        d.random.shuffle(order)
    moved = f"permute_dims(x, {tuple(order)})"
    d.read("x")
    d.write()
    if d.random.random() < 0.7:
        return d.random.choice([moved, _unary(d, moved)])
    d.read("y", tuple(d.shape[axis] for axis in order))
    return _binary(d, moved, "y")


def _reductions(d: Draft, *calls: tuple[str, str, str]) -> str:
    """Each call is a function, its operand and a dtype as wide as its result."""
    axes = d.axes()
    d.read("x")
    for _, _, dtype in calls:
        d.write(dtype, d.collapsed(axes))
    return ", ".join(f"{function}({operand}, axis={axes})" for function, operand, _ in calls)


def reduce(d: Draft) -> str:
    rare = "x" if d.dtype == "bool" else "x > 0.99" if d.dtype in FLOATS else "x > 98"
    calls = [("sum", "x", d.summed_dtype), ("max", "x", d.dtype), ("any", rare, "bool")]
    return _reductions(d, d.random.choice(calls))


def argmax(d: Draft) -> str:
    return _reductions(d, (d.random.choice(["argmax", "argmin"]), "x", "int64"))


def dot(d: Draft) -> str:
    product = d.random.choice(["x * x", "x * y"])
    if "y" in product:
        d.read("y", d.random.choice([d.shape, d.collapsed(d.axes())]))
    return _reductions(d, ("sum", product, d.summed_dtype))


def siblings(d: Draft) -> str:
    calls = [("min", "x", d.dtype), ("max", "x", d.dtype), ("argmax", "x", "int64")]
    calls += [("sum", "x", d.summed_dtype), ("sum", "x * x", d.summed_dtype)]
    return _reductions(d, *d.random.sample(calls, d.random.randint(2, 3)))


def moments(d: Draft) -> str:
    functions = d.random.choice([["mean", "var"], ["mean", "var"], ["mean"], ["std"]])
    return _reductions(d, *((function, "x", d.summed_dtype) for function in functions))


def logsumexp(d: Draft) -> str:
    return _reductions(d, ("logsumexp", "x", d.dtype))


def normalize(d: Draft) -> str:
    axis = d.random.choice([d.rank - 1, d.axis()])
    d.read("x")
    d.write()
    if d.shape[axis] > HELD_ROWS and math.prod(d.shape[axis:]) > HELD_ELEMENTS:
        d.reread_bytes = d.read_bytes
    along = f"axis={axis}, keepdims=True"
    floats = [
        f"softmax(x, axis={axis})",
        f"(x - mean(x, {along})) / std(x, {along})",
        f"x / sqrt(mean(x * x, {along}) + 1e-6)",
    ]
    return _by_dtype(d, [f"x ^ max(x, {along})"], [f"x - max(x, {along})"], floats)


def margins(d: Draft) -> str:
    axes = d.axes(most=d.rank - 1)
    both = (axes, tuple(axis for axis in range(d.rank) if axis not in axes))
    function, dtype = d.random.choice([("sum", d.summed_dtype)] * 2 + [("max", d.dtype)])
    d.read("x")
    for side in both:
        d.write(dtype, d.collapsed(side))
    return ", ".join(f"{function}(x, axis={side})" for side in both)


def scan(d: Draft) -> str:
    d.read("x")
    d.write(d.summed_dtype)
    return f"cumulative_sum({d.random.choice(['x', 'x', 'x * x'])}, axis={d.axis()})"


@dataclass(frozen=True)
class Kind:
    draw: Callable[[Draft], str]
    least_rank: int = 1
    # Floats come up more often, as they do in use.
    dtypes: Sequence[str] = (*DTYPES, *FLOATS, "float32", "float32")


KINDS = {
    "elementwise": Kind(elementwise),
    "broadcast": Kind(broadcast, least_rank=2),
    "cast": Kind(cast),
    "slice": Kind(sliced),
    "stencil": Kind(stencil),
    "permute": Kind(permute, least_rank=2),
    "reduce": Kind(reduce),
    "argmax": Kind(argmax),
    "dot": Kind(dot),
    "siblings": Kind(siblings),
    "moments": Kind(moments),
    "logsumexp": Kind(logsumexp, dtypes=FLOATS),
    "normalize": Kind(normalize, dtypes=(*DTYPES, *FLOATS * 5)),
    "margins": Kind(margins, least_rank=2),
    "scan": Kind(scan),
}
