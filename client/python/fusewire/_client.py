"""The blocking client."""

import builtins
import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import DTypeLike

from . import _forks, _requests
from ._address import choose_address, choose_token
from ._arrays import Array
from ._call import Fields
from ._driver import Driver
from ._errors import Unavailable
from ._fusing import Fused
from ._handles import Into, Resident, handle_of
from ._transport import PATIENCE_S, open_transport


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    ca_file: str | os.PathLike[str] | None = None,
) -> "Client":
    """Connects to `unix:PATH`, `tcp://HOST:PORT` or `tls://HOST:PORT`.

    The defaults are $FUSEWIRE_ADDRESS or else your own socket, $FUSEWIRE_TOKEN, and
    $FUSEWIRE_CA_FILE or else the system's certificates.
    """
    return Client(address, token, ca_file)


class Client:
    """One connection, which threads may share. In a forked child it connects anew."""

    def __init__(
        self, address: str | None, token: str | None, ca_file: str | os.PathLike[str] | None
    ) -> None:
        self._address = choose_address(address)
        self._token, self._ca_file = token, ca_file
        self._is_closed = False
        self._lock = threading.Lock()
        self._driver: Driver | None = None
        _forks.clients.add(self)
        self._open()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<fusewire.Client of {self._address.text}>"

    def close(self) -> None:
        """Cancels what has not committed and frees private tensors. Shared arrays stay readable."""
        with self._lock:
            self._is_closed = True
            if self._driver:
                self._driver.close()

    def eval(
        self,
        expr: str,
        inputs: Mapping[str, Any] | None = None,
        /,
        *,
        into: Into = None,
        timeout: float | None = None,
        **named: Any,
    ) -> Any:
        """Returns the expression's output, or a tuple of several.

        Inputs are arrays, numbers or resident tensors. `into` says where each output goes, and
        `timeout` is in seconds.
        """
        driver = self._driver or self._open()
        named = {**inputs, **named} if inputs else named
        return driver.run(_requests.evaluate(driver.session, expr, named, into, timeout), timeout)

    def fuse(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Turns NumPy code into a function that runs it in one request, and that also takes
        `into` and `timeout`."""
        fused = Fused(function)

        def run(*args: Any, into: Into = None, timeout: float | None = None, **named: Any) -> Any:
            program = fused.find(args, named) or fused.trace(args, named, self.prepare)
            with program:
                inputs = program.inputs(args, named)
                return program.result(self.eval(program.expr, inputs, into=into, timeout=timeout))

        return fused.wrap(run)

    def prepare(
        self, expr: str, inputs: Mapping[str, Any] | None = None, /, **named: Any
    ) -> Fields:
        """Compiles without running. Returns `outputs`, `peak_bytes` and `kernels`."""
        return dict(self._open().run(_requests.prepare(expr, {**(inputs or {}), **named})))

    def put(
        self, value: Any, name: Resident | str | None = None, *, timeout: float | None = None
    ) -> Resident:
        """Makes a tensor resident. A name that starts with `/` outlives the connection."""
        driver = self._open()
        handle, value = _requests.handle_for(driver.session, name), _requests.storable(value)
        driver.run(_requests.put(driver.session, value, handle, timeout), timeout)
        handle.dtype, handle.shape = value.dtype, value.shape
        return handle

    def get(self, tensor: Resident | str, *, timeout: float | None = None) -> Any:
        """Fetches a resident tensor."""
        return self._open().run(_requests.get(tensor, timeout), timeout)

    def drop(self, tensor: Resident | str) -> None:
        """Frees a resident tensor."""
        self._ask("drop", name=handle_of(tensor).name)

    def list(self) -> builtins.list[Resident]:
        """The resident tensors that this connection can see."""
        return _requests.listed(self._ask("list"))

    def shared(self, shape: int | Sequence[int], dtype: DTypeLike = float) -> Array:
        """A zeroed array that the daemon reads and writes in place. Needs a Unix socket."""
        driver = self._open()
        with _requests.Allocation(driver.session, shape, dtype) as allocation:
            driver.run(allocation.call)
            return allocation.array()

    def hello(self) -> Fields:
        """The daemon's `version`, `instance`, `device` and `limits`."""
        return self._ask("hello")

    def stats(self) -> Fields:
        """The daemon's counters."""
        return self._ask("stats")

    def functions(self) -> builtins.list[Fields]:
        """What expressions can call."""
        return list(self._ask("functions")["functions"])

    def _ask(self, method: str, **arguments: Any) -> Fields:
        return dict(self._open().run(_requests.plain(method, **arguments)))

    def _open(self) -> Driver:
        with self._lock:
            if self._is_closed:
                raise Unavailable("the client is closed")
            if not self._driver:
                driver = Driver(open_transport(self._address, self._ca_file))
                try:
                    self._token = choose_token(self._token, self._address)
                    if self._token:
                        driver.run(_requests.plain("hello", token=self._token), PATIENCE_S)
                except BaseException:
                    driver.close()
                    raise
                weakref.finalize(self, driver.release).atexit = False  # type: ignore[misc]
                self._driver = driver
            return self._driver

    def _forget_connection(self) -> None:
        if self._driver:
            self._driver.release()
        self._lock, self._driver = threading.Lock(), None
