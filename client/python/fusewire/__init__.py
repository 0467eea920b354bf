"""The client of fusewired, a daemon that shares one GPU among many programs.

with fusewire.connect() as gpu:
    gpu.eval("sum(x * x)", x=a)

`fusewire.aio` has the same for asyncio.
"""

from ._client import Client, connect
from ._errors import (
    Cancelled,
    DeadlineExceeded,
    Error,
    Internal,
    InvalidArgument,
    NotFound,
    PermissionDenied,
    ResourceExhausted,
    Unauthenticated,
    Unavailable,
    Unimplemented,
)
from ._handles import KEEP, Add, Resident, Rows

__version__ = "0.1.0"

__all__ = [
    "KEEP",
    "Add",
    "Cancelled",
    "Client",
    "DeadlineExceeded",
    "Error",
    "Internal",
    "InvalidArgument",
    "NotFound",
    "PermissionDenied",
    "Resident",
    "ResourceExhausted",
    "Rows",
    "Unauthenticated",
    "Unavailable",
    "Unimplemented",
    "connect",
]
