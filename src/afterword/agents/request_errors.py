"""Builds the event for a request to the model that failed, so that the agent could not go on."""

import re

from msgspec.structs import replace

from afterword.model.event import Kind, RawEvent

_RATE_LIMIT = re.compile(r"\b429\b|rate.?limit|quota", re.IGNORECASE)


def error_event(base: RawEvent, message: str, cause: str = "") -> RawEvent:
    """Return `base` as an error. `cause` is the agent's own name for it, such as `rate_limit`, if it has one."""
    if cause in ("", "unknown"):
        cause = "rate limit" if _RATE_LIMIT.search(message) else "API error"
    return replace(base, kind=Kind.ERROR, subject=cause.replace("_", " "), text=message)
