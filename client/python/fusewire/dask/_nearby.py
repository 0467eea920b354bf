"""What runs on a worker: calls to the daemon that `fusewire.connect()` finds there."""

import os
import threading
from typing import Any

from .._client import Client, connect
from .._errors import Unavailable
from .._tracing import Blame

# The daemon serves each connection from one thread, so transfers overlap best with one for each.
_local = threading.local()


def call(method: str, *args: Any) -> Any:
    address = os.environ.get("FUSEWIRE_ADDRESS")
    clients: dict[str | None, Client] = vars(_local).setdefault("clients", {})
    if address in clients:
        try:
            return getattr(clients[address], method)(*args)
        except Unavailable:
            # The daemon may have restarted since the last task, and no call here writes anything.
            clients.pop(address).close()
    clients[address] = connect()
    return getattr(clients[address], method)(*args)


def evaluate(expr: str, inputs: dict[str, Any]) -> Any:
    with Blame(expr):
        return call("eval", expr, inputs)


def prepare(expr: str, inputs: dict[str, Any]) -> Any:
    return call("prepare", expr, inputs)
