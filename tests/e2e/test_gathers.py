"""Indexes that are data: `take`, `take_along_axis` and integer arrays in brackets."""

import numpy as np
import pytest

from tests.support.data import sample
from tests.support.expect import (
    assert_same_bits,
    assert_serves,
    check_each,
    on_every_backend,
    refused,
)
from tests.support.oracle import INTEGERS, check
from tests.support.plain import check_exactly
from tests.support.rpc import resident

pytestmark = on_every_backend

INVALID = "invalid_argument"
X = np.arange(5 * 6 * 7, dtype=np.int32).reshape(5, 6, 7)
INDEXES = np.array([[4, -5, 0], [-1, 2, 2]])


@pytest.mark.parametrize(
    "expr",
    [
        "take(x, i), take(x, i, axis=0), take(x, i, axis=1), take(x, i, axis=-1)",
        "take(x.T[::-1] * 2, i.T, axis=1), take(x, i[0, 0], axis=1), take(x, 3, axis=2)",
        "x[i], x[:, i], x[..., i], x[[0, -1]], x[None, i, 1:]",
        "x[i, i], x[i, :, i[0]], x[:, i[:, :1], i[0]], x[i, 2, i], x[1, :, i]",
        "take_along_axis(x[:2, :, :3], i[:, None], 1), take_along_axis(x, i[:1, None], -1)",
        "take_along_axis(x, argmax(x % 11, 1, keepdims=True), 1), take_along_axis(x, i[0], None)",
        "sum(x[i] * i[..., None, None], axis=(1, 3)), cumsum(x, 1)[:, i], x[x[0, 0, i] % 5]",
        "x[max(i, 1)], x[min(i, 0)], x[1, 2][max(x % 7 - 7, 2)], x[0, 0][sum(x[:, :2] < 1, 1)]",
        "sum(x[i], -1), max(x[:, i], 0), x.T[::-1, 1:][i], reshape(x[::-1][i], (9, -1))",
        "take(x, i[:0], axis=1), take(x[:, :0], i, axis=0), x[:0][i[:0]]",
    ],
)
def test_a_gather_reads_the_elements_that_numpy_does(client, expr):
    check(client, expr, x=X, i=INDEXES)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_indexes_may_have_any_integer_dtype(client, dtype):
    check(client, "x[i]", x=sample("float32", 300), i=sample(dtype, 500))


def test_what_numpy_refuses_is_refused(client):
    exprs = ["x[i * 1.0]", "x[i, i.T]", "take(x, i, axis=3)", "take_along_axis(x, i, 0)"]
    check_each(client, [*exprs, "x[[5]]", "take(x[:0], i, axis=0)", "x"], x=X, i=INDEXES)


@pytest.mark.parametrize(
    ("dtype", "bad"),
    [
        *(("int64", bad) for bad in (100, -101, 2**32 + 1, 2**63 - 1, -(2**63))),
        ("int8", -128),
        ("uint64", 2**64 - 1),
    ],
)
def test_an_index_out_of_range_is_named_and_changes_nothing(client, dtype, bad):
    x, i = sample("float32", 100), np.arange(3000).astype(dtype) % 100
    client.put("x", x)
    client.put("total", x[0])
    inputs = {"x": resident("x"), "i": i.copy()}
    inputs["i"][2777] = bad
    into = [resident("x"), {"name": "total", "add": True}, resident("new")]
    expr = "x + 1, sum(take(x, i)), x * 2"
    with refused(INVALID, str(bad), "100", "column"):
        client.eval(expr, inputs, into=into)

    assert_same_bits(client.get("x"), x)
    assert_same_bits(client.get("total"), np.asarray(x[0]))
    with refused("not_found"):
        client.get("new")
    client.eval(expr, inputs | {"i": i}, into=into)
    assert_same_bits(client.get("x"), x + 1)


@pytest.mark.parametrize(
    "expr",
    ["x[0, i]", "x[i - i, i]", "take(x, i, axis=1)", "take_along_axis(x[0], i[:, None], 0)"],
)
def test_an_index_is_checked_against_its_own_axis(client, expr):
    with refused(INVALID, "17", "6"):
        client.eval(expr, {"x": X, "i": np.array([0, 17])})
    assert_serves(client)


def test_a_bad_index_fails_only_its_own_request_among_many(client):
    x = sample("float32", 9)
    pending = [
        client.send("eval", expr="x[i]", inputs={"x": x, "i": np.array([i % 12])})
        for i in range(60)
    ]
    for i, request in enumerate(pending):
        if i % 12 < len(x):
            assert client.receive(request)["outputs"] == [x[i % 12]]
        else:
            with refused(INVALID, f"index {i % 12}"):
                client.receive(request)


@pytest.mark.backends("cpu", "cuda")
def test_ix_picks_every_combination(client):
    check_exactly(client, "x[ix_(i[0], [1, 5])], x[np.ix_([0], i[1], i[0])]", x=X, i=INDEXES)
