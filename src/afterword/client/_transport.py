"""The client's way to the server on this machine. It imports what it needs late, since that is Unix's."""

import os

from afterword.model.errors import Invalid, Unavailable
from afterword.remote import Send


def origin_headers() -> dict[str, str]:
    """Return the header that gives a program an agent's rights, if it runs in an agent's shell."""
    if os.name != "posix":
        return {}
    from afterword.hook.origin import agent_variable

    return {"Afterword-Origin": "agent"} if agent_variable() else {}


def to_local_server(timeout: float) -> Send:
    """Over the owner-only socket, which needs no token, and is never a proxy or a stranger's port."""
    if os.name != "posix":
        raise Invalid("The server does not run on native Windows.", fix="Give the `url` and `token` of one in WSL2.")
    from afterword.home import find_home
    from afterword.hook.transport import ServerAway, caller_headers, exchange

    home = str(find_home())
    # With no build named, a library in some venv never makes the user's own server give way.
    headers = {**caller_headers(os.getcwd()), "Afterword-Build": ""}

    def send(method: str, path: str, body: bytes) -> tuple[int, bytes]:
        try:
            try:
                return exchange(home, method, path, body, headers, timeout)
            except ServerAway:
                from afterword.hook.spawn import ensure_server

                ensure_server(home, timeout)
                return exchange(home, method, path, body, headers, timeout)
        except OSError as error:
            cause = str(error).rstrip(".")
            raise Unavailable(f"The server did not answer: {cause}.", fix="`afterword doctor` says more.") from error

    return send
