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
        unexpired = {old: end for old, end in self._codes.items() if end > time.time()}
        self._codes = {**unexpired, code: time.time() + LINK_SECONDS}
        return code

    def redeem(self, code: str) -> str | None:
        """The owner's cookie."""
        return self.cookie("") if self._codes.pop(code, 0) > time.time() else None

    def cookie(self, token: str) -> str:
        """It names a user's token by its id, and is good only while that is."""
        end = int(time.time()) + COOKIE_SECONDS
        return self._signed(f"{end}-{token}" if token else str(end))

    def token_in(self, cookie: str) -> str | None:
        """Empty for the owner's. None if it is no good."""
        if not (match := re.fullmatch(r"(([0-9]{1,12})(?:-([0-9a-f]+))?)\.[0-9a-f]{64}", cookie)):
            return None
        claim, end, token = match.groups("")
        return token if int(end) > time.time() and hmac.compare_digest(cookie, self._signed(claim)) else None

    def _signed(self, claim: str) -> str:
        key = self._users_key if "-" in claim else self._token
        return f"{claim}.{hmac.new(key.encode(), f'viewer {claim}'.encode(), 'sha256').hexdigest()}"
