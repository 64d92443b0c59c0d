"""Makes, finds and checks users' tokens. Only their hashes are stored."""

import hashlib
import hmac
import secrets
from datetime import datetime

from afterword.model.access import Token, User
from afterword.model.errors import Unauthorized
from afterword.model.event import now
from afterword.store.protocol import Catalog

_ID_LENGTH = 12
_ASK_AN_ADMIN = "Ask an admin of this server for a new one."


def new_secret() -> str:
    """Return a random secret, in a shape that the redactor knows."""
    return f"aw_{secrets.token_hex(24)}"


def new_token(user: str, label: str, expires: datetime | None) -> tuple[str, Token]:
    """Return a new secret and its Token record, which the caller stores."""
    secret = new_secret()
    hashed = _hash(secret)
    return secret, Token(id=hashed[:_ID_LENGTH], user=user, hash=hashed, label=label, created=now(), expires=expires)


def find_token(store: Catalog, secret: str) -> Token | None:
    """Return the stored token with this secret, valid or not."""
    hashed = _hash(secret)
    token = store.get_record(Token, hashed[:_ID_LENGTH])
    return token if token and hmac.compare_digest(token.hash, hashed) else None


def check_valid(store: Catalog, token: Token) -> None:
    """Raise Unauthorized if the token's user was removed, or it is revoked or expired."""
    # First, since removing a user also revokes their tokens, and a new one would not help.
    user = store.get_record(User, token.user)
    if user is None or user.removed:
        raise Unauthorized(f"The user {token.user} was removed from this server.", fix="An admin can restore them.")
    if token.revoked:
        raise Unauthorized("This token was revoked.", fix=_ASK_AN_ADMIN)
    if token.expires and token.expires <= now():
        raise Unauthorized(f"This token expired on {token.expires:%Y-%m-%d at %H:%M} UTC.", fix=_ASK_AN_ADMIN)


def _hash(secret: str) -> str:
    """Return the secret's SHA-256. A token is 192 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
