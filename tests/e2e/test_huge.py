"""More than 2^32 elements, or bytes."""

import numpy as np
import pytest

from tests.support.expect import on_every_backend
from tests.support.rpc import MIB, resident
from tests.support.transfers import send_and_fetch

PERIOD = 251
MOST_BYTES = 45e9


def running_total(i, peak):
    """The sum of the first i + 1 elements: position % PERIOD each, but 255 at `peak`."""
    rest = i % PERIOD
    whole_periods = i // PERIOD * (PERIOD * (PERIOD - 1) // 2)
    return whole_periods + rest * (rest + 1) // 2 + (i >= peak) * (255 - peak % PERIOD)


@on_every_backend
def test_reductions_and_a_scan_reach_every_element(fresh_daemon, backend):
    """One test with its own daemon, so that the memory is taken once and then given back.

    Only a GPU has the real size. The others keep the test's own arithmetic honest.
    """
    limit = 2**32 if backend == "cuda" else 2**17
    count, peak = limit + 100_004, limit + 70_001
    total = running_total(count - 1, peak)
    x = {"x": resident("x")}
    with fresh_daemon.connect() as client:
        made = f"i = arange({count}); astype(where(i == {peak}, 255, i % {PERIOD}), uint8)"
        client.eval(made, into=[resident("x")])

        folded = client.eval("sum(x), max(x), argmax(x), argmax(x[::-1]), sum(x < 255)", x)
        assert folded == [total, 255, peak, count - 1 - peak, count - 1]
        halves, columns = client.eval("sum(x.reshape(2, -1), 1), argmax(x.reshape(-1, 4), 0)", x)
        first_half = running_total(count // 2 - 1, peak)
        assert halves.tolist() == [first_half, total - first_half]
        assert columns[peak % 4] == peak // 4

        assert client.call("prepare", expr="cumsum(x)", inputs=x)["peak_bytes"] < MOST_BYTES
        client.eval("cumsum(x)", x, into=[resident("sums")])
        edges = np.add.outer([1, limit // 2, limit, peak, count - 2], [-1, 0, 1]).ravel()
        places = np.concatenate([edges, np.random.default_rng(0).integers(count, size=1000)])
        inputs = {**x, "sums": resident("sums"), "places": places}
        sampled, wrong_steps = client.eval(
            "sums[places], sum(sums[1:] - sums[:-1] != x[1:])", inputs
        )
        np.testing.assert_array_equal(sampled, running_total(places, peak))
        assert wrong_steps == 0


@pytest.mark.backends("cuda")
def test_host_memory_does_not_grow_with_a_tensor_that_passes_through(fresh_daemon):
    with fresh_daemon.connect() as client:
        send_and_fetch(client, 512 * MIB)
        before_bytes = fresh_daemon.peak_memory_bytes()
        send_and_fetch(client, 5 * 1024 * MIB)
    assert fresh_daemon.peak_memory_bytes() - before_bytes < 128 * MIB
