"""An exception class for each of the protocol's error codes."""


class Error(Exception):
    """A call failed. `code` is the protocol's name for the cause."""

    code = ""


class InvalidArgument(Error, ValueError):
    """A malformed request, tensor or expression."""

    code = "invalid_argument"


class NotFound(Error, LookupError):
    """No resident tensor has that name."""

    code = "not_found"


class Unimplemented(Error, NotImplementedError):
    """An unknown function."""

    code = "unimplemented"


class ResourceExhausted(Error):
    """A limit, a quota or memory."""

    code = "resource_exhausted"


class DeadlineExceeded(Error, TimeoutError):
    """The call's timeout has passed."""

    code = "deadline_exceeded"


class Cancelled(Error):
    """The call was ended early."""

    code = "cancelled"


class Unavailable(Error, ConnectionError):
    """There is no daemon, it is stopping, or the connection is lost."""

    code = "unavailable"


class Internal(Error):
    """A fault in fusewire."""

    code = "internal"


class Unauthenticated(Error):
    """The token is missing or wrong, or the daemon's certificate is not trusted."""

    code = "unauthenticated"


class PermissionDenied(Error, PermissionError):
    """The socket or its directory is not this user's to use."""

    code = "permission_denied"


_CLASSES = {kind.code: kind for kind in Error.__subclasses__()}


def error_of(code: str, message: str) -> Error:
    if code in _CLASSES:
        return _CLASSES[code](message)
    error = Error(message)
    error.code = code
    return error
