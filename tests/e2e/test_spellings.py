"""Code as a NumPy user types it, compared with what plain NumPy makes of the very same text."""

import numpy as np
import pytest

from tests.support.data import sample
from tests.support.rpc import RpcError

INPUTS = {
    "x": sample("float64", 3, 4),
    "t": sample("float64", 2, 3, 4),
    "v": sample("float64", 4),
    "holes": np.array([np.nan, 1, -np.inf, np.inf]),
    "n": np.array([[7, -7, 0, 12], [-3, 5, 9, -128], [1, 1, 2, 3]], np.int8),
}

EXPRESSIONS = [
    "np.fmod(x * 9, -2), np.fmod(n, n[::-1]), np.fmod(holes, 2)",
    "x.real, x.imag, x.conj(), x.copy(), np.positive(x), np.fabs(n.astype(int))",
    "np.isclose(x, x + 1e-5 * v), np.isclose(holes, holes, equal_nan=True), np.allclose(n, n)",
    "np.isposinf(holes), np.isneginf(holes), np.fmin(holes, x), np.fmax(x, holes)",
    "np.rad2deg(x), np.radians(x), np.nan_to_num(holes, nan=2, neginf=-5)",
    "np.ptp(x, axis=0), x.sum(1, initial=5), np.nanmax(holes[:1], initial=3)",
    "np.add.reduce(n), np.multiply.reduce(x, 1), np.minimum.reduce(x), np.maximum.reduce(t, None)",
    "np.logical_and.reduce(n), np.logical_or.reduce(n, None), np.logical_xor.reduce(n > 0, 1)",
    "np.add.accumulate(n), np.multiply.accumulate(x, 1), np.minimum.accumulate(holes[::-1])",
    "c = (1 + v / 9).cumprod(); 1 - c / np.maximum.accumulate(c)",
    "np.add.outer(v, x), np.subtract.outer(x, v), np.multiply.outer(n, n)",
    "np.inner(t, x), x.dot(v), np.dot(2, x), np.tensordot(t, x), np.tensordot(v, v, 0)",
    "np.tensordot(t, x.T, ([2, 1], [0, 1])), np.average(t, (2, 1), weights=abs(x.T))",
    "np.einsum('ij, kj', x, n), np.einsum('...j,j->...', t, v, optimize=True)",
    "np.einsum('bij->jb', t), np.einsum('ba', n), np.einsum('ij->', n), np.einsum(',i', 2, v)",
    "np.einsum('i...,...->...i', t, v), np.einsum('Zi,ai', x, x[:2]), np.einsum('i,i', v[:1], v)",
    "np.einsum('ij,kj,kl->il', n, n, x), np.einsum('ij,ij->j', n > 0, n < 9)",
    "np.einsum('ij,j,j->', x[:0], v, v), np.einsum('ij,k,l->l', x, v, [1, 2])",
    "np.cov(x), np.cov(v), np.cov(n, rowvar=False, bias=True), np.cov(x, v, ddof=2)",
    "np.corrcoef(x), np.corrcoef(v, n[0]), np.corrcoef(x, n, rowvar=False), np.corrcoef(v)",
    "np.linalg.norm(x, 1), np.linalg.norm(x, -1), np.linalg.norm(t, np.inf, (2, 0), True)",
    "np.linalg.norm(n, -np.inf), np.linalg.vector_norm(t, axis=(0, 2), ord=3)",
    "np.atleast_1d(v[0]), np.atleast_2d(v), np.flipud(x), np.fliplr(t), x[:1, :1].item()",
    "np.broadcast_arrays(v, t[..., :1], 1) + np.meshgrid(v, n[0, :3], [1, 2])",
    "np.meshgrid(v, x, indexing='ij', sparse=True)",
    "np.vstack([x, v]), np.hstack([x, n]), np.hstack((v, 1)), np.column_stack([v, x.T])",
    "np.append(x, [1, 2]), np.append(x, [v], axis=0), np.array([v, v * 2]), [v.min(), 1]",
    "a, b = np.split(x, 2, axis=-1); c, d, e = np.split(v, [1, -1]); a, b, c, d, e",
    "np.unstack(t, axis=1)",
    "np.repeat(x, [2, 0, 1], axis=0), x.repeat([2]), x.take([[0], [-1]], axis=1)",
    "np.repeat(t, [0, 0, 3, 1, 0, 2] * 4), np.repeat(x[:0], [], 0), np.repeat(v, [0] * 4)",
    "np.identity(2, int), np.eye(N=2, M=3, dtype=bool), np.tril(v), np.triu(t, k=-1)",
    "np.ones_like(n, shape=(2,)), np.full_like(n, 2.7), np.full((2, 4), v), np.zeros(2, 'int8')",
    "np.linspace(x.min(), x.max(), 5), np.linspace(v, 1, 3), np.linspace([0, 1], 9, 2)",
    "np.array([1.9, -1], dtype=np.int8), np.array([[2, 0]], bool), np.array(x.shape)",
    "np.finfo(np.float32).eps * v, np.finfo(x.dtype).tiny, n == np.iinfo(n.dtype).min",
    "v.reshape((1,) * 2 + (-1,)), x * ([1] + 3 * [2]), np.size(t, -1)",
    "t[[0, 1], :, [3, -1]], t[:, [[0], [2]], [1, 0]], t[0, :, [1, 2]], t.T[::-1, 1][[0, 3]]",
    "np.broadcast_to(v, (5, 4))[[4, 0], 1:], t[..., None, [2]], x[(0, 2), (1, 1)]",
    "np.pad(v, (1, 2), constant_values=v.max()), np.roll(x, (1, 2)), np.tile(v[0], 3)",
]


@pytest.mark.parametrize("expr", EXPRESSIONS)
def test_numpy_code_gives_numpys_answer(client, expr):
    *statements, last = expr.split("; ")
    scope = {"np": np, **INPUTS}
    with np.errstate(all="ignore"):
        exec("\n".join(statements), scope)
        answers = eval(last, scope)
    answers = answers if isinstance(answers, tuple) else (answers,)
    for actual, answer in zip(client.eval(expr, INPUTS), map(np.asarray, answers), strict=True):
        assert (actual.dtype, actual.shape) == (answer.dtype, answer.shape)
        np.testing.assert_allclose(actual, answer, rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize(
    ("expr", "cause"),
    [
        ("einsum(x, v)", "must be a string"),
        ("einsum('ij', x, v)", "one term for each"),
        ("einsum('ij,j', x)", "one term for each"),
        ("einsum('ijk', x)", "does not fit"),
        ("einsum('i', x)", "does not fit"),
        ("einsum('ijk...', x)", "does not fit"),
        ("einsum('ii', x)", "repeated"),
        ("einsum('ij->ii', x)", "repeated"),
        ("einsum('ij->k', x)", "in no operand"),
        ("einsum('...j->j', x)", "needs '...'"),
        ("einsum('i.j', x)", "letters"),
        ("einsum('ié', x)", "letters"),
        ("einsum('ij,i', x, v)", "broadcast"),
        ("einsum('abc,def,ghi,jkl,mno,pqr', t, t, t, t, t, t)", "16"),
        ("cov(t)", "more than two axes"),
    ],
)
def test_bad_subscripts_and_variables_are_refused(client, expr, cause):
    with pytest.raises(RpcError, match=cause):
        client.eval(expr, INPUTS)


def test_a_node_list_joins_its_args(client):
    inputs = [{"op": "input", "name": name} for name in "xn"]
    graph = {"nodes": [*inputs, {"op": "stack", "args": [0, 1, 0], "axis": 1}], "outputs": [2]}
    (stacked,) = client.call("eval", graph=graph, inputs=INPUTS)["outputs"]
    np.testing.assert_array_equal(stacked, np.stack([INPUTS[name] for name in "xnx"], 1))
