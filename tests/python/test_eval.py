"""Arrays in and out, resident tensors, shared memory and errors, through the blocking client."""

import array
import copy
import gc
import pickle
import re
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import fusewire
from fusewire import KEEP, Add, Resident, Rows, _arrays
from tests.python.support import assert_same
from tests.support.daemon import ROOT, wait_until
from tests.support.data import sample

MIB = 1 << 20
X = sample("int32", 6, 4)
DTYPES = ["bool", "float16", "float32", "float64", ml_dtypes.bfloat16]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


class OnlyDlpack:
    def __init__(self, held):
        self.__dlpack__, self.__dlpack_device__ = held.__dlpack__, held.__dlpack_device__


def test_one_output_is_itself_and_several_are_a_tuple(gpu):
    total = gpu.eval("sum(x * x)", x=np.float32([1, 2, 3]))
    assert type(total) is np.float32 and total == 14
    doubled, largest = gpu.eval("x * 2, max(x)", x=X)
    assert_same(doubled, X * 2)
    assert largest == X.max()
    assert doubled.flags.writeable and doubled.flags.aligned


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("count", [0, 7, 50_000, MIB + 3])
def test_every_dtype_comes_back_at_every_size(gpu, dtype, count):
    x = (np.arange(count) % 101).astype(dtype)
    assert_same(gpu.eval("x[::-1]", x=x), x[::-1])


@pytest.mark.parametrize("size", [65_535, 65_536, MIB - 1, MIB, MIB + 1, 5 * MIB + 17])
def test_transfers_at_the_edges_of_each_carrier(way, size):
    x = np.random.default_rng(size).integers(0, 256, size, np.uint8)
    with fusewire.connect(**way) as gpu:
        assert_same(gpu.eval("~x", x=x), ~x)
        assert_same(gpu.get(gpu.put(x)), x)
        outputs = gpu.eval("x ^ y, x[:5], y + 1, x[:70000]", x=x, y=x[::-1])
    for output, expected in zip(outputs, (x ^ x[::-1], x[:5], x[::-1] + 1, x[:70000]), strict=True):
        assert_same(output, expected)


def test_many_inputs_and_outputs(gpu):
    inputs = {f"x{i}": np.full(2000, i, np.int16) for i in range(600)}
    for output, expected in zip(gpu.eval(", ".join(inputs), inputs), inputs.values(), strict=True):
        assert_same(output, expected)


def test_large_transfers_copy_nothing(gpu):
    x = np.ones(16 * MIB, np.uint8)
    out = np.empty_like(x)
    tracemalloc.start()
    try:
        gpu.eval("x + 1", x=x, into=out)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 4 * MIB and (out == 2).all()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.asfortranarray(X), X),
        (X[::-2, 1:], X[::-2, 1:]),
        (np.broadcast_to(X[0], (3, 4)), np.tile(X[0], (3, 1))),
        (X.astype(">i4"), X),
        (np.frombuffer(b"\0" + X.tobytes(), np.int32, offset=1), X.ravel()),
        (memoryview(X.T), X.T),
        (OnlyDlpack(X.T), X.T),
        (array.array("h", [1, -2]), np.int16([1, -2])),
        (b"ab", np.uint8([97, 98])),
        ([[1.5], [2]], np.float64([[1.5], [2]])),
        (np.float16(3), np.float16(3)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_buffer_in_any_order(gpu, value, expected):
    assert_same(gpu.eval("x", x=value), expected)


def test_numbers_are_weak_and_numpys_are_not(gpu):
    x = np.float32([1, 2])
    assert_same(gpu.eval("x * k", x=x, k=0.5), x * 0.5)
    assert_same(gpu.eval("x * k", x=x, k=np.float64(0.5)), x * np.float64(0.5))
    results = [gpu.eval("k", k=k) for k in (1, 1.0, True, 0.0, -0.0, 2**64 - 1)]
    assert [str(one) for one in results] == ["1", "1.0", "True", "0.0", "-0.0", str(2**64 - 1)]


def test_a_mapping_may_name_any_input(gpu):
    assert gpu.eval("timeout + into + expr", {"timeout": 1, "into": 2}, expr=4) == 7


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (np.ones(2, complex), "complex128"),
        (np.array(["2020"], "datetime64[Y]"), "datetime64"),
        ("text", "str"),
        (None, "NoneType"),
        ([[1], [2, 3]], "list"),
        (2**70, str(2**70)),
        (np.ma.masked_array([1], [True]), "mask"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_no_tensor_is_refused(gpu, value, words):
    with pytest.raises(fusewire.InvalidArgument, match=words):
        gpu.eval("x", x=value)
    assert gpu.eval("1 + 1") == 2


def test_bfloat16_without_its_package_fails_only_that_call(gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    _arrays.dtype_named.cache_clear()
    for count in (3, 100_000, 2 * MIB):
        with pytest.raises(fusewire.Unimplemented, match=r"fusewire\[bfloat16\]"):
            gpu.eval(f"ones({count}, bfloat16)")
    assert gpu.eval("1 + 1") == 2


def test_each_code_of_the_protocol_has_a_class():
    table = (ROOT / "docs/protocol.md").read_text().partition("## Errors")[2].partition("##")[0]
    codes = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|.*?\|", table, re.MULTILINE)))
    assert sorted(kind.code for kind in fusewire.Error.__subclasses__()) == sorted(codes)
    for kind in fusewire.Error.__subclasses__():
        restored = pickle.loads(pickle.dumps(kind("why")))
        assert getattr(fusewire, kind.__name__) is type(restored) and str(restored) == "why"


@pytest.mark.parametrize(
    ("expr", "x", "kind", "words"),
    [
        ("x + x.T", X, fusewire.InvalidArgument, "line 1, column 3"),
        ("x +", np.ones(4 * MIB), fusewire.InvalidArgument, "line 1"),
        ("sqr(x)", X, fusewire.Unimplemented, "sqrt"),
        ("x", Resident("/nothing"), fusewire.NotFound, "/nothing"),
        ("ones(2 ** 50)", 0, fusewire.ResourceExhausted, "memory"),
    ],
    ids=range(5),
)
def test_the_daemons_errors_leave_the_client_usable(gpu, expr, x, kind, words):
    with pytest.raises(kind, match=words):
        gpu.eval(expr, x=x)
    assert gpu.eval("1 + 1") == 2


def test_inquiries(gpu):
    assert gpu.hello()["protocol"] == 1
    assert "softmax" in {function["name"] for function in gpu.functions()}
    plan = gpu.prepare("sum(x, axis=0) * k", x=np.broadcast_to(np.float32(0), (2**20, 3)), k=2)
    assert plan["outputs"] == [{"dtype": "float32", "shape": [3]}]


def test_resident_tensors_are_updated_in_place(gpu):
    table = gpu.put(X, "table")
    assert (table.dtype, table.shape) == (X.dtype, X.shape)
    gpu.eval("x", x=X, into=Add(table))
    gpu.eval("x[:2] * 0", x=table, into=Rows("table", np.int64(3)))
    expected = X * 2
    expected[3:5] = 0
    assert_same(gpu.get("table"), expected)
    assert gpu.eval("x.T", x=table, into=table) is table and table.shape == (4, 6)
    assert [(one.name, one.shape) for one in gpu.list() if one.name[0] != "/"] == [
        ("table", (4, 6))
    ]
    assert_same(gpu.get(gpu.put(table)), expected.T)
    gpu.drop(table)
    with pytest.raises(fusewire.NotFound):
        gpu.get(table)


def test_each_output_has_its_own_target(gpu):
    mine = np.empty_like(X)
    back, kept, named, written = gpu.eval("x, -x, x + 1, x * 3", x=X, into=[None, KEEP, "n", mine])
    assert_same(back, X)
    assert_same(gpu.get(kept), -X)
    assert_same(gpu.get(named), X + 1)
    assert written is mine
    assert_same(mine, X * 3)


@pytest.mark.parametrize("into", [np.empty((6, 4)), np.empty_like(X, order="F"), 5, [None, None]])
def test_a_wrong_target_is_refused(gpu, into):
    with pytest.raises(fusewire.InvalidArgument):
        gpu.eval("x", x=X, into=into)


def test_numpy_does_not_take_a_handle_for_an_array(gpu):
    with pytest.raises(TypeError, match="get"):
        np.asarray(gpu.put(X))


def test_a_tensor_without_a_name_goes_with_its_handle(gpu):
    before = len(gpu.list())
    handles = [gpu.put(i) for i in range(1500)]
    assert len(gpu.list()) == before + 1500
    with pytest.raises(TypeError):
        copy.copy(handles[0])
    del handles
    assert len(gpu.list()) == before


def test_shared_arrays_do_not_pass_through_the_socket(gpu):
    x = gpu.shared((4, 100_000), "int32")
    assert not x.any()
    x[:] = expected = sample("int32", 4, 100_000)
    before = gpu.stats()
    assert gpu.eval("x // 2", x=x, into=x) is x
    gpu.eval("a + b", a=x[1], b=x[2:][1], into=x[0])
    after = gpu.stats()
    assert sum(after[key] - before[key] for key in ("bytes_sent", "bytes_received")) < 10_000
    expected = expected // 2
    expected[0] = expected[1] + expected[3]
    assert_same(x, expected)


def test_other_parts_and_other_clients_use_the_socket(gpu, daemon):
    x = gpu.shared(10, np.int32)
    x[:] = range(10)
    gpu.eval("a * 2", a=x[1:4], into=x[5:8])
    with fusewire.connect(daemon.address) as other:
        decoy = other.shared(10, np.int32)
        assert other.eval("x[::2]", x=x).tolist() == [0, 2, 4, 4, 8] and not decoy.any()


def test_a_region_lasts_as_long_as_any_view(fresh_daemon):
    with fusewire.connect(fresh_daemon.address) as gpu:
        for _ in range(300):  # More than a connection may hold.
            view = gpu.shared(1000, "bfloat16")[8:]
        view[:] = 2
        gc.collect()
        assert gpu.eval("max(x)", x=view) == 2
        del view
        wait_until(lambda: gpu.stats()["shared_bytes_used"] == 0, "the regions are freed")
        assert gpu.shared((0, 3)).shape == (0, 3)
        survivor = gpu.shared(3)
    assert survivor.tolist() == [0, 0, 0]
