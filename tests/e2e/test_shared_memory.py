"""alloc, free, and regions as inputs and outputs."""

import errno
import fcntl
import os
import threading

import numpy as np
import pytest

from tests.support.daemon import Daemon, wait_until
from tests.support.data import sample
from tests.support.expect import assert_same_bits, assert_serves, on_every_backend, refused
from tests.support.rpc import MIB, resident

# On either side of what kernels reach across the bus, and across the pieces that are pinned.
COUNTS = [0, 1, 1000, 16_385, 5 * MIB + 3]


def shared_bytes(client):
    return client.stats()["shared_bytes_used"]


def test_a_region_is_zeroed_and_sealed(client):
    client.call("alloc", bytes=5000)
    descriptor = client.descriptors.pop()
    assert os.read(descriptor, 6000) == bytes(5000)
    for size in (0, 6000):
        with pytest.raises(PermissionError):
            os.ftruncate(descriptor, size)
    with pytest.raises(OSError, match=os.strerror(errno.EPERM)):
        fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE)
    os.close(descriptor)


def test_descriptors_match_the_successful_responses_in_order(client):
    sizes = [100, 0, 3 * MIB, 2**60, 17, 4096]
    requests = [(client.send("alloc", bytes=size), client.send("hello"))[0] for size in sizes]
    for size, request in zip(sizes, requests, strict=True):
        if size in (0, 2**60):
            with refused("resource_exhausted" if size else "invalid_argument", str(size)):
                client.receive(request)
        else:
            client.receive(request)
    assert [os.fstat(fd).st_size for fd in client.descriptors] == [100, 3 * MIB, 17, 4096]


@pytest.mark.parametrize("count", COUNTS)
def test_a_region_gives_the_same_bits_as_a_message(client, count):
    x = sample("float32", count)
    expr = "x * x + 1, sum(x)"
    region = client.alloc(2 * x.nbytes + 128)
    offset = (x.nbytes + 31) // 16 * 16
    into = [region.place(offset), None]
    described, total = client.eval(expr, {"x": region.holding(x, 16)}, into=into)
    squares, expected_total = client.eval(expr, {"x": x})
    assert described == {"dtype": "float32", "shape": [count], **into[0]}
    assert_same_bits(region.array("float32", [count], offset), squares)
    assert_same_bits(total, expected_total)
    assert not region.bytes[offset + x.nbytes :].any()


@pytest.mark.parametrize("count", COUNTS)
def test_an_output_may_lie_over_its_input(client, count):
    x = sample("int32", count + 3 & ~3)
    region = client.alloc(x.nbytes + 1)
    client.eval("x[::-1] + 1", {"x": region.holding(x)}, into=[region.place()])
    assert_same_bits(region.array("int32", x.shape), x[::-1] + 1)


@pytest.mark.parametrize("count", COUNTS)
def test_a_put_takes_a_copy_of_a_region(client, count):
    x = sample("int32", count)
    region = client.alloc(x.nbytes + 32)
    client.put("x", region.holding(x, 32))
    region.bytes[:] = 0
    assert_same_bits(client.get("x"), x)


@on_every_backend
def test_a_region_outlives_the_requests_that_use_it(client, backend):
    x = sample("int64", 20_000 if backend == "shim" else 4 * MIB)
    region = client.alloc(x.nbytes)
    request = client.send("eval", expr="-x", inputs={"x": region.holding(x)}, into=[region.place()])
    client.call("free", region=region.number)
    with refused("not_found", f"region {region.number}"):
        client.call("free", region=region.number)
    client.receive(request)
    assert_same_bits(region.array("int64", x.shape), -x)


def test_a_region_belongs_to_its_connection(daemon, client):
    region = client.alloc(64)
    with daemon.connect() as other:
        with refused("not_found", "'x'", "region"):
            other.eval("x", {"x": region.holding(np.ones(3))})
        with refused("not_found", "into[0]"):
            other.eval("1", into=[region.place()])


@pytest.mark.parametrize(
    ("fields", "mentions"),
    [
        ({"offset": 8}, ["8", "multiple of 16"]),
        ({"offset": 48}, ["32 bytes at offset 48", "has 64"]),
        ({"offset": 2**64 - 16}, [str(2**64 - 16)]),
        ({"offset": -16}, ["-16"]),
        ({"name": "n"}, ["'region'", "'name'"]),
        ({"region": None}, ["'offset' needs a 'region'"]),
    ],
)
def test_a_bad_place_is_refused_with_its_cause(client, fields, mentions):
    region = client.alloc(64)
    x = np.ones(4)
    with refused("invalid_argument", "'x'", *mentions):
        client.eval("x", {"x": {**region.holding(x), **fields}})
    with refused("invalid_argument", "into[0]", *mentions if fields.get("region", 1) else []):
        client.eval("x", {"x": x}, into=[{**region.place(), **fields}])


def test_outputs_must_not_overlap_and_must_have_a_type_that_is_given(client):
    region = client.alloc(256)
    client.put("kept", np.int8(1))
    with refused("invalid_argument", "into[2]", "overlaps into[0]"):
        client.eval("ones(3), 2, 3", into=[region.place(), resident("kept"), region.place(16)])
    for place in (region.place(), {}):
        with refused("invalid_argument", "float64 of shape (3,), not float64 of shape (2,)"):
            client.eval(
                "ones(3), 2", into=[{**place, "dtype": "float64", "shape": [2]}, resident("kept")]
            )
    assert not region.bytes.any()
    assert client.get("kept") == 1


def test_changing_indexes_during_a_request_harms_nothing(client):
    indexes = np.zeros(100_000, np.int64)
    region = client.alloc(indexes.nbytes)
    inputs = {"x": np.arange(5), "i": region.holding(indexes)}
    done = threading.Event()

    def meddle():
        while not done.is_set():
            region.array("int64", indexes.shape)[:] ^= 1 << 40

    meddler = threading.Thread(target=meddle)
    meddler.start()
    try:
        for _ in range(100):
            client.send("eval", expr="sum(x[i])", inputs=inputs, into=[resident("total")])
        client.call("list")
    finally:
        done.set()
        meddler.join()
    assert_serves(client)


def test_regions_are_limited_in_number_and_in_bytes_and_go_with_their_connection(backend):
    with Daemon(backend, "--max-shared-memory=4M") as daemon, daemon.connect() as watcher:
        with daemon.connect() as client:
            regions = [client.alloc(1) for _ in range(256)]
            with refused("resource_exhausted", "256 regions"):
                client.alloc(1)
            client.call("free", region=regions[0].number)
            with refused("resource_exhausted", f"limit of {4 * MIB}"):
                client.alloc(4 * MIB)
            client.alloc(MIB)
            assert shared_bytes(client) == MIB + 255 * os.sysconf("SC_PAGESIZE")
        wait_until(lambda: shared_bytes(watcher) == 0, "the regions are freed")
        for _ in range(3):
            watcher.call("free", region=watcher.alloc(4 * MIB).number)


def test_a_client_that_leaves_during_an_alloc_leaves_nothing_behind(fresh_daemon):
    with fresh_daemon.connect() as watcher:
        assert_serves(watcher)
        descriptors = fresh_daemon.descriptor_count()
        with fresh_daemon.connect() as client:
            for _ in range(20):
                client.send("alloc", bytes=16 * MIB)
            wait_until(lambda: shared_bytes(watcher) > 0, "it has begun")
        wait_until(lambda: watcher.stats()["connections"] == 1, "the connection is gone")
        wait_until(lambda: shared_bytes(watcher) == 0, "the regions are freed")
        wait_until(lambda: fresh_daemon.descriptor_count() <= descriptors, "their files are closed")
