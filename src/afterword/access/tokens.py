"""Users' tokens. Only their hashes are kept."""

import hashlib
import hmac
import secrets
from datetime import datetime

from afterword.model.access import Token, User
from afterword.model.errors import Unauthorized
from afterword.model.event import now
from afterword.store.protocol import ScopedStore

_ID_LENGTH = 12
_ASK = "Ask an admin of this server for a new one."


def new_secret() -> str:
    """The redactor knows this shape."""
    return f"aw_{secrets.token_hex(24)}"


def new_token(user: str, label: str, expires: datetime | None) -> tuple[str, Token]:
    secret = new_secret()
    hashed = _hash(secret)
    return secret, Token(id=hashed[:_ID_LENGTH], user=user, hash=hashed, label=label, created=now(), expires=expires)


def find_token(store: ScopedStore, secret: str) -> Token | None:
    token = store.get_record(Token, (hashed := _hash(secret))[:_ID_LENGTH])
    return token if token and hmac.compare_digest(token.hash, hashed) else None


def check_valid(store: ScopedStore, token: Token) -> None:
    if token.revoked:
        raise Unauthorized("This token was revoked.", fix=_ASK)
    if token.expires and token.expires <= now():
        raise Unauthorized(f"This token expired on {token.expires:%Y-%m-%d at %H:%M} UTC.", fix=_ASK)
    if (user := store.get_record(User, token.user)) is None or user.removed:
        raise Unauthorized("This token's user was removed.")


def _hash(secret: str) -> str:
    """A token is 192 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
