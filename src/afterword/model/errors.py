"""Every error that a user is meant to read, and the codes by which programs tell them apart."""

from enum import StrEnum


class ErrorCode(StrEnum):
    """What went wrong, for programs. A message may be reworded; a code never changes."""

    INVALID = "invalid"
    """The request is malformed, or a value in it is not allowed."""
    AMBIGUOUS_ID = "ambiguous_id"
    """Several ids start with what was given. `candidates` has up to 10 of them."""
    UNAUTHORIZED = "unauthorized"
    """The token is unknown, revoked or expired, or the sign-in has ended."""
    NO_TOKEN = "no_token"
    """The request carries no token."""
    FORBIDDEN = "forbidden"
    """The caller may not do this."""
    NOT_FOUND = "not_found"
    """What the request names does not exist, or the caller may not see it."""
    NO_SUCH_PROJECT = "no_such_project"
    """The project does not exist, or the caller may not see it. A write creates a project."""
    NO_SUCH_ROUTE = "no_such_route"
    """The server has no route with this path and method."""
    REQUEST_TIMEOUT = "request_timeout"
    """The request did not arrive in time."""
    CONFLICT = "conflict"
    """Another writer came first. Read again, then retry."""
    TAKEN = "taken"
    """Someone else holds it, or it is closed or blocked. Retrying at once would not help."""
    TOO_LARGE = "too_large"
    """The request's body or headers are too large."""
    WRONG_HOST = "wrong_host"
    """The server does not answer to this host name."""
    SERVER_OUTDATED = "server_outdated"
    """A newer install is replacing the local server. Retry."""
    TOO_MANY = "too_many"
    """There were too many requests or open streams."""
    INTERNAL = "internal"
    """The server failed unexpectedly. Its log says more."""
    UNAVAILABLE = "unavailable"
    """The store, a provider or another server cannot be used just now, or the server is full."""
    MODEL_DAMAGED = "model_damaged"
    """The files of the local embedding model cannot be loaded."""


class AfterwordError(Exception):
    """An error with its `cause`, the way out in `fix`, and a `code` for programs. Its message is cause and fix."""

    status = 500
    code = ErrorCode.INTERNAL

    def __init__(self, cause: str, *, fix: str = "", code: ErrorCode | None = None, **facts: object) -> None:
        """Build the error.

        `code` replaces that of the class with a more specific one. `facts` are plain values for programs.
        """
        super().__init__(f"{cause} {fix}".strip())
        self.cause = cause
        self.fix = fix
        self.code = code or self.code
        self.facts = facts


class Invalid(AfterwordError):
    status = 400
    code = ErrorCode.INVALID


class Unauthorized(AfterwordError):
    status = 401
    code = ErrorCode.UNAUTHORIZED


class Forbidden(AfterwordError):
    status = 403
    code = ErrorCode.FORBIDDEN


class NotFound(AfterwordError):
    status = 404
    code = ErrorCode.NOT_FOUND


class Conflict(AfterwordError):
    """An error for a write that another writer came before. Read again, then retry."""

    status = 409
    code = ErrorCode.CONFLICT


class Taken(AfterwordError):
    """An error for something that someone else holds. Trying again at once would not help."""

    status = 409
    code = ErrorCode.TAKEN


class TooLarge(AfterwordError):
    status = 413
    code = ErrorCode.TOO_LARGE


class TooMany(AfterwordError):
    """An error for too many requests, with the seconds to wait."""

    status = 429
    code = ErrorCode.TOO_MANY

    def __init__(self, cause: str, *, seconds: int) -> None:
        super().__init__(cause, fix=f"Try again in {seconds} s.")
        self.seconds = seconds


class Unavailable(AfterwordError):
    """An error for a data dir, a provider or a server that cannot be used as it is."""

    status = 503
    code = ErrorCode.UNAVAILABLE


class Locked(Unavailable):
    """An error for a write that has given up waiting for a lock. Writes that need other locks can go on."""


_KIND_OF_STATUS = {kind.status: kind for kind in (Unauthorized, Forbidden, NotFound, Taken, TooLarge, Unavailable)}


def error_from_reply(status: int, code: object, detail: str, **facts: object) -> AfterwordError:
    """Return the error that a server's problem body describes.

    A code that this version does not know, or a missing one, gives way to that of the status.
    """
    known = next((each for each in ErrorCode if each == code), None)
    default = Invalid if status < 500 else AfterwordError
    kind = Conflict if known is ErrorCode.CONFLICT else _KIND_OF_STATUS.get(status, default)
    return kind(detail, fix="", code=known, **facts)
