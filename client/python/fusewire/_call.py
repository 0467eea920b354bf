"""One request, from its packed messages to its result."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._arrays import Array, about_to_fill, bytes_of, dtype_named
from ._errors import Error
from ._handles import Add, Resident, Rows

Message = list[bytes | memoryview]
Fields = dict[str, Any]

_serials = itertools.count()


class Call:
    """`targets` is None for a result that is passed on as it is, and otherwise has the entries of
    `into`, if any. `wake` is called once `is_done`, perhaps more than once."""

    # Defaults on the class cost nothing for each call.
    messages: Sequence[Message] = ()
    handed_count = 0
    targets: Sequence[Any] | None = None
    wants_descriptor = False
    wake: Callable[[], object] | None = None
    is_cancelled = False
    is_done = False
    error: Error | None = None
    result: Any = None
    missing_bytes = 0
    unfilled: dict[int, memoryview]

    def __init__(self) -> None:
        # 2 ** 32 - 1 is the daemon's, for errors that belong to no request.
        self.id = next(_serials) & 0x7FFFFFFF

    def outcome(self) -> Any:
        if not self.error:
            return self.result
        try:
            raise self.error
        finally:
            self.error = None  # Its traceback holds this call, and the caller's arrays.

    def take_outputs(self, tensors: list[Fields]) -> None:
        """Those that have no `data` here are given memory, and wait in `unfilled`."""
        targets = self.targets
        outputs: list[Any] = []
        unfilled = {}
        for index, tensor in enumerate(tensors):
            target: Any = targets[index] if targets else None
            dtype, shape, data = dtype_named(tensor["dtype"]), tensor["shape"], tensor.get("data")
            if target is None and data is not None:
                array: Array = np.ndarray(shape, dtype, data)
                target = array.copy() if shape else array[()]
            elif isinstance(target, Resident):
                target.dtype, target.shape = dtype, tuple(shape)
            elif isinstance(target, Add | Rows):
                target = target.tensor
            elif data is not None:
                if not self.is_cancelled:
                    bytes_of(target)[:] = data
            elif "region" not in tensor:
                target = about_to_fill(shape, dtype) if target is None else target
                unfilled[index] = bytes_of(target)
            outputs.append(target)
        self.result = outputs[0] if len(outputs) == 1 else tuple(outputs)
        if unfilled:
            self.unfilled, self.missing_bytes = unfilled, sum(map(len, unfilled.values()))
