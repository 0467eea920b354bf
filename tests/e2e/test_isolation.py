"""Nothing of one account reaches another: no old bytes, names, regions or messages.

Before each test a victim fills every kind of memory with a marker, and frees most of it. Outputs
are compared with NumPy's, and every message to the snooper is searched for the marker.
"""

import time

import msgpack
import numpy as np
import pytest

from tests.support.accounts import add_accounts, entrance_of
from tests.support.daemon import Daemon, wait_until
from tests.support.data import sample
from tests.support.expect import assert_same_bits, on_every_backend, refused
from tests.support.oracle import verify
from tests.support.rpc import MIB, Chunked, Client, RpcError, described, resident

pytestmark = on_every_backend

MARKER = 0xDB
MARKER_RUN = bytes([MARKER]) * 3

# In a request's arena, the mapped ring, a plain block, a pinned block and several slices.
SIZES = [7, 251, 4099, 65_521, 100_003, 300_007, MIB - 3, 3 * MIB + 1]


class Snooper(Client):
    def _accept(self, message):
        assert MARKER_RUN not in msgpack.packb(message), f"{message!r:.300}"
        super()._accept(message)


def assert_unmarked(region):
    """For outputs of small bytes. The shim's memory starts as 0xff, which this catches too."""
    assert region.bytes.max() < MARKER


def stain(victim, backend):
    """Every other tensor stays, so that what is reused lies beside it."""
    for size in SIZES[:4] if backend == "shim" else SIZES:  # The shim marks its memory itself.
        secret = np.full(size, MARKER, np.uint8)
        stride = size // 16 * 16 + 16
        region = victim.alloc(5 * stride)
        region.bytes[:] = MARKER
        names = [f"/secret-{size}-{copy}" for copy in range(4)]
        carried = [secret, Chunked(secret), region.holding(secret), resident(names[0])]
        pending = []
        for copy, (name, tensor) in enumerate(zip(names, carried, strict=True), 1):
            pending += [
                victim.send("put", name=name, tensor=tensor),
                victim.send("get", name=name, chunked=tensor is secret),
                victim.send("eval", expr="x", inputs={"x": tensor}),
                victim.send(
                    "eval", expr="x", inputs={"x": tensor}, into=[region.place(copy * stride)]
                ),
            ]
        pending += [victim.send("drop", name=name) for name in names[::2]]
        for request in pending:
            victim.receive(request)
        victim.call("free", region=region.number)


@pytest.fixture(scope="module")
def served(backend):
    """The daemon and two tokens. With one loop, all connections share its pinned memory."""
    daemon = Daemon(backend, "--loops=1", with_tcp=True)
    tokens = add_accounts(daemon, 2)
    with pytest.MonkeyPatch.context() as patch:
        # glibc then fills what malloc returns with the marker, whether or not the victim had it.
        if backend != "cuda":
            patch.setenv("MALLOC_PERTURB_", str(MARKER ^ 0xFF))
        with daemon:
            patch.undo()
            yield daemon, *tokens


@pytest.fixture
def victim(served, backend):
    daemon, token, _ = served
    with entrance_of(daemon, token).connect() as client:
        stain(client, backend)
        yield client


@pytest.fixture
def snooper(served, victim):
    daemon, _, token = served
    with Snooper(daemon.socket_path) as client:
        client.call("hello", token=token)
        yield client


def check_by_every_carrier(snooper, expr, inputs):
    outputs = snooper.eval(expr, inputs)
    verify(outputs, expr, inputs)

    names = [f"output-{index}" for index in range(len(outputs))]
    chunked = {name: Chunked(array) for name, array in inputs.items()}
    snooper.eval(expr, chunked, into=[resident(name) for name in names])
    for name, output in zip(names, outputs, strict=True):
        assert_same_bits(snooper.get(name), output)

    ends = np.cumsum([16] + [output.nbytes // 16 * 16 + 32 for output in outputs]).tolist()
    region = snooper.alloc(ends.pop())
    snooper.eval(expr, inputs, into=[region.place(offset) for offset in ends])
    for offset, output in zip(ends, outputs, strict=True):
        written = region.array(output.dtype, output.shape, offset)
        assert_same_bits(written, output)
        written[...] = 0
    assert not region.bytes.any(), "bytes beside the outputs were written"


# In each, some of an output comes from no element of `x`, or a kernel reads or writes past an edge.
SPARSE = {
    "nothing to reduce": "e = x[:, :0]; sum(e, 1), prod(e, 1), any(e, 1), e @ e.T[:, :3], sum(e)",
    "empty outputs": "x[:0], x[:, :0] + 1, cumsum(x[:0], 0), sort(x[:, :0]), x[0, :1]",
    "odd edges": "x[:, 1:] + 1, x.T * 2, x[::-1, ::-1], x[0, :3] > 0",
    "reductions": "sum(x), max(x, 0), argmin(x, 1), x - max(x, 1)[:, None]",
    "scans": "cumsum(x, 1), cumulative_sum(x, axis=0, include_initial=True)",
    "padding": "pad(x, (2, 3)), pad(x[:0], 2), concat([x[:0], x, x[:1]]), roll(x, 1, 1)",
    "triangles": "tril(x, -1), eye(5, 9, 7), zeros(x.shape, bool)",
    "sorting": "sort(x, 1), sort(x, 0), argsort(-x, 1)[:, :3]",
    "empty groups": "k = arange(len(x)) % 2 * 5; segment_sum(x, k, 9), segment_max(x, k, 9)",
    "empty bins": "k = abs(x[0]); bincount(k, minlength=70001), bincount(k, k / 2, minlength=999)",
    "no keys": "bincount(x[0, :0], minlength=1001), histogram(x, 7, (500, 600))[0]",
}


@pytest.mark.parametrize("name", SPARSE)
def test_every_byte_of_an_output_is_computed_and_none_beside_it(snooper, backend, name):
    # The shim compiles slowly, and its device is so small that little work takes many blocks.
    for shape in [(37, 301)] if backend == "shim" else [(3, 7), (301, 1031)]:
        check_by_every_carrier(snooper, SPARSE[name], {"x": sample("int16", *shape)})


@pytest.mark.parametrize("size", SIZES)
def test_a_tensor_comes_back_without_its_padding(snooper, size):
    check_by_every_carrier(snooper, "x[::-1], max(x)", {"x": sample("uint8", size)})


@pytest.mark.parametrize("size", SIZES)
def test_a_failed_gather_shows_nothing(snooper, size):
    region = snooper.alloc(size + 16)
    for index in (5, -6, 256, 2**40):
        inputs = {"x": np.arange(5, dtype=np.uint8), "k": index}
        expr = f"x[(arange({size}) == {size // 2}) * k]"
        for target in (None, region.place(), region.place(16), resident("gathered")):
            with refused("invalid_argument", str(index)):
                snooper.eval(expr, inputs, into=[target])
            assert_unmarked(region)
    assert snooper.call("list") == {"tensors": []}


@pytest.mark.parametrize("size", SIZES)
def test_an_upload_that_is_cut_short_shows_nothing(snooper, size):
    tensor = {"dtype": "uint8", "shape": [size], "chunked": True}
    region = snooper.alloc(size)
    snooper.put("x", np.ones(size, np.uint8))
    calls = [("put", {"name": "x", "tensor": tensor})] + [
        ("eval", {"expr": "x", "inputs": {"x": tensor}, "into": [target]})
        for target in (None, region.place(), resident("x"), {"name": "x", "start": 0})
    ]
    endings = {
        "cancelled": lambda request: snooper.notify("cancel", id=request),
        "invalid_argument": lambda _: snooper.call("hello"),
    }
    for method, arguments in calls:
        for code, end in endings.items():
            request = snooper.send(method, **arguments)
            snooper.send_chunk(request, "x", bytes(size // 2))
            end(request)
            with refused(code):
                snooper.receive(request)
    assert_same_bits(snooper.get("x"), np.ones(size, np.uint8))
    assert not region.bytes.any()


# `zero` takes long to compute, so a stop finds an output's memory taken but not yet written.
STOPPED = {
    "small": ["x[:4099] + zero"],
    "large": ["x + zero"],
    "two outputs": ["x + zero", "x[::-1] + zero"],
    "sort": ["sort(x[:20_011] + zero)"],
    "scan": ["maximum.accumulate(x[::-1]) + zero"],
    "tally": ["segment_max(x + zero, x, 100_003)"],
}


@pytest.mark.parametrize("outputs", STOPPED.values(), ids=STOPPED)
def test_a_request_that_is_stopped_leaves_nothing_old_in_its_region(snooper, backend, outputs):
    count = {"shim": 100_000, "cpu": 300_000, "cuda": 200_000_000}[backend]
    snooper.put("x", sample("uint8", MIB * 5 // 8))
    region = snooper.alloc(2 * MIB)
    call = {
        "expr": f"zero = sum(sin(arange({count}))) > 99; " + ", ".join(outputs),
        "inputs": {"x": resident("x")},
        "into": [region.place(index * MIB) for index in range(len(outputs))],
    }
    snooper.call("prepare", **call)
    idle_bytes = snooper.stats()["device_bytes_used"]
    for delay_ms in (0, 1, 2, 4, 8, 16, 32):
        pending = [snooper.send("eval", **call), snooper.send("eval", **call, deadline_ms=delay_ms)]
        time.sleep(delay_ms / 1000)
        snooper.notify("cancel", id=pending[0])
        for request in pending:
            try:
                snooper.receive(request)
            except RpcError as error:
                assert error.code in ("cancelled", "deadline_exceeded")
        wait_until(lambda: snooper.stats()["device_bytes_used"] <= idle_bytes, "all has ended")
        assert_unmarked(region)


@pytest.mark.parametrize("size", SIZES)
def test_rows_that_are_not_written_keep_their_own_bytes(snooper, size):
    table = sample("uint8", size)
    rows = np.zeros(size // 3, np.uint8)
    snooper.put("table", table)
    snooper.put("twin", resident("table"))  # So that the first write goes to a copy.
    expected = table.copy()
    for start in (1, size - len(rows)):
        snooper.eval("x", {"x": rows}, into=[{"name": "table", "start": start}])
        expected[start : start + len(rows)] = rows
        assert_same_bits(snooper.get("table"), expected)
    with refused("invalid_argument"):
        snooper.eval("x", {"x": rows}, into=[{"name": "table", "start": size}])
    with refused("invalid_argument"):
        snooper.eval("x", {"x": {**resident("table"), "dtype": "uint8", "shape": [size + 1]}})
    assert_same_bits(snooper.get("twin"), table)


def test_an_add_or_a_row_write_makes_no_tensor_out_of_nothing(snooper):
    for how in ({"add": True}, {"start": 1}):
        with refused("not_found"):
            snooper.eval("zeros(4099, uint8)", into=[{"name": "absent", **how}])
    assert snooper.call("list") == {"tensors": []}


@pytest.mark.parametrize("size", SIZES)
def test_a_new_region_is_zero_for_the_client_and_for_the_device(snooper, size):
    region = snooper.alloc(size)
    zeros = np.zeros(size, np.uint8)
    assert_same_bits(snooper.eval("x", {"x": described(zeros) | region.place()})[0], zeros)
    assert_same_bits(region.bytes, zeros)
    with refused("invalid_argument"):
        snooper.eval("x", {"x": described(zeros) | region.place(16)})


def test_requests_of_two_accounts_that_share_a_batch_stay_apart(victim, snooper):
    secret, x = np.full(251, MARKER, np.uint8), sample("uint8", 251)
    expr = "x[::-1], max(x)"
    sides = [(victim, secret), (snooper, x)] * 200
    pending = [client.send("eval", expr=expr, inputs={"x": mine}) for client, mine in sides]
    for request, (client, mine) in zip(pending, sides, strict=True):
        verify(client.receive(request)["outputs"], expr, {"x": mine})


def message_of(client, method, **arguments):
    with pytest.raises(RpcError) as caught:
        client.call(method, **arguments)
    return caught.value.code, caught.value.message


def test_another_accounts_name_or_region_is_like_one_that_does_not_exist(victim, snooper):
    def probe(name, region):
        scalar = {"dtype": "uint8", "shape": [], "region": region}
        calls = [
            ("get", {"name": name}),
            ("drop", {"name": name}),
            ("put", {"name": "copy", "tensor": resident(name)}),
            ("prepare", {"expr": "x", "inputs": {"x": resident(name)}}),
            ("eval", {"expr": "x", "inputs": {"x": resident(name)}}),
            ("eval", {"expr": "ones(3)", "into": [{"name": name, "add": True}]}),
            ("eval", {"expr": "ones(1)", "into": [{"name": name, "start": 0}]}),
            ("eval", {"expr": "x", "inputs": {"x": scalar}}),
            ("eval", {"expr": "1", "into": [{"region": region}]}),
            ("free", {"region": region}),
        ]
        return [message_of(snooper, method, **arguments) for method, arguments in calls]

    for name in ("/plans", "plans"):
        victim.put(name, np.ones(3))
        region = victim.alloc(64)
        while_there = probe(name, region.number)
        assert snooper.call("list") == {"tensors": []}
        assert_same_bits(victim.get(name), np.ones(3))
        victim.call("drop", name=name)
        victim.call("free", region=region.number)
        assert probe(name, region.number) == while_there
        assert {code for code, _ in while_there} == {"not_found"}


def test_a_cancel_or_a_chunk_reaches_only_its_own_connection(victim, snooper):
    request = victim.send("put", name="x", tensor={"dtype": "int8", "shape": [2], "chunked": True})
    victim.send_chunk(request, "x", b"\1")
    snooper.send_chunk(request, "x", b"\7")
    snooper.notify("cancel", id=request)
    snooper.call("hello")
    victim.send_chunk(request, "x", b"\2")
    victim.receive(request)
    assert victim.get("x").tolist() == [1, 2]


def test_a_cached_plan_tells_nothing_of_the_account_that_asked_first(victim, snooper):
    table, index = np.arange(5), np.array([123_456])
    secret = {"expr": "salary[who]  # secret", "inputs": {"salary": table, "who": index}}
    assert "123456" in message_of(victim, "eval", **secret)[1]
    own = {"expr": "a[b]", "inputs": {"a": table, "b": np.array([9])}}
    told = repr([message_of(snooper, "eval", **own), snooper.call("prepare", **own)])
    assert not any(word in told for word in ("salary", "secret", "123456"))


def test_a_connection_that_changes_its_account_leaves_the_shared_names_behind(served, victim):
    _, _, other_token = served
    call = {"expr": "max(x)", "inputs": {"x": resident(f"/secret-{SIZES[0]}-1")}}
    for _ in range(2):  # The second is known by its bytes, and not decoded.
        assert victim.call("eval", **call)["outputs"] == [MARKER]
    victim.call("hello", token=other_token)
    with refused("not_found"):
        victim.call("eval", **call)
