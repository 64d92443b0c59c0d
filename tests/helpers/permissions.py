"""Makes file modes count in a test that runs as root."""

import ctypes
import os
from contextlib import contextmanager

_CAPABILITY_VERSION = 0x20080522
_OVERRIDES_MODES = 0b110


@contextmanager
def denied(path):
    """Refuses this thread all access to the path."""
    mode = path.stat().st_mode
    path.chmod(0)
    try:
        with _without_override():
            yield
    finally:
        path.chmod(mode)


@contextmanager
def _without_override():
    if os.geteuid():
        yield
        return
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective = sets[0]
    sets[0] &= ~_OVERRIDES_MODES
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)
