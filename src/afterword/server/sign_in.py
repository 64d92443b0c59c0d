"""Signs a browser in, by a link that works once or by a token. Either gives it a cookie and a key; it needs both.

A browser sends a host's cookies to all of its ports, so the cookie alone must open nothing. The key is kept in the
viewer's own storage, which no other port can read, and is sent in a header.
"""

import hmac
import re
import secrets
import time
from datetime import UTC, datetime
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.requests import cookie_parser

from afterword.model.access import SignOut
from afterword.model.errors import Unauthorized
from afterword.store.protocol import ScopedStore
from afterword.text.strings import digest

LINK_SECONDS = 300
COOKIE_SECONDS = 7 * 86_400
KEY_HEADER = "afterword-viewer-key"
_COOKIE = re.compile(r"(([0-9]{1,11})-([0-9a-f]{32})-([0-9a-f]*))\.[0-9a-f]{64}")


class Credentials(NamedTuple):
    cookie: str
    key: str


class Login(NamedTuple):
    """One browser's sign-in."""

    id: str
    # The id of the user's token, without which it ends. Empty for the owner.
    token: str
    expires: datetime


class SignIn:
    """Issues and verifies the viewer's credentials.

    The owner's sign-ins end when the owner's token is changed. A user's hold on every server of the store.
    """

    def __init__(self, token: str, shared_key: str = "") -> None:
        self._token, self._users_key = token, shared_key or token
        self._codes: dict[str, float] = {}
        # Each data dir on a host has a cookie of its own.
        self.cookie_name = f"afterword-{digest('cookie', self._users_key, length=8)}"

    def new_code(self) -> str:
        """Return a new code for a sign-in link."""
        code = secrets.token_urlsafe(24)
        unexpired = {old: end for old, end in self._codes.items() if end > time.time()}
        self._codes = {**unexpired, code: time.time() + LINK_SECONDS}
        return code

    def redeem(self, code: str) -> Credentials | None:
        """Return credentials for the owner, if the link's code is unused and has not expired."""
        return self.issue("") if self._codes.pop(code, 0) > time.time() else None

    def issue(self, token: str) -> Credentials:
        """Return new credentials that stand for the token with this id, or with an empty id for the owner."""
        return self._sign(f"{int(time.time()) + COOKIE_SECONDS}-{secrets.token_hex(16)}-{token}", token)

    def verify(self, given: Credentials) -> Login | None:
        """Return the sign-in, if this server issued the cookie and the key together, and they have not expired."""
        if not (match := _COOKIE.fullmatch(given.cookie)):
            return None
        claim, end, id, token = match.groups()
        expected = " ".join(self._sign(claim, token)).encode()
        if not hmac.compare_digest(" ".join(given).encode(errors="replace"), expected) or int(end) <= time.time():
            return None
        return Login(id, token, datetime.fromtimestamp(int(end), UTC))

    def login_of(self, headers: Headers) -> Login | None:
        """Return the sign-in that a request comes from. It may have been ended since."""
        cookie = cookie_parser(headers.get("cookie", "")).get(self.cookie_name, "")
        return self.verify(Credentials(cookie, headers.get(KEY_HEADER, "")))

    def _sign(self, claim: str, token: str) -> Credentials:
        secret = (self._users_key if token else self._token).encode()
        signature, key = (
            hmac.new(secret, f"{use} {claim}".encode(), "sha256").hexdigest() for use in ("cookie", "key")
        )
        return Credentials(f"{claim}.{signature}", key)


def check_not_signed_out(store: ScopedStore, login: str) -> None:
    """Raise Unauthorized if the sign-in with this id has been ended."""
    if store.get_record(SignOut, login):
        raise Unauthorized("This sign-in was ended.", fix="Sign in again.")
