"""Every error that a user is meant to read."""


class AfterwordError(Exception):
    """Names the cause, and in `fix` the way out."""

    status = 500

    def __init__(self, cause: str, *, fix: str = "", **facts: object) -> None:
        """`facts` are plain values for programs to read."""
        super().__init__(f"{cause} {fix}".strip())
        self.facts = facts


class Invalid(AfterwordError):
    status = 400


class Unauthorized(AfterwordError):
    status = 401


class Forbidden(AfterwordError):
    status = 403


class NotFound(AfterwordError):
    status = 404


class Conflict(AfterwordError):
    """Another writer came first. Read again, then retry."""

    status = 409


class Taken(AfterwordError):
    """Someone else has it, and trying again at once would not help."""

    status = 409


class TooLarge(AfterwordError):
    status = 413


class TooMany(AfterwordError):
    status = 429

    def __init__(self, cause: str, *, seconds: int) -> None:
        super().__init__(cause, fix=f"Try again in {seconds} s.")
        self.seconds = seconds


class Unavailable(AfterwordError):
    """The data dir cannot be used as it is."""

    status = 503
