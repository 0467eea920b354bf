"""What shares a kernel, what is split into several, and what never reaches memory."""

import numpy as np
import pytest

from tests.support.data import sample
from tests.support.expect import assert_same_bits, on_every_backend, planned
from tests.support.oracle import check, verify
from tests.support.rpc import MIB, resident

pytestmark = on_every_backend

X, Y = (sample("float32", 67, 132, seed=seed) for seed in range(2))


@pytest.mark.parametrize(
    "expr",
    [
        "x + y, x * y, x > y, astype(x, float16)",
        "max(x, 1), argmax(x, 1)",
        "min(x, 0), argmin(x, 0)",
        "max(abs(x - y)), argmax(abs(x - y))",
        "sum(x * y, 1), min(x, 1), any(y > 2, 1), nansum(x, 1)",
        "h = x + y; h, sum(h * h, 1)",
        "sum(x, 1, where=y > 0, dtype=float64)",
        "exp(cumsum(x * y, 1) / 99)",
        "sum(x[:, astype(abs(y[0]), int32)], 1)",
    ],
)
def test_work_over_the_same_elements_is_one_kernel(client, expr):
    assert len(planned(client, expr, x=X.shape, y=Y.shape)["kernels"]) == 1
    check(client, expr, x=X, y=Y)


@pytest.mark.backends("cpu", "cuda")
@pytest.mark.parametrize(
    "expr",
    [
        "sum(x[:, None] * (y - x[0]), axis=(1, 2))",
        "argmin(sum((x[:, None] - y) ** 2, axis=2), axis=1)",
        "sum(exp(-sum((x[:, None] - y) ** 2, axis=2)), axis=0)",
        "logsumexp(x @ y.T, axis=1)",
        "max(outer(x[:, 0], y[:, 0]), axis=1)",
        "count_nonzero(x[:, None, 0] < y[:, 0])",
        "nanmean(x[:, None, 0] / y[:, 0], axis=1)",
        "sum(x[:, None, 0], axis=1, where=x[:, None, 1] > 0) + var(x[:, None, 0] - y[:, 0], 1)",
        "np.bitwise_xor.reduce(astype(x[:, None, 0] * y[:, 0], int32), axis=1)",
        "linalg.norm(x[:, None] - y, axis=2).min(1)",
        "sum(eye(len(x), dtype=float32) * y[:, 0], axis=1)",
    ],
)
def test_nothing_pairwise_is_materialized(client, expr):
    # The inputs have 1.2 MB each, and the pairs would have 40 GB.
    assert planned(client, expr, x=(100_000, 3), y=(100_000, 3))["peak_bytes"] < 64 * MIB


@pytest.mark.parametrize(
    "expr",
    [
        "x - y, x * 0.5 + y",
        "x[::-1] + y, roll(y, 1, axis=0) - x",
        "cumsum(x, 0), y - mean(y, 1, keepdims=True) + x",
        "concat([y[1:], x[:1]]), x[argmax(y[:, :67], 1)]",
    ],
)
def test_outputs_that_replace_inputs_see_only_the_old_values(client, expr):
    client.put("x", X)
    client.put("y", Y)
    names = {name: resident(name) for name in "xy"}
    client.eval(expr, names, into=list(names.values()))
    verify([client.get(name) for name in names], expr, {"x": X, "y": Y})


@pytest.mark.parametrize("dtype", ["uint8", "bfloat16", "float64"])
@pytest.mark.parametrize("term", ["max(x, 0) * t", "cumprod(x, 1)[:, 0] * t[::-1]"])
def test_a_result_is_added_into_a_resident_that_it_reads(client, dtype, term):
    x, total = sample(dtype, 33, 33), sample(dtype, 33)
    term = f"astype({term}, {dtype})"
    client.put("t", total)
    client.eval(term, {"x": x, "t": resident("t")}, into=[{"name": "t", "add": True}])
    verify([client.get("t")], f"t + {term}", {"x": x, "t": total})


def test_a_thousand_inputs_are_split_into_kernels(client):
    inputs = {f"x{i}": sample("int32", 3, 8, seed=i) for i in range(1000)}
    expr = f"sum({' + '.join(inputs)}, axis=1)"
    (total,) = client.eval(expr, inputs)
    assert_same_bits(total, np.sum(list(inputs.values()), axis=(0, 2)))


@pytest.mark.backends("cpu", "cuda")
def test_a_thousand_inputs_are_stacked(client):
    inputs = {f"x{i}": sample("int32", 8, seed=i) for i in range(1000)}
    check(client, f"cumsum(stack([{', '.join(inputs)}]), axis=0)", **inputs)


def test_thousands_of_operations_with_reductions_scans_and_gathers_are_exact(client):
    step = "x = cumsum(x ^ 5, 1) - max(x, 0); x = roll(x, 1, 0) * 3 + x[x[:, 0] % 6]\n"
    check(client, step * 250 + "x", x=sample("int64", 6, 8))


@pytest.mark.backends("cpu")  # It plans for an H100.
@pytest.mark.parametrize(
    ("expr", "shape"),
    [
        ("logsumexp(x)", (10**8,)),
        ("m = max(x, 0); log(sum(exp(x - m), 0)) + m", (10**6, 100)),
        ("mean(x), var(x), min(x)", (10**8,)),
        ("mean((x - mean(x, 0)) * (y - mean(y, 0)), 0)", (10**6, 100)),
        ("sum(x * y, 0), sum(x * y, 1)", (10**4, 10**4)),
        ("max(x, 1), sqrt(sum(x * x, (0, 2)))", (100, 1000, 1000)),
        ("cumsum(x * y)", (10**8,)),
        ("cumsum(x, 0)", (10**6, 100)),
    ],
)
@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_a_long_axis_is_read_once(client, expr, shape, dtype):
    kernels = planned(client, expr, dtype, x=shape, y=shape)["kernels"]
    (reader,) = [kernel for kernel in kernels if "args.in0" in kernel["source"]]
    assert "passes" not in reader["schedule"]


@pytest.mark.backends("cpu")
def test_a_long_scan_is_shared_by_blocks_though_a_total_divides_it(client):
    kernels = planned(client, "cumsum(x) / sum(x)", x=(10**8,))["kernels"]
    assert all("split" in kernel["schedule"] for kernel in kernels)


def test_scans_and_their_reductions_along_short_rows_store_no_path(client):
    paths = "s = cumsum(cumprod(1 + normal((100000, 365), seed=1) / 100, 1), 1)"
    plan = planned(client, f"{paths}; mean(where(min(s, 1) > 1, s[:, -1], 0))")
    assert sum("cumprod" in kernel["source"] for kernel in plan["kernels"]) == 1
    assert plan["peak_bytes"] < 3 * 8 * 100_000


def test_a_few_elements_of_elementwise_work_are_computed_and_not_stored(client):
    assert (
        planned(client, "(x * 2 + y[:, None])[[3, 5]]", x=[10**6, 8], y=[10**6])["peak_bytes"]
        < 37e6
    )
