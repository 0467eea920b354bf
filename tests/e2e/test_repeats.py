"""A call that is made again is not decoded again, and nobody can tell."""

import random

import msgpack
import numpy as np
import pytest

from tests.support.data import sample
from tests.support.expect import assert_same_bits, refused
from tests.support.rpc import Chunked, RpcError, inline, pack_request, resident

pytestmark = pytest.mark.backends("cpu")


def test_each_call_has_its_own_data_whatever_its_carriers_and_id(client):
    region = client.alloc(64)
    client.put("total", np.zeros(3, np.int64))
    total = 0
    for seed in range(300):  # Past the ids that take one byte, and those that take two.
        z, y, w, v, u = (sample("int64", 3, seed=5 * seed + n) for n in range(5))
        client.put("w", w)
        inputs = {"z": z, "e": z[:0], "k": 3, "y": y, "w": resident("w"), "v": region.holding(v)}
        into = [None, {"name": "total", "add": True}, region.place(32)]
        outputs = client.eval(
            "z - k * y + sum(e), w, v - u", {**inputs, "u": Chunked(u)}, into=into
        )
        total += w
        assert_same_bits(outputs[0], z - 3 * y)
        assert_same_bits(region.array("int64", [3], 32), v - u)
    assert_same_bits(client.get("total"), total)


def test_a_resident_input_may_change_its_type_between_calls(client):
    for x in (np.int8([1, 2]), np.float32([[0.5]]), np.int8([3, 4])):
        client.put("x", x)
        assert_same_bits(client.eval("-x", {"x": resident("x")})[0], -x)


def test_a_region_that_was_freed_is_not_used_again(client):
    region = client.alloc(64)
    inputs = {"x": region.holding(np.ones(2))}
    for _ in range(2):
        assert client.eval("sum(x)", inputs) == [2]
    client.call("free", region=region.number)
    with refused("not_found", "region"):
        client.eval("sum(x)", inputs)


def test_more_calls_than_are_kept_can_take_turns(client):
    for n in [*range(40), *range(40, 0, -1)] * 2:
        assert client.eval("x + n", {"x": np.int32(n), "n": n}) == [2 * n]


def outcome(client, message):
    client.send_bytes(message)
    try:
        return [(x.dtype, x.shape, x.tobytes()) for x in client.receive(1)["outputs"]]
    except RpcError as error:
        return error.args


def test_a_call_that_differs_in_any_byte_is_read_as_it_would_be_at_first(daemon, client):
    inputs = {"y": inline(np.int8([1, 2])), "k": 3, "x": inline(np.int8([5, 7]))}
    message = pack_request(1, "eval", {"expr": "x * k - y", "inputs": inputs, "chunked": True})
    generator = random.Random(0)
    compared = 0
    for at in [*range(3, len(message))] * 3:
        changed = bytearray(message)
        changed[at] ^= 1 << generator.randrange(3)
        try:
            msgpack.unpackb(changed, strict_map_key=False)
        except (ValueError, TypeError):
            continue
        outcome(client, message)
        with daemon.connect() as fresh:
            assert outcome(client, changed) == outcome(fresh, changed), changed
        compared += 1
    assert compared > len(message)


def test_a_known_call_in_another_envelope_is_refused(client):
    message = pack_request(1, "eval", {"expr": "1"})
    outcome(client, message)
    assert "has 4 items, not 5" in outcome(client, b"\x95" + message[1:] + b"\xc0")[1]
