"""The optional Valkey or Redis cache that a store's servers share. Nothing depends on it, and its values are signed."""

import hmac
import logging
import math
import secrets
import threading
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from afterword import __version__
from afterword.model.errors import Invalid, Unavailable
from afterword.model.event import now
from afterword.store.protocol import SystemStore
from afterword.support.settings import address_in

if TYPE_CHECKING:
    from valkey import Valkey

TIMEOUT_SECONDS = 0.25
# After a failure, the cache is left alone for this long.
REST_SECONDS = 5.0
TTL_SECONDS = 60
MAX_VALUE_BYTES = 512 * 1024
_SIGNATURE_BYTES = 32
_URL_FIX = "Write it like redis://:password@host:6379/0, with any @, /, #, ? or % in the password %-encoded."
# The key holds the millisecond at which the bucket will be full again. The clock is Valkey's, so all servers agree.
_RATE_LIMIT_SCRIPT = """
local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000
local owed = math.min(math.max((tonumber(redis.call('GET', KEYS[1])) or 0) - now, 0), 60000) + 60000 / ARGV[1]
if owed > 60000.5 then return math.ceil(owed - 60000) end
redis.call('SET', KEYS[1], string.format('%.3f', now + owed), 'PX', 60000)
return 0
"""
T = TypeVar("T")
log = logging.getLogger(__name__)


class Cache:
    """A client for the shared cache. No call fails: while the cache is unreachable, each returns None at once."""

    def __init__(self, url: str, system: SystemStore) -> None:
        self._client = _make_client(url.strip())
        self._system = system
        self.address = address_in(url)
        self._failure = ""
        self._retry_at = 0.0
        self._state_lock = threading.Lock()

    def key(self, kind: str, *parts: object) -> str:
        """Return a key that reveals none of its parts, and differs for each store and each version of Afterword."""
        return f"afterword:{kind}:{self._signature(msgspec.json.encode([__version__, *parts])).hex()}"

    def get(self, key: str, type: type[T]) -> T | None:
        """Return the value under a key, or None if it is missing, expired or wrongly signed."""
        signed: bytes = self._attempt(lambda: self._client.getrange(key, 0, _SIGNATURE_BYTES + MAX_VALUE_BYTES)) or b""
        signature, data = signed[:_SIGNATURE_BYTES], signed[_SIGNATURE_BYTES:]
        if not hmac.compare_digest(signature, self._signature(key.encode() + data)):
            return None
        try:
            written, value = msgspec.json.decode(data, type=tuple[float, msgspec.Raw])
            return msgspec.json.decode(value, type=type) if abs(now().timestamp() - written) < TTL_SECONDS else None
        except (msgspec.DecodeError, RecursionError):
            return None

    def put(self, key: str, value: object) -> None:
        """Store a value with its time and signature, unless it is too large."""
        if len(data := msgspec.json.encode((now().timestamp(), value))) <= MAX_VALUE_BYTES:
            signed = self._signature(key.encode() + data) + data
            self._attempt(lambda: self._client.set(key, signed, ex=TTL_SECONDS))

    def count_request(self, token: str, per_minute: int) -> float | None:
        """Count a request against a token's rate limit.

        Return 0 if it is allowed, else the seconds to wait. Return None if the cache is unreachable.
        """
        key = self.key("rate", token)
        wait = self._attempt(lambda: self._client.eval(_RATE_LIMIT_SCRIPT, 1, key, str(per_minute)))
        return wait / 1000 if isinstance(wait, int) else None

    def problem(self) -> str:
        """Probe the cache, and return why it cannot be used, or an empty string."""
        self._attempt(self._probe)
        failure = self._failure
        if not failure:
            return ""
        return (
            f"The cache at {self.address} cannot be used: {failure}. Nothing is lost: searches are slower, and "
            "each server keeps its own rate limit. Check that it runs, and `cache_url`."
        )

    @cached_property
    def _secret(self) -> bytes:
        """The key for signatures. A store with one server has no signing key, and nobody to share with."""
        return hmac.digest((self._system.signing_key() or secrets.token_hex()).encode(), b"cache", "sha256")

    def _signature(self, data: bytes) -> bytes:
        return hmac.digest(self._secret, data, "sha256")

    def _attempt(self, call: Callable[[], Any]) -> Any:
        """Return the call's result. While the cache is down, return None and reconnect in the background."""
        if not self._failure:
            try:
                return call()
            except Exception as error:  # The library lets some of Python's own through.
                self._record_failure(error)
        with self._state_lock:
            if time.monotonic() >= self._retry_at:
                self._retry_at = math.inf
                # No request waits for this: no timeout covers the look-up of a name.
                threading.Thread(target=self._reconnect, name="cache", daemon=True).start()
        return None

    def _probe(self) -> None:
        """Try a write, since a replica or a full server would still answer a ping."""
        self._client.eval(_RATE_LIMIT_SCRIPT, 1, "afterword:probe", "1000000000")

    def _reconnect(self) -> None:
        try:
            self._probe()
        except Exception as error:
            self._record_failure(error)
        else:
            self._failure = ""
            log.info("The cache at %s is back", self.address)

    def _record_failure(self, error: Exception) -> None:
        cause = str(error)[:200].rstrip(".") or type(error).__name__
        with self._state_lock:
            if not self._failure:
                log.warning("The cache at %s cannot be used: %s", self.address, cause)
            self._failure, self._retry_at = cause, time.monotonic() + REST_SECONDS


def _make_client(url: str) -> "Valkey":
    """Return a client for the URL. No message repeats the URL, which may hold a password."""
    try:
        from valkey import Valkey
    except ImportError as error:
        raise Unavailable(
            "`cache_url` is set, and Afterword was installed without its Valkey client.",
            fix="Install it with the extra: `pip install '.[cache]'` in a clone.",
        ) from error
    try:
        if not address_in(url):
            raise ValueError
        client: Valkey = Valkey.from_url(url, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS)
        pool = client.connection_pool
        pool.connection_class(**pool.connection_kwargs)  # It connects to nothing, and refuses an unknown option.
    except Exception:
        raise Invalid("`cache_url` is not a Valkey or Redis URL.", fix=_URL_FIX) from None
    return client
