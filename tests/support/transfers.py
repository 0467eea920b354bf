"""Tensors too large to hold twice."""

import numpy as np

from tests.support.data import sample
from tests.support.rpc import MIB, Client, bytes_of, pack_request, resident

REQUEST_ID = 2**31


def send_and_fetch(client: Client, size_bytes: int) -> None:
    """Puts a whole number of MiB in chunks, each starting with its number, and checks them all."""
    count = size_bytes // MIB
    piece = sample("int32", MIB // 4)
    tensor = {"dtype": "int32", "shape": [count, piece.size], "chunked": True}
    client.send_bytes(pack_request(REQUEST_ID, "put", {"name": "huge", "tensor": tensor}))
    for number in range(count):
        piece[0] = number
        client.send_chunk(REQUEST_ID, "huge", bytes_of(piece))
    client.receive(REQUEST_ID)

    (total,) = client.eval("sum(x[:, 1:])", {"x": resident("huge")})
    assert total == count * piece[1:].sum()
    for number, row in enumerate(client.get("huge")):
        piece[0] = number
        assert np.array_equal(row, piece), number
    client.call("drop", name="huge")
