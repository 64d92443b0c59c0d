"""Embedding APIs: OpenAI and the servers that are compatible with it, Gemini, Voyage and Cohere."""

import json
import os
import random
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from afterword.model.text import clip
from afterword.providers.embedder import ProviderFailed, TextRefused

MAX_REPLY = 64 * 1024 * 1024
_QUERY_TIMEOUT, _BATCH_TIMEOUT = 3, 60
_LONGEST_PAUSE = 300
_OUT_OF_CREDIT = ("insufficient_quota", "FAILED_PRECONDITION", "API_KEY_INVALID")


class Api(NamedTuple):
    url: str
    model: str
    key_variable: str
    # From the model, the texts and whether they are queries: the path and the body.
    request: Callable[[str, Sequence[str], bool], tuple[str, dict[str, Any]]]
    vectors: Callable[[Any], list[list[float]]]
    key_header: Callable[[str], dict[str, str]] = lambda key: {"Authorization": f"Bearer {key}"}


def _by_index(reply: Any) -> list[list[float]]:
    return [item["embedding"] for item in sorted(reply["data"], key=lambda item: item.get("index", 0))]


def _gemini_request(model: str, texts: Sequence[str], as_query: bool) -> tuple[str, dict[str, Any]]:
    name = f"models/{model.removeprefix('models/')}"
    task = "RETRIEVAL_QUERY" if as_query else "RETRIEVAL_DOCUMENT"
    requests = [{"model": name, "content": {"parts": [{"text": text}]}, "taskType": task} for text in texts]
    return f"/{quote(name)}:batchEmbedContents", {"requests": requests}


def _cohere_request(model: str, texts: Sequence[str], as_query: bool) -> tuple[str, dict[str, Any]]:
    kind = "search_query" if as_query else "search_document"
    return "/embed", {"model": model, "texts": texts, "input_type": kind, "embedding_types": ["float"]}


APIS = {
    "openai": Api(
        "https://api.openai.com/v1",
        "text-embedding-3-small",
        "OPENAI_API_KEY",
        lambda model, texts, _: ("/embeddings", {"model": model, "input": texts}),
        _by_index,
    ),
    "voyage": Api(
        "https://api.voyageai.com/v1",
        "voyage-3.5",
        "VOYAGE_API_KEY",
        lambda model, texts, as_query: (
            "/embeddings",
            {"model": model, "input": texts, "input_type": "query" if as_query else "document"},
        ),
        _by_index,
    ),
    "gemini": Api(
        "https://generativelanguage.googleapis.com/v1beta",
        "gemini-embedding-001",
        "GEMINI_API_KEY",
        _gemini_request,
        lambda reply: [item["values"] for item in reply["embeddings"]],
        lambda key: {"x-goog-api-key": key},
    ),
    "cohere": Api(
        "https://api.cohere.com/v2",
        "embed-english-v3.0",
        "COHERE_API_KEY",
        _cohere_request,
        lambda reply: list(reply["embeddings"]["float"]),
    ),
}


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the key to another host."""

    def redirect_request(self, *arguments: Any, **options: Any) -> None:
        return None


class RemoteModel:
    # Cohere takes 96 at most, and Gemini 100.
    batch_size = 64
    is_remote = True

    def __init__(self, provider: str, model: str, url: str, key: str) -> None:
        self._api = APIS[provider]
        self._model, self._url = model or self._api.model, (url or self._api.url).rstrip("/")
        # A provider's usual variable is for that provider, not for whichever server speaks its protocol.
        self._key = key or ("" if url else os.environ.get(self._api.key_variable, "").strip())
        if not self._key and not url:
            raise ProviderFailed(
                f"There is no key for {provider}.",
                fix=f"Put it in secrets/embedding-key in the data dir, or set {self._api.key_variable}.",
            )
        self._host = urlsplit(self._url).hostname
        self.name = f"{provider}:{self._host}:{self._model}"
        proxies: dict[str, str] | None = {} if self._host in ("localhost", "127.0.0.1", "::1") else None
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies), _NoRedirects)
        self._failures = 0

    def embed(self, texts: Sequence[str], *, as_query: bool) -> Sequence[Sequence[float]]:
        path, body = self._api.request(self._model, texts, as_query)
        headers = {"Content-Type": "application/json", **(self._api.key_header(self._key) if self._key else {})}
        try:
            request = urllib.request.Request(self._url + path, json.dumps(body).encode(), headers)
            with self._opener.open(request, timeout=_QUERY_TIMEOUT if as_query else _BATCH_TIMEOUT) as response:
                reply = response.read(MAX_REPLY)
        except urllib.error.HTTPError as error:
            with error:
                raise self._refusal(error.code, error.read(4000), error.headers.get("Retry-After", "")) from None
        except (OSError, HTTPException) as error:
            raise ProviderFailed(f"{self._host} cannot be reached: {error}.", pause=self._back_off()) from None
        except ValueError:
            raise ProviderFailed("`embedding_url`, or the key, has characters that cannot be sent.") from None
        try:
            vectors = self._api.vectors(json.loads(reply))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            # OpenRouter sends errors with status 200.
            raise ProviderFailed(
                f"{self._host} sent no vectors: {self._quote(reply)}", pause=self._back_off()
            ) from None
        self._failures = 0
        return vectors

    def _refusal(self, status: int, body: bytes, retry_after: str) -> ProviderFailed:
        cause = f"{self._host} answered {status}: {self._quote(body)}"
        needs_person = any(sign.encode() in body for sign in _OUT_OF_CREDIT)
        if not needs_person and (status in (408, 429) or status >= 500 or (status == 402 and retry_after)):
            asked = min(float(retry_after), 86_400) if retry_after.isascii() and retry_after.isdigit() else 0
            return ProviderFailed(cause, pause=max(asked, self._back_off()))
        kind = TextRefused if status in (400, 413, 422) and not needs_person else ProviderFailed
        return kind(cause, fix="Check the key, the model and your credit, then run `afterword stop`.")

    def _back_off(self) -> float:
        self._failures = min(self._failures + 1, 20)
        return min(2.0 ** (self._failures - 1), _LONGEST_PAUSE) * random.uniform(1, 1.25)

    def _quote(self, body: bytes) -> str:
        text = body.decode(errors="replace")
        return clip(text.replace(self._key, "[key]") if self._key else text, 200)
