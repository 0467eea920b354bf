"""The client for asyncio. Its methods are those of `fusewire.Client`, awaited.

async with fusewire.aio.connect() as gpu:
    await gpu.eval("sum(x * x)", x=a)
"""

import asyncio
import builtins
import os
from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from . import _forks, _requests
from ._address import choose_address, choose_token
from ._arrays import Array
from ._call import Fields
from ._errors import Unavailable
from ._fusing import Fused
from ._handles import Into, Resident, handle_of
from ._loop_driver import LoopDriver
from ._transport import PATIENCE_S, open_transport

__all__ = ["Client", "connect"]


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    ca_file: str | os.PathLike[str] | None = None,
) -> "Client":
    """As `fusewire.connect`. Await the result, or enter it with `async with`."""
    return Client(address, token, ca_file)


class Client:
    """One connection, for one event loop. Concurrent calls are pipelined."""

    def __init__(
        self, address: str | None, token: str | None, ca_file: str | os.PathLike[str] | None
    ) -> None:
        self._address, self._token, self._ca_file = address, token, ca_file
        self._is_closed = False
        self._lock = asyncio.Lock()
        self._driver: LoopDriver | None = None
        _forks.clients.add(self)

    def __await__(self) -> Generator[Any, None, "Client"]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> "Client":
        await self._open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        async with self._lock:
            self._is_closed = True
            if self._driver:
                self._driver.close()

    async def eval(
        self,
        expr: str,
        inputs: Mapping[str, Any] | None = None,
        /,
        *,
        into: Into = None,
        timeout: float | None = None,
        **named: Any,
    ) -> Any:
        driver = self._driver or await self._open()
        call = _requests.evaluate(driver.session, expr, {**(inputs or {}), **named}, into, timeout)
        return await driver.run(call, timeout)

    def fuse(self, function: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
        fused = Fused(function)

        async def run(
            *args: Any, into: Into = None, timeout: float | None = None, **named: Any
        ) -> Any:
            program = fused.find(args, named)
            if not program:
                # The function cannot await the shapes that it asks for, so it runs in a thread.
                prepare = self._blocking_prepare(asyncio.get_running_loop())
                program = await asyncio.to_thread(fused.trace, args, named, prepare)
            with program:
                call = self.eval(
                    program.expr, program.inputs(args, named), into=into, timeout=timeout
                )
                return program.result(await call)

        return fused.wrap(run)

    async def prepare(
        self, expr: str, inputs: Mapping[str, Any] | None = None, /, **named: Any
    ) -> Fields:
        driver = await self._open()
        return dict(await driver.run(_requests.prepare(expr, {**(inputs or {}), **named})))

    async def put(
        self, value: Any, name: Resident | str | None = None, *, timeout: float | None = None
    ) -> Resident:
        driver = await self._open()
        handle, value = _requests.handle_for(driver.session, name), _requests.storable(value)
        await driver.run(_requests.put(driver.session, value, handle, timeout), timeout)
        handle.dtype, handle.shape = value.dtype, value.shape
        return handle

    async def get(self, tensor: Resident | str, *, timeout: float | None = None) -> Any:
        return await (await self._open()).run(_requests.get(tensor, timeout), timeout)

    async def drop(self, tensor: Resident | str) -> None:
        await self._ask("drop", name=handle_of(tensor).name)

    async def list(self) -> builtins.list[Resident]:
        return _requests.listed(await self._ask("list"))

    async def shared(self, shape: int | Sequence[int], dtype: DTypeLike = float) -> Array:
        driver = await self._open()
        with _requests.Allocation(driver.session, shape, dtype) as allocation:
            await driver.run(allocation.call)
            return allocation.array()

    async def hello(self) -> Fields:
        return await self._ask("hello")

    async def stats(self) -> Fields:
        return await self._ask("stats")

    async def functions(self) -> builtins.list[Fields]:
        return list((await self._ask("functions"))["functions"])

    async def _ask(self, method: str, **arguments: Any) -> Fields:
        return dict(await (await self._open()).run(_requests.plain(method, **arguments)))

    def _blocking_prepare(self, loop: asyncio.AbstractEventLoop) -> Callable[..., Fields]:
        return lambda *args: asyncio.run_coroutine_threadsafe(self.prepare(*args), loop).result()

    async def _open(self) -> LoopDriver:
        async with self._lock:
            if self._is_closed:
                raise Unavailable("the client is closed")
            self._driver = self._driver or await self._connect()
            return self._driver

    async def _connect(self) -> LoopDriver:
        address = await asyncio.to_thread(choose_address, self._address)
        driver = LoopDriver(await asyncio.to_thread(open_transport, address, self._ca_file))
        try:
            if token := choose_token(self._token, address):
                await driver.run(_requests.plain("hello", token=token), PATIENCE_S)
        except BaseException:
            driver.close()
            raise
        return driver

    def _forget_connection(self) -> None:
        if self._driver:
            self._driver.transport.socket.close()  # The loop's watch list is the parent's too.
        self._lock, self._driver = asyncio.Lock(), None
