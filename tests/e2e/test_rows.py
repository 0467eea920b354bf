"""`into: {name, start}`: overwriting rows of a resident tensor in place."""

import select
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.command import complaint, document, run
from tests.support.daemon import Daemon, wait_until
from tests.support.data import sample
from tests.support.expect import assert_same_bits, on_every_backend, refused
from tests.support.rpc import MIB, Chunked, RpcError, described, resident

TABLE = sample("float32", 10, 3)
ROWS = sample("float32", 2, 3, seed=1)
ENDLESS = "sum(sin(arange(2 ** 40)))"

# Far more than a socket and the daemon buffer, so a download that is not read stays in progress.
LARGE_SHAPE = (32 * 1024, 256)
LARGE_BYTES = 32 * MIB
LARGE_ROW = np.ones((1, 256), np.int32)


def rows(name, start):
    return {"name": name, "start": start}


def send_rows(client, name, start, values, **options):
    return client.send("eval", expr="x", inputs={"x": values}, into=[rows(name, start)], **options)


def write(client, name, start, values):
    return client.receive(send_rows(client, name, start, values))["outputs"]


def patched(table, start, values):
    result = table.copy()
    result[start : start + len(values)] = values
    return result


def bytes_used(client):
    return client.stats()["device_bytes_used"]


def put_large(client):
    table = np.zeros(LARGE_SHAPE, np.int32)
    client.put("/large", table)
    return table


def stall_download(client):
    request = client.send("get", name="/large", chunked=True)
    select.select([client.socket], [], [])
    return request


@pytest.fixture
def tight_daemon(backend):
    """Has room for a large table, and none for a copy."""
    with Daemon(backend, f"--max-device-memory={LARGE_BYTES * 3 // 2}", "--loops=3") as started:
        yield started


@on_every_backend
@pytest.mark.parametrize(
    ("dtype", "shape", "start", "count"),
    [
        ("float32", (10, 3), 0, 10),
        ("float32", (10, 3), 9, 1),
        ("float32", (10, 3), 10, 0),
        ("uint8", (101,), 33, 7),
        ("bool", (9, 5), 3, 2),
        ("float16", (6, 3, 7), 1, 4),
        ("int64", (4, 0), 1, 2),
        ("int64", (0, 4), 0, 0),
    ],
)
def test_only_the_given_rows_change(client, dtype, shape, start, count):
    table, values = sample(dtype, *shape), sample(dtype, count, *shape[1:], seed=1)
    client.put("t", table)
    assert write(client, "t", start, values) == [{**described(values), "name": "t"}]
    assert_same_bits(client.get("t"), patched(table, start, values))


def test_rows_may_be_large_and_come_by_any_carrier(client):
    table, values = sample("uint8", 20_000, 1001), sample("uint8", 17_000, 1001, seed=1)
    client.put("t", table)
    client.put("values", values)
    carried = [Chunked(values), client.alloc(values.nbytes).holding(values), resident("values")]
    for start, tensor in enumerate(carried):
        write(client, "t", 1000 * start + 1, tensor)
        table = patched(table, 1000 * start + 1, values)
        assert_same_bits(client.get("t"), table)


@on_every_backend
def test_outputs_see_the_table_as_it_was(client):
    client.put("t", TABLE)
    client.put("u", TABLE)
    into = [rows("t", 1), rows("t", 0), rows("u", 5), resident("old"), None]
    expr = "t[:8], t[9:], t[5:7] * 2, t, t[1]"
    *_, row = client.eval(expr, {"t": resident("t")}, into=into)
    assert_same_bits(client.get("t"), np.concatenate([TABLE[9:], TABLE[:8], TABLE[9:]]))
    assert_same_bits(client.get("u"), patched(TABLE, 5, TABLE[5:7] * 2))
    assert_same_bits(client.get("old"), TABLE)
    assert_same_bits(row, TABLE[1])


def test_pipelined_requests_take_effect_in_the_order_sent(client):
    client.send("put", name="t", tensor=TABLE)
    table, reads = TABLE, []
    for turn in range(60):
        values = sample("float32", 2, 3, seed=turn)
        send_rows(client, "t", turn % 3, values)
        table = patched(table, turn % 3, values)
        reads.append((client.send("get", name="t"), table))
    for request, expected in reads:
        assert_same_bits(client.receive(request)["tensor"], expected)


@on_every_backend
def test_a_new_start_plans_and_compiles_nothing(client):
    client.put("t", TABLE)
    write(client, "t", 0, ROWS)
    before = client.stats()
    for start in range(1, 9):
        write(client, "t", start, ROWS)
    after = client.stats()
    assert all(after[key] == before[key] for key in ("plans_built", "kernels_compiled"))


@pytest.mark.parametrize(
    ("target", "values", "code", "cause"),
    [
        (rows("absent", 0), ROWS, "not_found", "'absent'"),
        (rows("t", 0), ROWS.astype(np.float64), "invalid_argument", "float64, but 't' is float32"),
        (rows("t", 0), ROWS[:, :2], "invalid_argument", "(2, 2) is not rows of 't'"),
        (rows("t", 0), ROWS[0], "invalid_argument", "[None]"),
        (rows("t", 0), ROWS[0, 0], "invalid_argument", "shape () is not rows"),
        (rows("t", 9), ROWS, "invalid_argument", "2 rows from start 9"),
        (rows("t", 11), ROWS[:0], "invalid_argument", "which has 10"),
        (rows("t", 2**64 - 1), ROWS, "invalid_argument", "pass the end"),
        (rows("t", -1), ROWS, "invalid_argument", "start must be an integer that is not negative"),
        (rows("t", 1.0), ROWS, "invalid_argument", "the float 1"),
        (rows("scalar", 0), ROWS[0, 0], "invalid_argument", "'scalar' has rank 0"),
        (rows("t", 1), ROWS, "invalid_argument", "overlap those of into[0]"),
        ({**rows("t", 4), "add": True}, ROWS, "invalid_argument", "'add' or 'start'"),
        ({"region": 1, "start": 0}, ROWS, "invalid_argument", "a region takes an 'offset'"),
        ({"start": 0}, ROWS, "invalid_argument", "'name'"),
        (resident("t"), TABLE, "invalid_argument", "two outputs go into 't'"),
    ],
)
def test_a_refusal_names_its_cause_and_no_output_is_written(client, target, values, code, cause):
    client.put("t", TABLE)
    client.put("scalar", TABLE[0, 0])
    with refused(code, cause):
        client.eval("a, b", {"a": ROWS, "b": values}, into=[rows("t", 0), target])
    assert_same_bits(client.get("t"), TABLE)
    assert [tensor["name"] for tensor in client.call("list")["tensors"]][-2:] == ["scalar", "t"]


@on_every_backend
def test_a_run_that_fails_writes_nothing(client):
    client.put("t", TABLE)
    with refused("invalid_argument", "10"):
        client.eval("t[i]", {"t": resident("t"), "i": np.array([3, 10])}, into=[rows("t", 0)])
    assert_same_bits(client.get("t"), TABLE)


def test_prepare_writes_nothing(client):
    client.put("t", TABLE)
    plan = client.call("prepare", expr="x", inputs={"x": described(ROWS)}, into=[rows("t", 0)])
    assert plan["outputs"] == [described(ROWS)]
    assert_same_bits(client.get("t"), TABLE)


@on_every_backend
def test_names_that_share_a_tensor_part_at_the_first_write(fresh_daemon):
    with fresh_daemon.connect() as client:
        client.put("t", TABLE)
        one_table = bytes_used(client)
        for name in "uv":
            client.put(name, resident("t"))
        client.eval("x, -x", {"x": ROWS}, into=[rows("t", 1), rows("u", 2)])
        assert_same_bits(client.get("t"), patched(TABLE, 1, ROWS))
        assert_same_bits(client.get("u"), patched(TABLE, 2, -ROWS))
        assert_same_bits(client.get("v"), TABLE)
        assert bytes_used(client) == 3 * one_table


def test_a_shared_tensor_with_no_room_for_a_copy_is_refused(tight_daemon):
    with tight_daemon.connect() as client:
        table = put_large(client)
        client.put("snapshot", resident("/large"))
        with refused("resource_exhausted", "'/large' must be copied"):
            write(client, "/large", 7, LARGE_ROW)
        client.call("drop", name="snapshot")
        write(client, "/large", 8, LARGE_ROW)
        assert_same_bits(client.get("/large"), patched(table, 8, LARGE_ROW))


@on_every_backend
def test_racing_updates_are_whole_and_never_lost_with_no_room_for_a_copy(tight_daemon):
    table = {"t": resident("/large")}
    into = [rows("/large", 0), rows("/large", LARGE_SHAPE[0] - 8)]

    def update_and_read(_):
        with tight_daemon.connect() as client:
            updates, reads = [], []
            for _ in range(40):
                expr = "t[:8] + 1, t[-8:] - 1"
                updates.append(client.send("eval", expr=expr, inputs=table, into=into))
                reads.append(client.send("eval", expr="t[:8], t[-8:]", inputs=table))
            for request in updates:
                client.receive(request)
            return [client.receive(request)["outputs"] for request in reads]

    with tight_daemon.connect() as client, ThreadPoolExecutor(4) as pool:
        put_large(client)
        for seen in pool.map(update_and_read, range(4)):
            counts = [first[0, 0] for first, _ in seen]
            assert counts == sorted(set(counts))
            assert all((a == a[0, 0]).all() and (a == -b).all() for a, b in seen)
        assert (client.get("/large")[:8] == 160).all()
        assert bytes_used(client) == LARGE_BYTES


def test_a_stalled_download_keeps_the_old_rows_and_holds_nobody_up(fresh_daemon):
    with fresh_daemon.connect() as client, fresh_daemon.connect() as slow:
        table = put_large(client)
        download = stall_download(slow)
        for start in (-2, -1):
            write(client, "/large", len(table) + start, LARGE_ROW)
        assert bytes_used(client) == 2 * LARGE_BYTES
        assert client.get("/large").sum() == 2 * LARGE_ROW.size
        assert_same_bits(slow.receive(download)["tensor"], table)
        wait_until(lambda: bytes_used(client) == LARGE_BYTES, "the original is freed")


def test_with_no_room_for_a_copy_a_write_waits_for_a_download(tight_daemon):
    with tight_daemon.connect() as client, tight_daemon.connect() as slow:
        table = put_large(client)
        download = stall_download(slow)
        late = send_rows(client, "/large", 0, LARGE_ROW, deadline_ms=600)
        cancelled = send_rows(client, "/large", 1, LARGE_ROW)
        patient = send_rows(client, "/large", len(table) - 1, LARGE_ROW)
        with refused("deadline_exceeded"):
            client.receive(late)
        client.notify("cancel", id=cancelled)
        with refused("cancelled"):
            client.receive(cancelled)
        assert_same_bits(slow.receive(download)["tensor"], table)
        client.receive(patient)
        assert_same_bits(client.get("/large"), patched(table, len(table) - 1, LARGE_ROW))


def test_a_writer_that_leaves_while_it_waits_changes_nothing(tight_daemon):
    with tight_daemon.connect() as client, tight_daemon.connect() as slow:
        put_large(client)
        stall_download(slow)
        with tight_daemon.connect() as writer:
            send_rows(writer, "/large", 0, LARGE_ROW)
            wait_until(lambda: bytes_used(writer) > LARGE_BYTES, "the row is being computed")
        assert not client.get("/large").any()


def test_a_long_reader_does_not_hold_up_a_write(fresh_daemon):
    with fresh_daemon.connect() as client:
        client.put("t", TABLE)
        reader = client.send("eval", expr=f"t + {ENDLESS}", inputs={"t": resident("t")})
        write(client, "t", 3, ROWS)
        client.notify("cancel", id=reader)
        with refused("cancelled"):
            client.receive(reader)
        assert_same_bits(client.get("t"), patched(TABLE, 3, ROWS))


def test_a_cancelled_write_has_happened_exactly_if_it_says_so(client):
    client.put("t", np.zeros((4, 4096), np.int32))
    arguments = {"expr": "t[1:3] + 1", "inputs": {"t": resident("t")}, "into": [rows("t", 1)]}
    successes = 0
    for turn in range(200):
        request = client.send("eval", **arguments)
        for _ in range(turn % 4):
            client.call("hello")
        client.notify("cancel", id=request)
        try:
            client.receive(request)
            successes += 1
        except RpcError as error:
            assert error.code == "cancelled"
    assert (client.get("t") == [[0], [successes], [successes], [0]]).all()


@pytest.mark.usefixtures("surroundings")
def test_the_command_writes_rows():
    run("eval", "arange(5)", "-o", "@/rows")
    outputs = document("eval", "t[3:] * 10", "t=@/rows", "-o", "@/rows[1:]")["outputs"]
    assert outputs == [{"dtype": "int64", "shape": [2], "name": "/rows"}]
    assert document("get", "/rows")["tensor"]["data"] == [0, 30, 40, 3, 4]
    for index in ("[1]", "[1:3]", "[-1:]", "[:]", f"[{2**64}:]"):
        assert "@/name[100:]" in complaint("eval", "arange(2)", "-o", f"@/rows{index}", status=2)
    run("drop", "/rows")
