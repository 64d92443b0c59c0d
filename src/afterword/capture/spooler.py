"""The program that the hook runs when no server answers. It redacts the event, spools it and starts the server."""

import os
import sys
from contextlib import suppress

from afterword.capture.delivery import HookCall, read_call
from afterword.capture.losses import record_loss
from afterword.capture.spool import Spool
from afterword.hook.spawn import ensure_server
from afterword.redaction.private_values import PrivateValues
from afterword.support.data_dir import find_data_dir

_START_TIMEOUT_SECONDS = 60


def main() -> None:
    """Spool the hook call in the arguments and standard input, then start the server."""
    data_dir = find_data_dir()
    call = HookCall.parse(sys.argv[1:], sys.stdin.buffer.read())
    os.umask(0o077)
    if (delivery := read_call(call, data_dir, PrivateValues(data_dir.private_values))) is None:
        return
    try:
        Spool(data_dir.spool).put(delivery)
    except OSError:
        record_loss(data_dir, delivery)
    # The hook waits until its pipe closes.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    with suppress(OSError):
        ensure_server(str(data_dir), _START_TIMEOUT_SECONDS, wait_for_others=False)


if __name__ == "__main__":
    main()
