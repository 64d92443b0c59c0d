"""A browser's way in: a link that works once, or a token. Either becomes a cookie."""

import hmac
import re
import secrets
import time

from afterword.model.text import digest

LINK_SECONDS = 300
COOKIE_SECONDS = 7 * 86_400


class SignIn:
    def __init__(self, token: str, shared_key: str = "") -> None:
        """The owner's cookies end when the token is changed. A user's hold on every server of the store."""
        self._token, self._users_key = token, shared_key or token
        self._codes: dict[str, float] = {}
        # A browser sends a host's cookies to every port, and each data dir has its own.
        self.cookie_name = f"afterword-{digest('cookie', self._users_key, length=8)}"

    def new_code(self) -> str:
        code = secrets.token_urlsafe(24)
        self._codes = {old: end for old, end in self._codes.items() if end > time.time()} | {
            code: time.time() + LINK_SECONDS
        }
        return code

    def redeem(self, code: str) -> str | None:
        """The owner's cookie."""
        return self.cookie("") if self._codes.pop(code, 0) > time.time() else None

    def cookie(self, token: str) -> str:
        """It names a user's token by its id, and is good only while that is."""
        return self._signed(f"{int(time.time()) + COOKIE_SECONDS}{token and '-'}{token}")

    def token_in(self, cookie: str) -> str | None:
        """Empty for the owner's. None if it is no good."""
        match = re.fullmatch(r"(([0-9]{1,12})(?:-([0-9a-f]+))?)\.[0-9a-f]{64}", cookie)
        is_good = match and int(match[2]) > time.time() and hmac.compare_digest(cookie, self._signed(match[1]))
        return match[3] or "" if match and is_good else None

    def _signed(self, claim: str) -> str:
        key = self._users_key if "-" in claim else self._token
        return f"{claim}.{hmac.new(key.encode(), f'viewer {claim}'.encode(), 'sha256').hexdigest()}"
