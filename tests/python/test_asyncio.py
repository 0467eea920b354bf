import asyncio
import inspect
import multiprocessing

import numpy as np
import pytest

import fusewire
import fusewire.aio
from tests.python.support import ENDLESS, assert_same, frozen


def run(test, **way):
    async def main():
        async with fusewire.aio.connect(**way) as gpu:
            await asyncio.wait_for(test(gpu), 120)

    asyncio.run(main())


def test_the_two_clients_take_the_same_arguments():
    def methods(kind):
        public = (name for name in vars(kind) if not name.startswith("_"))
        return {name: inspect.signature(getattr(kind, name)).parameters for name in public}

    assert methods(fusewire.aio.Client) == methods(fusewire.Client)


def test_calls_are_pipelined_past_the_daemons_limit(way):
    arrays = [np.arange(400_000 if i % 500 == 7 else 3) + i for i in range(2500)]

    async def test(gpu):
        results = await asyncio.gather(*(gpu.eval("-x", x=x) for x in arrays))
        assert all(np.array_equal(result, -x) for result, x in zip(results, arrays, strict=True))

    run(test, **way)


def test_every_method(daemon):
    async def test(gpu):
        x, y = await asyncio.gather(gpu.shared(4), gpu.shared(9000, "int8"))
        kept = await gpu.put(np.arange(4.0), "kept")
        await gpu.fuse(lambda k: k / (k + 1).shape[0])(kept, into=x)
        assert_same(x, np.arange(4.0) / 4)
        assert_same(await gpu.get(kept), np.arange(4.0))
        assert (await gpu.prepare("y", y=y))["outputs"] == [{"dtype": "int8", "shape": [9000]}]
        assert "kept" in [handle.name for handle in await gpu.list()]
        await gpu.drop(kept)
        with pytest.raises(fusewire.NotFound):
            await gpu.get(kept)
        assert (await gpu.hello())["protocol"] == 1 and await gpu.functions()

    run(test, address=daemon.address)


def test_cancelling_a_task_cancels_its_request(way):
    async def test(gpu):
        total = await gpu.put(1.0)
        before = (await gpu.stats())["requests_failed"]
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(gpu.eval(ENDLESS, into=fusewire.Add(total)), 0.2)
        assert await gpu.get(total) == 1
        assert (await gpu.stats())["requests_failed"] == before + 1

    run(test, **way)


def test_a_silent_daemon_blocks_neither_the_loop_nor_a_deadline(daemon):
    async def test(gpu):
        with frozen(daemon):
            upload = asyncio.create_task(gpu.put(np.ones(2_000_000), "unfinished", timeout=0.05))
            await asyncio.sleep(0.01)
            with pytest.raises(fusewire.DeadlineExceeded, match="did not answer"):
                await upload
        with pytest.raises(fusewire.NotFound):
            await gpu.get("unfinished")

    run(test, address=daemon.address)


def test_a_lost_connection_fails_every_call(fresh_daemon):
    async def test(gpu):
        calls = asyncio.gather(*(gpu.eval(ENDLESS) for _ in range(3)), return_exceptions=True)
        await gpu.hello()
        fresh_daemon.kill()
        assert [type(error) for error in await calls] == [fusewire.Unavailable] * 3
        with pytest.raises(fusewire.Unavailable):
            await gpu.eval("1")

    run(test, address=fresh_daemon.address)
    with pytest.raises(fusewire.Unavailable, match="start one with"):
        run(test, address=fresh_daemon.address)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_connects_anew(daemon):
    async def child(gpu):
        assert await gpu.eval("6 * 7") == 42
        await gpu.close()

    async def test(gpu):
        process = multiprocessing.get_context("fork").Process(
            target=lambda: asyncio.run(child(gpu))
        )
        process.start()
        process.join()
        assert process.exitcode == 0 and await gpu.eval("1 + 1") == 2

    run(test, address=daemon.address)
