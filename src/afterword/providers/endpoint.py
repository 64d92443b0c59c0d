"""Posts to a provider's HTTP API with its key, and decides which of its failures are worth waiting out."""

import json
import os
import random
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from afterword.providers.errors import ProviderFailed, RequestRefused
from afterword.support import http_client
from afterword.support.text_io import read_user_text
from afterword.text.strings import clip

MAX_REPLY = 64 * 1024 * 1024
_MAX_ERROR_REPLY_BYTES = 4000
_MAX_PAUSE_SECONDS = 300
_NEEDS_A_PERSON = (
    *("insufficient_quota", "FAILED_PRECONDITION", "API_KEY_INVALID"),
    *("spend_limit", "credit balance", "API usage limits", "model_not_found"),
)
T = TypeVar("T")


def bearer(key: str) -> Mapping[str, str]:
    return {"Authorization": f"Bearer {key}"}


class Service(NamedTuple):
    """A provider's default URL, the environment variable for its key, and the headers that carry the key."""

    url: str
    key_variable: str
    key_header: Callable[[str], Mapping[str, str]] = bearer


OPENAI = Service("https://api.openai.com/v1", "OPENAI_API_KEY")
GEMINI = Service(
    "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY", lambda key: {"x-goog-api-key": key}
)


def saved_key(variable: str, file: Path) -> str:
    """Return the key from the environment variable or else the file, or an empty string."""
    with suppress(OSError, UnicodeError):
        return (os.environ.get(variable) or read_user_text(file.read_bytes())).strip()
    return ""


class Endpoint:
    """One provider's API at one URL. It counts failures in a row, to pause ever longer."""

    def __init__(self, service: Service, url: str, key: str, *, model: str, setting: str) -> None:
        """Raise ProviderFailed if a key is needed and missing. The names in messages start with `setting`."""
        self._url, self._model, self._setting = (url or service.url).rstrip("/"), model, setting
        self.host = urlsplit(self._url).hostname
        # A provider's usual variable is for that provider, not for whichever server speaks its protocol.
        self._key = key or ("" if url else os.environ.get(service.key_variable, "").strip())
        if not self._key and not url:
            raise ProviderFailed(
                f"There is no key for {self.host}.",
                fix=f"Put it in secrets/{setting}-key in the data dir, or set {service.key_variable}.",
            )
        self._headers = {"Content-Type": "application/json", **(service.key_header(self._key) if self._key else {})}
        self._failures = 0

    def post(self, path: str, body: object, read: Callable[[Any], T], *, timeout: float, wanted: str) -> T:
        """Send a JSON request, and return what `read` takes out of the reply. `wanted` names that in an error."""
        reply = self._send(path, json.dumps(body).encode(), timeout)
        try:
            found = read(json.loads(reply))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # OpenRouter sends errors with status 200.
            raise ProviderFailed(
                f"{self.host} sent no {wanted}: {self._quote(reply)}", pause=self._back_off(), may_be_charged=True
            ) from None
        self._failures = 0
        return found

    def _send(self, path: str, body: bytes, timeout: float) -> bytes:
        """Post the body, and return that of a successful reply. Raise ProviderFailed otherwise."""
        try:
            with http_client.request("POST", self._url + path, body, self._headers, timeout=timeout) as response:
                if 200 <= response.status < 300:
                    return response.read(MAX_REPLY)
                explanation = b""
                with suppress(http_client.RequestFailed):  # The status counts, even if the rest never comes.
                    explanation = response.read(_MAX_ERROR_REPLY_BYTES)
        except http_client.MalformedRequest:
            raise ProviderFailed(f"`{self._setting}_url`, or the key, has characters that cannot be sent.") from None
        except http_client.RequestFailed as error:
            raise ProviderFailed(
                f"{self.host} cannot be reached: {error}.", pause=self._back_off(), may_be_charged=error.was_sent
            ) from None
        raise self._error_for_status(response.status, explanation, response.headers.get("Retry-After", ""))

    def _error_for_status(self, status: int, body: bytes, retry_after: str) -> ProviderFailed:
        """Return the error for an HTTP status, with a pause if waiting may help."""
        cause = f"{self.host} answered {status} for the model {self._model}: {self._quote(body)}"
        needs_person = any(sign.encode() in body for sign in _NEEDS_A_PERSON)
        if not needs_person and (status in (408, 429) or status >= 500 or (status == 402 and retry_after)):
            asked = min(float(retry_after), 86_400) if retry_after.isascii() and retry_after.isdigit() else 0
            return ProviderFailed(cause, pause=max(asked, self._back_off()))
        kind = RequestRefused if status in (400, 413, 422) and not needs_person else ProviderFailed
        fix = f"Check the key, your credit and that `{self._setting}_model` is on offer, then run `afterword stop`."
        return kind(cause, fix=fix)

    def _back_off(self) -> float:
        """Count a failure, and return how many seconds to pause."""
        self._failures = min(self._failures + 1, 20)
        return min(2.0 ** (self._failures - 1), _MAX_PAUSE_SECONDS) * random.uniform(1, 1.25)

    def _quote(self, body: bytes) -> str:
        """Return the start of a reply for a message, without the key."""
        text = body.decode(errors="replace")
        return clip(text.replace(self._key, "[key]") if self._key else text, 200)
