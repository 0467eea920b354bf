"""Programs of two lengths, a factor of ten apart, to show planning that is worse than linear."""

import time
from collections.abc import Callable, Iterator

from tests.bench.figures import cell, table
from tests.support.rpc import Client

FACTOR = 10
MATRIX = {"dtype": "float32", "shape": [301, 77]}


def steps(step: str) -> Callable[[int], str]:
    return lambda count: "\n".join(["y = x", *(step.format(i=i) for i in range(count)), "y"])


def joined(term: str, joint: str, around: str = "{}") -> Callable[[int], str]:
    return lambda count: around.format(joint.join(term.format(i=i) for i in range(count)))


# The most steps that the language's limits allow, roughly, and the text for some number of them.
PROGRAMS: dict[str, tuple[int, Callable[[int], str]]] = {
    "A chain of arithmetic": (20_000, steps("y = y * x + {i}")),
    "A chain of composite functions": (5_000, steps("y = gelu(y) + {i}")),
    "One long sum": (20_000, joined("x * {i}", " + ")),
    "Views of views": (10_000, steps("y = y[::-1].T")),
    "Reshapes of transposes": (2_000, steps("y = y.T.reshape(301, 77)")),
    "Stencils in a row": (2_000, steps("y = roll(y, 1, axis=0) + y")),
    "Reductions in a row": (2_000, steps("y = y - max(y, axis=1, keepdims=True)")),
    "Reductions along both axes": (2_000, steps("y = y / sum(y, axis={i} % 2, keepdims=True)")),
    "Independent reductions, added": (5_000, joined("sum(x + {i})", " + ")),
    "Many outputs": (1_000, joined("sum(x + {i}, axis=0)", ", ")),
    "Many parts of a concatenation": (5_000, joined("x + {i}", ", ", "concat([{}])")),
    "A list of numbers": (60_000, joined("{i}.5", ", ", "asarray([{}])")),
    "Gathers in a row": (2_000, steps("y = y[argmax(y, axis=1)]")),
    "Sorts in a row": (1_000, steps("y = sort(y + {i}, axis=1)")),
}


def prepare_ms(client: Client, text: str) -> float:
    start_s = time.perf_counter()
    client.call("prepare", expr=text, inputs={"x": MATRIX})
    return (time.perf_counter() - start_s) * 1e3


def measure(client: Client, scale: float) -> str:
    def rows() -> Iterator[list[str]]:
        for name, (most, write) in PROGRAMS.items():
            count = max(int(most * scale) // FACTOR, 1)
            short_ms = prepare_ms(client, write(count))
            long_ms = prepare_ms(client, write(FACTOR * count))
            times = [cell(short_ms, ",.1f"), cell(long_ms, ",.1f"), cell(long_ms / short_ms, ".1f")]
            yield [name, f"{FACTOR * count:,}", *times]

    return table(["program", "steps", "a tenth of them, ms", "all, ms", "ratio"], rows())
