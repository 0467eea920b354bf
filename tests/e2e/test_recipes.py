"""Every recipe of docs/recipes.md, taken from that page, against what its task means in NumPy."""

import json
import re

import numpy as np
import pytest

from tests.support import philox
from tests.support.daemon import ROOT
from tests.support.data import axis_masks, sample, with_nans
from tests.support.expect import on_every_backend
from tests.support.oracle import check, verify
from tests.support.rpc import resident

pytestmark = on_every_backend

ROW = re.compile(r"^\| (?!Task)(.+?) \| `(.+?)` \| (?:`(.+)` )?\|$", re.MULTILINE)
RECIPES = {task: rest for task, *rest in ROW.findall((ROOT / "docs/recipes.md").read_text())}

TENSORS = {
    "x": sample("float32", 5, 6, 40),
    "y": sample("float32", 5, 6, 40, seed=1),
    "half": sample("float16", 5, 6, 40),
    "bias": sample("float32", 40),
    "scale": sample("float32", 6, 1),
    "total": sample("float32", 6),
    "v": with_nans(sample("float32", 300), 0.1),
    "g": sample("int32", 300) % 8,
    "rows": sample("float32", 50, 40),
    "centers": sample("float32", 3, 40),
}
NUMBERS = {"seed": 11, "p": 0.25}
x, y, half, bias, scale, total, v, g, rows, centers = (t.astype(float) for t in TENSORS.values())
nearest = np.linalg.norm(rows[:, None] - centers, axis=-1).argmin(1)
cosines = rows @ bias / np.sqrt((rows**2).sum(1) * (bias**2).sum())
low, high = np.percentile(x.reshape(-1, 40), [1, 99], axis=0)


def with_derivative(function):
    return function(x), (function(x + 1e-6) - function(x - 1e-6)) / 2e-6


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(1, keepdims=True)


MEANINGS = {
    "Mean by group, passing over NaNs": [np.array([np.nanmean(v[g == i]) for i in range(8)])],
    "A histogram of weights, with its errors": [
        np.histogram(x, 10, (-2, 2), weights=y**power)[0] ** (1 / power) for power in (1, 2)
    ],
    "A step of k-means": [np.array([rows[nearest == i].mean(0) for i in range(3)])],
    "The ten most similar rows": [np.sort(cosines)[:-11:-1], np.argsort(cosines)[:-11:-1]],
    "Scale each channel by its percentiles": [(x - low) / (high - low)],
    "Rolling mean and spread": [
        np.array([fold(v[i : i + 30]) for i in range(271)]) for fold in (np.nanmean, np.nanstd)
    ],
    "A median filter": [
        np.median([x[:, i : i + 4, j : j + 38] for i in range(3) for j in range(3)], axis=0)
    ],
    "Ranks": [(x[..., None] > x[..., None, :]).sum(-1)],
    "Elementwise, with broadcasting": [np.tanh(x * scale + bias)],
    "Several outputs": [(x - y) ** 2, x > y],
    "In-place": [x - 0.1 * y],
    "Reorder axes and add one": [np.einsum("abc->cab", x).reshape(40, 1, 5, 6)],
    "Drop an axis of size 1": [scale[:, 0]],
    "Reduce by an axis mask": [np.einsum("abc->b", x)],
    "A pre-scalar op": [np.einsum("abc,abc->ac", x, x)],
    "An accumulator dtype": [x.sum(0)],
    "Empty axes": [np.zeros((5, 40)), np.ones((5, 40))],
    "`op1(big, op2(lhs, rhs))`, with broadcasting": [
        np.einsum("abc,bc->b", x, np.maximum(scale, bias))
    ],
    "An accurate sum": [100_000 * bias],
    "Add-to": [total + np.einsum("abc,abc->b", x, y)],
    "Half inputs": [(half * half).sum(2), half.sum()],
    "All and any": [x.min(2) > -2, x.max(0) > 2],
    "Maximum with index, inner axis": [x.max(2), x.argmax(2)],
    "Minimum with index, outer axis": [x.min(0), x.argmin(0)],
    "One kernel, on random input": [softmax(philox.uniform((64, 100), 7, "float32"))],
    "An activation of a strided view": [np.maximum(x, 0.2 * x)[:, ::2, ::-1]],
    "Sigmoid and its derivative": with_derivative(lambda x: 1 / (1 + np.exp(-x))),
    "Tanh and its derivative": with_derivative(np.tanh),
    "ELU and its derivative": with_derivative(lambda x: np.where(x > 0, x, 0.5 * np.expm1(x))),
    "Softplus and its derivative": with_derivative(lambda x: np.log1p(np.exp(x))),
    "Hard tanh and its derivative": with_derivative(lambda x: np.clip(x, -1, 1)),
    "Is-max": [x == x.max(2, keepdims=True)],
    "Dropout": [x * (philox.uniform(x.shape, 11) >= 0.25) / 0.75],
    "Replace NaN": [np.where(x < 0, -1, np.log(np.abs(x)))],
}


def test_every_recipe_has_a_meaning():
    assert list(RECIPES) == list(MEANINGS)


@pytest.mark.parametrize("task", RECIPES)
def test_a_recipe_does_its_task(client, task):
    expr, into = RECIPES[task]
    for name, tensor in TENSORS.items():
        client.put(name, tensor)
    inputs = {name: resident(name) for name in TENSORS} | NUMBERS
    if into:
        (target,) = json.loads(into)
        client.eval(expr, inputs, into=[target])
        outputs = [client.get(target["name"])]
        expr = f"{target['name']} + ({expr})" if target.get("add") else expr
    else:
        outputs = client.eval(expr, inputs)

    # The oracle holds the expression to the rules for numbers. The rest holds it to its task.
    verify(outputs, expr, TENSORS | NUMBERS)
    for actual, meant in zip(outputs, MEANINGS[task], strict=True):
        tolerance = 1e-3 if actual.dtype == np.float16 else 1e-5
        assert actual.shape == meant.shape
        np.testing.assert_allclose(actual, meant, tolerance, atol=1e-5)


@pytest.mark.parametrize("task", [task for task in RECIPES if re.search("index|One kernel", task)])
def test_a_recipe_that_promises_one_pass_is_one_kernel(client, task):
    assert len(client.call("prepare", expr=RECIPES[task][0], inputs=TENSORS)["kernels"]) == 1


@pytest.mark.parametrize("rank", range(6))
def test_every_axis_mask_reduces_with_a_pre_scalar_op_and_an_accumulator(client, rank):
    sums = [f"sum(square(x), axis={axes}, dtype=float64)" for axes in axis_masks(rank)]
    check(client, ", ".join(sums), x=sample("float32", *(2, 3, 5, 4, 7)[5 - rank :]))
