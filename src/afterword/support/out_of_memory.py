"""Recognises and explains a lack of memory."""

import resource

from afterword.model.errors import Unavailable


def is_out_of_memory(error: object) -> bool:
    """Return whether an error is for lack of memory. Under a limit, a new thread's stack is often the first to fail."""
    if isinstance(error, RuntimeError) and "start new thread" in str(error):
        return resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
    return isinstance(error, MemoryError)


def describe_memory_limit() -> str:
    """Return the limit on this process's memory, in words that complete "There is not enough memory"."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return "on this machine"
    return f"within the limit of {limit >> 20:,} MiB (`ulimit -v`, or a service's LimitAS)"


def out_of_memory_error() -> Unavailable:
    """Return the error to show a user."""
    return Unavailable(
        f"There is not enough memory {describe_memory_limit()}.",
        fix="Nothing stored is lost. Allow more, run `afterword stop`, and try again.",
    )
