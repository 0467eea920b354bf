"""Threads, forks, deadlines and Ctrl-C."""

import gc
import multiprocessing
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fusewire
from tests.python.support import ENDLESS, assert_same, frozen, interrupt
from tests.support.daemon import wait_until


def test_threads_share_a_client(way):
    def work(seed):
        for turn, count in enumerate([3, 20_000, 5, 400_000, 1] * 6):
            x = np.arange(count) + seed * turn
            assert_same(gpu.eval("-x", x=x), -x)
            gpu.eval("1", into=fusewire.Add(total))

    with fusewire.connect(**way) as gpu, ThreadPoolExecutor(8) as pool:
        total = gpu.put(0)
        list(pool.map(work, range(8)))
        assert gpu.get(total) == 8 * 30


def test_each_thread_gets_its_own_region(gpu):
    def work(count):
        x = gpu.shared(count, np.int64)
        gpu.eval("arange(n)", n=count, into=x)
        assert_same(x, np.arange(count))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(1, 20_000, 200)))


def test_a_long_call_holds_up_no_other_and_ends_with_the_client(gpu):
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(gpu.eval, ENDLESS, timeout=60)
        wait_until(lambda: gpu._driver._seat, "the long call is waiting")
        assert gpu.hello()["protocol"] == 1
        gpu.close()
        with pytest.raises(fusewire.Unavailable, match="closed"):
            long.result()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_connects_anew(way):
    def child():
        for i in range(200):
            assert gpu.eval("-k", k=i) == -i
        with pytest.raises(fusewire.NotFound):
            gpu.get(private)
        gpu.close()

    with fusewire.connect(**way) as gpu:
        private = gpu.put(7)
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        while process.is_alive():
            assert gpu.get(private) == 7
        assert process.exitcode == 0 and gpu.get(private) == 7


def test_a_deadline_ends_a_call(gpu):
    with pytest.raises(fusewire.DeadlineExceeded, match="50 ms"):
        gpu.eval(ENDLESS, timeout=0.05)
    with pytest.raises(fusewire.InvalidArgument, match="timeout"):
        gpu.eval("1", timeout=-1)
    assert gpu.eval("1 + 1", timeout=60) == 2


@pytest.mark.parametrize("count", [10, 2_000_000])
def test_a_deadline_holds_when_the_daemon_is_silent(gpu, daemon, count):
    out = np.zeros(count)
    with frozen(daemon), pytest.raises(fusewire.DeadlineExceeded, match="did not answer"):
        gpu.eval("x + 1", x=np.ones(count), into=out, timeout=0.05)
    assert gpu.eval("1 + 1") == 2
    assert not out.any()


def test_ctrl_c_cancels_the_request(way):
    with fusewire.connect(**way) as gpu:
        total = gpu.put(1.0)
        before = gpu.stats()["requests_failed"]
        interrupt(lambda: gpu.eval(ENDLESS, into=fusewire.Add(total)), 0.3)
        assert gpu.get(total, timeout=60) == 1
        assert gpu.stats()["requests_failed"] == before + 1


@pytest.mark.parametrize(("count", "span_s"), [(4, 3e-4), (30_000, 1e-3), (400_000, 8e-3)])
def test_ctrl_c_at_any_moment_leaves_the_client_usable(gpu, count, span_s):
    x = np.arange(count)
    moments = random.Random(count)
    for _ in range(150):
        interrupt(lambda: gpu.eval("x + 1, x[:9000]", x=x), moments.uniform(1e-5, span_s))
        assert_same(gpu.eval("-x", x=x, timeout=60), -x)


def test_ctrl_c_at_every_call_within_a_request(gpu):
    """Python raises it as a function starts, and as one written in C returns."""
    x = np.arange(140_000)
    gc.collect()  # A finalizer would swallow the exception.

    def count_down(frame, event, _):
        nonlocal left
        if event in ("call", "c_return") and frame.f_code.co_name not in ("_spin", "_wait"):
            left -= 1
            if left == 0:
                raise KeyboardInterrupt

    for expr, value in (("x + 1", x[:3]), ("x + 1", x[:9000]), ("x[:9000], x + 1, x[:3]", x)):
        for moment in range(1, 10_000):
            left = moment
            try:
                sys.setprofile(count_down)
                gpu.eval(expr, x=value)
                sys.setprofile(None)
                break
            except KeyboardInterrupt:
                assert_same(gpu.eval("-x", x=value, timeout=60), -value)
        assert moment > 20
