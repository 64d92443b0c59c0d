"""LLM APIs: Anthropic's and OpenAI's, with the servers that are compatible with them, and Gemini's."""

from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

from afterword.providers.endpoint import GEMINI, OPENAI, Endpoint, Service
from afterword.providers.errors import ProviderFailed, TextRefused

# A model on the user's own CPU is slow.
TIMEOUT = 600


class Question(NamedTuple):
    system: str
    text: str
    # Of the JSON that is wanted; None once the server has refused to be given one.
    schema: dict[str, Any] | None
    max_tokens: int


class Answer(NamedTuple):
    text: str
    # Why it is no whole answer; empty if it is one.
    stopped: str
    # In and out together; 0 if the server does not say.
    tokens: int


class Api(NamedTuple):
    service: Service
    model: str
    # From the model, the question, and whether the server is the provider's own: the path and the body.
    request: Callable[[str, Question, bool], tuple[str, dict[str, Any]]]
    answer: Callable[[Any], Answer]


def _anthropic_request(model: str, question: Question, _is_own: bool) -> tuple[str, dict[str, Any]]:
    # Newer models reject a temperature, and a start for their answer.
    messages = [{"role": "user", "content": question.text}]
    return "/v1/messages", {
        "model": model,
        "max_tokens": question.max_tokens,
        "system": question.system,
        "messages": messages,
    }


def _anthropic_answer(reply: Any) -> Answer:
    text = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
    return Answer(
        text, _unless("end_turn", reply.get("stop_reason")), _sum(reply.get("usage"), "input_tokens", "output_tokens")
    )


def _openai_request(model: str, question: Question, is_own: bool) -> tuple[str, dict[str, Any]]:
    body = {
        "model": model,
        "messages": [{"role": "system", "content": question.system}, {"role": "user", "content": question.text}],
        "max_completion_tokens" if is_own else "max_tokens": question.max_tokens,
    }
    # LM Studio refuses `json_object`.
    shape = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": question.schema}}
    return "/chat/completions", {**body, "response_format": shape} if question.schema else body


def _openai_answer(reply: Any) -> Answer:
    choice = reply["choices"][0]
    stopped = "refusal" if choice["message"].get("refusal") else _unless("stop", choice.get("finish_reason"))
    return Answer(
        str(choice["message"].get("content") or ""),
        stopped,
        _sum(reply.get("usage"), "prompt_tokens", "completion_tokens"),
    )


def _gemini_request(model: str, question: Question, _is_own: bool) -> tuple[str, dict[str, Any]]:
    shape = {"responseJsonSchema": question.schema} if question.schema else {}
    return f"/models/{quote(model.removeprefix('models/'), safe='')}:generateContent", {
        "systemInstruction": {"parts": [{"text": question.system}]},
        "contents": [{"role": "user", "parts": [{"text": question.text}]}],
        "generationConfig": {"maxOutputTokens": question.max_tokens, "responseMimeType": "application/json", **shape},
    }


def _gemini_answer(reply: Any) -> Answer:
    tokens = _sum(reply.get("usageMetadata"), "totalTokenCount")
    if blocked := reply.get("promptFeedback", {}).get("blockReason"):
        return Answer("", str(blocked), tokens)
    candidate = reply["candidates"][0]
    parts = candidate.get("content", {}).get("parts", [])
    text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
    return Answer(text, _unless("STOP", candidate.get("finishReason")), tokens)


def _unless(usual: str, reason: object) -> str:
    return "" if reason in (usual, None) else str(reason)[:40]


def _sum(usage: Any, *names: str) -> int:
    counts = [usage.get(name) for name in names] if isinstance(usage, dict) else []
    return sum(count for count in counts if isinstance(count, int) and 0 < count < 10**9)


_ANTHROPIC = Service(
    "https://api.anthropic.com", "ANTHROPIC_API_KEY", lambda key: {"x-api-key": key, "anthropic-version": "2023-06-01"}
)
APIS = {
    "anthropic": Api(_ANTHROPIC, "claude-haiku-4-5", _anthropic_request, _anthropic_answer),
    "openai": Api(OPENAI, "gpt-4.1-mini", _openai_request, _openai_answer),
    "gemini": Api(GEMINI, "gemini-flash-lite-latest", _gemini_request, _gemini_answer),
}


class ChatModel:
    def __init__(self, provider: str, model: str, url: str, key: str) -> None:
        if url and not model:
            raise ProviderFailed(f"{url} has no default model.", fix="Name one in `llm_model`.")
        self._api, self._takes_schemas = APIS[provider], True
        base = url.rstrip("/").removesuffix("/v1") if provider == "anthropic" else url
        self._endpoint = Endpoint(self._api.service, base, key, setting="llm")
        self._is_own = base.rstrip("/") in ("", self._api.service.url)
        self.name = model or self._api.model

    def ask(self, question: Question) -> Answer:
        asked = question if self._takes_schemas else question._replace(schema=None)
        path, body = self._api.request(self.name, asked, self._is_own)
        try:
            return self._endpoint.post(path, body, self._api.answer, timeout=TIMEOUT, wanted="answer")
        except TextRefused as refusal:
            if not asked.schema or not any(word in str(refusal).lower() for word in ("schema", "response_format")):
                raise
        self._takes_schemas = False
        return self.ask(question)
