"""Random expressions with their inputs. A seed gives the same case every time."""

import math
import random
from typing import Any

import numpy as np

from tests.support.data import sample
from tests.support.estimate import Estimate, astype, is_float, tensor
from tests.support.oracle import DTYPES, FLOATS, REFUSALS, is_decisive, unrounded
from tests.support.rpc import Array

SIZES = [1, 2, 3, 4, 5, 7, 8, 12, 13, 16, 31, 32, 33, 48, 64, 67, 100, 128, 257, 512, 1031, 4096]
# Scans are cut into pieces beyond a row of 65,536 and a column of 1,024.
LONG_SHAPES = [[65_536], [65_537], [81_920], [2, 65_541], [1024, 3], [1025, 4], [2, 1281, 5]]
UNARY = [
    *("negative", "abs", "sign", "square", "floor", "ceil", "sqrt"),
    *("exp", "log1p", "sin", "tanh", "isnan", "logical_not"),
    *("exp2", "cbrt", "deg2rad", "reciprocal", "round", "nan_to_num", "rsqrt", "erfc"),
    *("sigmoid", "relu", "leaky_relu", "elu", "selu", "gelu", "silu", "softplus", "softsign"),
    *("hard_tanh", "hard_sigmoid"),
]
OPERATORS = ["+", "+", "-", "-", "*", "*", "/", "//", "%", "<", ">=", "==", "&", "|", "^"]
BINARY = ["minimum", "maximum", "hypot", "logaddexp"]
FOLDS = ["sum", "sum", "sum", "mean", "min", "max", "max", "prod", "var", "all", "any"]
RARER_FOLDS = [
    *("nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax"),
    *("std", "count_nonzero", "logsumexp", "linalg.vector_norm"),
    *("bitwise_and.reduce", "bitwise_or.reduce", "bitwise_xor.reduce"),
]
SCANS = ["cumsum", "cumsum", "cumsum", "cumprod", "nancumsum"]
PAD_MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]
NUMBERS = ["2", "3", "-1", "0.5", "1.25"]


class Case:
    """Grows one assignment at a time, keeping those to which NumPy has a decisive answer."""

    def __init__(self, seed: int, max_elements: int) -> None:
        self._random = random.Random(seed)
        self._max_elements = max_elements
        self._statements: list[str] = []
        self._values: dict[str, Estimate] = {}
        self.inputs: dict[str, Any] = {}

        shape = self._shape()
        self._max_elements = max(max_elements, math.prod(shape))
        self._add_input(shape)
        length = self._random.randint(2, 7)
        while len(self._statements) < length:
            self._try_statement()
        assigned = [name for name in self._values if name not in self.inputs]
        outputs = [name for name in assigned[:-1] if self._random.random() < 0.3] + assigned[-1:]
        self.expr = "; ".join([*self._statements, ", ".join(outputs)])

    def _shape(self) -> list[int]:
        if self._random.random() < 0.04:
            return self._random.choice(LONG_SHAPES)
        while True:
            (rank,) = self._random.choices(range(6), weights=[1, 6, 15, 10, 5, 5])
            shape = self._random.choices(SIZES, k=rank)
            if shape and self._random.random() < 0.03:
                shape[self._random.randrange(len(shape))] = 0
            if math.prod(size or 1 for size in shape) <= self._max_elements:
                return shape

    def _add_input(self, shape: list[int]) -> str:
        dtype = self._random.choice([*DTYPES, *["float32"] * 8])
        array = sample(dtype, *shape, seed=self._random.getrandbits(32))
        if array.size and is_float(array.dtype) and self._random.random() < 0.15:
            for special in self._random.choices([np.nan, np.nan, np.inf, -np.inf, -0.0], k=3):
                array.flat[self._random.randrange(array.size)] = special
        return self._named(array)

    def _named(self, array: Array) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs[name] = array
        self._values[name] = tensor(array)
        return name

    def _try_statement(self) -> None:
        names = list(self._values)
        x = names[-1] if self._random.random() < 0.7 else self._random.choice(names)
        shape = list(self._values[x].shape)
        steps = [self._elementwise] * 4 + [self._creation]
        if shape:
            steps += [self._reduction, self._qualified_reduction, self._normalization, self._scan]
            steps += [self._view] * 3 + [self._joining, self._shifting, self._gather]
            steps += [self._ordering, self._quantile, self._grouping, self._window]
        before = dict(self._values), dict(self.inputs)
        expr = self._random.choice(steps)(x, shape)
        if (value := self._decisive_value(expr)) is not None:
            name = f"t{len(self._statements)}"
            self._statements.append(f"{name} = {expr}")
            self._values[name] = value
        else:
            self._values, self.inputs = before

    def _decisive_value(self, expr: str) -> Estimate | None:
        try:
            (x,) = unrounded(expr, self._values)
        except REFUSALS:
            return None
        with np.errstate(all="ignore"):
            fits = x.values.size <= 2 * self._max_elements
            return x if fits and is_decisive(astype(x, x.dtype)) else None

    def _partner(self, shape: list[int]) -> str:
        """A number, an earlier value or a new input, that broadcasts to `shape`."""
        roll = self._random.random()
        if roll < 0.2:
            return self._random.choice(NUMBERS)
        if roll < 0.6:
            return self._random.choice(
                [name for name, value in self._values.items() if _stretches(value.shape, shape)]
            )
        trailing = shape[self._random.choice([0, self._random.randint(0, len(shape))]) :]
        return self._add_input([size if self._random.random() < 0.7 else 1 for size in trailing])

    def _axes(self, shape: list[int]) -> tuple[int, ...]:
        return tuple(self._random.sample(range(len(shape)), self._random.randint(1, len(shape))))

    def _axis(self, shape: list[int]) -> int:
        return self._random.randrange(-len(shape), len(shape))

    def _elementwise(self, x: str, shape: list[int]) -> str:
        choice = self._random.choice
        match self._random.randrange(8):
            case 0 | 4:
                return f"{choice(UNARY)}({x})"
            case 1:
                return f"astype({x}, {choice(DTYPES)})"
            case 2:
                return f"{choice(BINARY)}({x}, {self._partner(shape)})"
            case 3:
                return f"where({x} > {self._partner(shape)}, {x}, {self._partner(shape)})"
            case _:
                return f"{x} {choice(OPERATORS)} {self._partner(shape)}"

    def _reduction(self, x: str, shape: list[int]) -> str:
        axes = self._axes(shape)
        keepdims = self._random.random() < 0.5
        if self._random.random() < 0.2:
            fold = self._random.choice(["argmin", "argmax"])
            return f"{fold}({x}, axis={self._random.choice([None, *axes])}, keepdims={keepdims})"
        return f"{self._random.choice(FOLDS)}({x}, axis={axes}, keepdims={keepdims})"

    def _qualified_reduction(self, x: str, shape: list[int]) -> str:
        choice = self._random.choice
        arguments = f"{x}, axis={self._axes(shape)}, keepdims={choice([False, True])}"
        mask = f"where=({x} > {self._partner(shape)})"
        match self._random.randrange(8):
            case 0 | 1:
                return (
                    f"{choice(['sum', 'prod', 'mean', 'var', 'all', 'any'])}({arguments}, {mask})"
                )
            case 2:
                return f"{choice(['min', 'max'])}({arguments}, {mask}, initial=1)"
            case 3:
                fold, dtypes = choice([("sum", DTYPES), ("prod", DTYPES), ("mean", FLOATS)])
                return f"{fold}({arguments}, dtype={choice(dtypes)})"
            case 4:
                return f"vecdot({x}, {self._add_input(shape[-1:])})"
            case _:
                return f"{choice(RARER_FOLDS)}({arguments})"

    def _scan(self, x: str, shape: list[int]) -> str:
        choice, axis = self._random.choice, self._axis(shape)
        match self._random.randrange(6):
            case 0:
                return f"cumulative_sum({x}, axis={axis}, include_initial=True)"
            case 1:
                return f"{choice(SCANS)}({x}, axis={choice([axis, None])}, dtype={choice(DTYPES)})"
            case _:
                return f"{choice(SCANS)}({x}, axis={axis})"

    def _joining(self, x: str, shape: list[int]) -> str:
        axis = self._axis(shape)
        alike = [name for name, value in self._values.items() if list(value.shape) == shape]
        parts = [x, *self._random.choices(alike, k=self._random.randint(0, 2))]
        match self._random.randrange(4):
            case 0:
                return f"stack([{', '.join(parts)}], axis={self._axis([*shape, 1])})"
            case 1:
                return f"tile({x}, {tuple(self._random.choices([1, 1, 2, 3], k=len(shape)))})"
            case _:
                other = list(shape)
                other[axis] = self._random.choice([0, 1, 3, 4, 16])
                if math.prod(other) <= self._max_elements:
                    parts.insert(self._random.randint(0, 1), self._add_input(other))
                return f"concat([{', '.join(parts)}], axis={axis})"

    def _shifting(self, x: str, shape: list[int]) -> str:
        choice, axis = self._random.choice, self._axis(shape)
        match self._random.randrange(4):
            case 0:
                return f"roll({x}, {self._random.randint(-40, 40)}, axis={choice([axis, None])})"
            case 1:
                return f"diff({x}, n={choice([1, 1, 2])}, axis={axis})"
            case 2:
                return f"repeat({x}, {choice([1, 2, 3])}, axis={axis})"
            case _:
                widths = tuple(tuple(self._random.choices([0, 0, 1, 2, 4], k=2)) for _ in shape)
                return f"pad({x}, {widths}, mode='{choice(PAD_MODES)}')"

    def _gather(self, x: str, shape: list[int]) -> str:
        axis = self._axis(shape)
        size = max(shape[axis], 1)
        picks = [self._random.randrange(-size, size) for _ in range(self._random.randint(1, 6))]
        match self._random.randrange(4):
            case 0:
                return f"{x}[{':, ' * (axis % len(shape))}{picks}]"
            case 1:
                return f"take_along_axis({x}, argmax({x}, {axis}, keepdims=True), axis={axis})"
            case 2:
                indexes = sample("int64", *shape, seed=picks[0]) % size
                return f"take_along_axis({x}, {self._named(indexes)}, axis={axis})"
            case _:
                indexes = np.array(picks, self._random.choice(["int32", "int64"]))
                return f"take({x}, {self._named(indexes)}, axis={axis})"

    def _ordering(self, x: str, shape: list[int]) -> str:
        choice, axis = self._random.choice, self._axis(shape)
        whole = f"{choice(['sort', 'argsort'])}({x}, {axis}, descending={choice([False, True])})"
        match self._random.randrange(5):
            case 0:
                k = choice([1, 2, 10])
                return f"top_k({x}, {k}, {axis}, {choice([False, True])})[{choice([0, 1])}]"
            case 1:
                end = choice([":3", "-2:", "0", "-1", "1:6:2", ":-4:-1"])
                return f"{whole}[{':, ' * (axis % len(shape))}{end}]"
            case 2:
                table = self._add_input([choice(SIZES)])
                return f"searchsorted(sort({table}), {x}, '{choice(['left', 'right'])}')"
            case _:
                return whole

    def _quantile(self, x: str, shape: list[int]) -> str:
        choice = self._random.choice
        if 0 in shape:  # NumPy has no one rule for these.
            return x
        prefix = choice(["", "nan"])
        axes = f"axis={self._axes(shape)}, keepdims={choice([False, True])}"
        if self._random.random() < 0.4:
            return f"{prefix}median({x}, {axes})"
        method = choice(["linear", "linear", "lower", "nearest"])
        return f"{prefix}quantile({x}, {choice([0.3, 1.0, [0.1, 0.9]])}, {axes}, method='{method}')"

    def _grouping(self, x: str, shape: list[int]) -> str:
        choice = self._random.choice
        count = choice([1, 3, 10, 100, 5000])
        if count * math.prod(shape[1:]) > self._max_elements:
            count = 2
        leading = shape[: self._random.randint(1, len(shape))]
        keys = f"astype({self._add_input(leading)} * 37, int32) % {count}"
        if self._random.random() < 0.2:
            bins = choice(["7", "100, (-1, 2.5)", "[-1, 0, 0.5, 9]"])
            return f"histogram({x}, {bins}, weights={choice(['None', x])})[0]"
        if self._random.random() < 0.3:
            weights = choice(["None", f"ravel({x})"])
            return f"bincount(ravel(astype({x}, int64)) % {count}, {weights}, minlength={count})"
        return f"segment_{choice(['sum', 'sum', 'min', 'max'])}({x}, {keys}, {count})"

    def _window(self, x: str, shape: list[int]) -> str:
        choice = self._random.choice
        windows = f"sliding_window_view({x}, {choice([1, 2, 3, 5])}, {self._axis(shape)})"
        return choice([windows, f"{choice(FOLDS)}({windows}, axis=-1)"])

    def _creation(self, x: str, shape: list[int]) -> str:
        choice = self._random.choice
        last, dtype = shape[-1] if shape else 3, choice(DTYPES)
        made = [
            f"arange({last})",
            f"linspace(-1, 2, {last}, dtype={choice(FLOATS)})",
            f"full({tuple(shape)}, 3, dtype={dtype})",
            f"ones({last}, dtype={dtype})",
            f"zeros_like({x})",
            f"full_like({x}, 2, dtype={dtype})",
            f"eye({shape[-2] if len(shape) > 1 else 1}, {last}, k={choice([-1, 0, 2])})",
            str(self._random.choices([1, -2, 7, choice([3, 0.5])], k=last if last < 17 else 1)),
        ]
        return f"{x} {choice(['+', '-', '*', '<'])} {choice(made)}"

    def _normalization(self, x: str, shape: list[int]) -> str:
        axes = self._axes(shape)
        if self._random.random() < 0.3:
            return f"{self._random.choice(['softmax', 'log_softmax'])}({x}, axis={axes[0]})"
        return f"{x} - {self._random.choice(FOLDS)}({x}, axis={axes}, keepdims=True)"

    def _view(self, x: str, shape: list[int]) -> str:
        match self._random.randrange(5):
            case 0:
                order = self._random.sample(range(len(shape)), len(shape))
                return f"permute_dims({x}, {tuple(order)})"
            case 1:
                return f"reshape({x}, {self._factors(math.prod(shape))})"
            case 2 if 3 * math.prod(shape) <= self._max_elements:
                return f"broadcast_to({x}, {(3, *shape)})"
            case _:
                return f"{x}[{', '.join(self._index(size) for size in shape)}]"

    def _index(self, size: int) -> str:
        place = self._random.randrange(size) if size else ":"
        start = self._random.randint(0, size // 2)
        slices = [":", ":", ":", "::-1", "::2", "1:", ":-1", f"{start}:", f"{start}::3", "::-2"]
        return self._random.choice([*slices, "None, :", str(place)])

    def _factors(self, count: int) -> tuple[int, ...]:
        factors = []
        for _ in range(self._random.randrange(3)):
            factors.append(self._random.choice([size for size in SIZES if count % size == 0]))
            count //= factors[-1]
        return tuple(self._random.sample([*factors, count], len(factors) + 1))


def _stretches(shape: tuple[int, ...], target: list[int]) -> bool:
    try:
        return list(np.broadcast_shapes(shape, target)) == target
    except ValueError:
        return False
