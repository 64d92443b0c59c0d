"""Run by the hook when the server is away: redact the event, spool it, and start the server."""

import os
import sys
from contextlib import suppress

from afterword.capture.delivery import HookCall, read_call
from afterword.capture.spool import Spool
from afterword.home import find_home
from afterword.hook.spawn import ensure_server

_START_TIMEOUT = 60


def main() -> None:
    if (delivery := read_call(HookCall.parse(sys.argv[1:], sys.stdin.buffer.read()))) is None:
        return
    home = find_home()
    os.umask(0o077)
    Spool(home.spool).put(delivery)
    # The hook waits until its pipe closes.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    with suppress(OSError):
        ensure_server(str(home), _START_TIMEOUT, wait_for_others=False)


if __name__ == "__main__":
    main()
