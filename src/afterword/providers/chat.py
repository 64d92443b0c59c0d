"""Calls LLM APIs: Anthropic's and OpenAI's, with the servers that are compatible with them, and Gemini's."""

from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

from afterword.providers.endpoint import GEMINI, OPENAI, Endpoint, Service
from afterword.providers.errors import ProviderFailed, RequestRefused
from afterword.providers.llm import Answer, Question, count_tokens

# A model on the user's own CPU is slow.
TIMEOUT = 600


class Options(NamedTuple):
    """The parts of a request that not every server or model takes."""

    schema: bool = True
    # Whether to ask for as little reasoning as the API allows. Retelling needs none, and it is paid for.
    least_reasoning: bool = True
    # OpenAI's name for `max_tokens`.
    max_completion_tokens: bool = False


class ChatApi(NamedTuple):
    """One provider's address and default model, and how to write its requests and read its replies."""

    service: Service
    model: str
    # From the model, the question and the options: the path and the body.
    request: Callable[[str, Question, Options], tuple[str, dict[str, Any]]]
    answer: Callable[[Any], Answer]


def _anthropic_request(model: str, question: Question, options: Options) -> tuple[str, dict[str, Any]]:
    # Newer models reject a temperature, and a start for their answer.
    messages = [{"role": "user", "content": question.text}]
    return "/v1/messages", {
        "model": model,
        "max_tokens": question.max_tokens,
        "system": question.system,
        "messages": messages,
        **({"thinking": {"type": "disabled"}} if options.least_reasoning else {}),
    }


def _anthropic_answer(reply: Any) -> Answer:
    text = "".join(block["text"] for block in reply["content"] if block["type"] == "text")
    return Answer(
        text, _stop_reason(reply.get("stop_reason")), count_tokens(reply.get("usage"), "input_tokens", "output_tokens")
    )


def _openai_request(model: str, question: Question, options: Options) -> tuple[str, dict[str, Any]]:
    body = {
        "model": model,
        "messages": [{"role": "system", "content": question.system}, {"role": "user", "content": question.text}],
        "max_completion_tokens" if options.max_completion_tokens else "max_tokens": question.max_tokens,
        **({"reasoning_effort": "none"} if options.least_reasoning else {}),
    }
    # LM Studio refuses `json_object`.
    shape = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": question.schema}}
    return "/chat/completions", {**body, "response_format": shape} if options.schema else body


def _openai_answer(reply: Any) -> Answer:
    choice = reply["choices"][0]
    stopped = "refusal" if choice["message"].get("refusal") else _stop_reason(choice.get("finish_reason"))
    return Answer(
        str(choice["message"].get("content") or ""),
        stopped,
        count_tokens(reply.get("usage"), "prompt_tokens", "completion_tokens"),
    )


def _gemini_request(model: str, question: Question, options: Options) -> tuple[str, dict[str, Any]]:
    config = {
        "maxOutputTokens": question.max_tokens,
        "responseMimeType": "application/json",
        **({"responseJsonSchema": question.schema} if options.schema else {}),
        **({"thinkingConfig": {"thinkingLevel": "minimal"}} if options.least_reasoning else {}),
    }
    return f"/models/{quote(model.removeprefix('models/'), safe='')}:generateContent", {
        "systemInstruction": {"parts": [{"text": question.system}]},
        "contents": [{"role": "user", "parts": [{"text": question.text}]}],
        "generationConfig": config,
    }


def _gemini_answer(reply: Any) -> Answer:
    tokens = count_tokens(reply.get("usageMetadata"), "totalTokenCount")
    if reply.get("promptFeedback", {}).get("blockReason"):
        return Answer("", "refusal", tokens)
    candidate = reply["candidates"][0]
    parts = candidate.get("content", {}).get("parts", [])
    text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
    return Answer(text, _stop_reason(candidate.get("finishReason")), tokens)


def _stop_reason(given: object) -> str:
    return str(given or "")[:40]


_ANTHROPIC = Service(
    "https://api.anthropic.com", "ANTHROPIC_API_KEY", lambda key: {"x-api-key": key, "anthropic-version": "2023-06-01"}
)
APIS = {
    "anthropic": ChatApi(_ANTHROPIC, "claude-haiku-5-5", _anthropic_request, _anthropic_answer),
    "openai": ChatApi(OPENAI, "gpt-6-luna", _openai_request, _openai_answer),
    "gemini": ChatApi(GEMINI, "gemini-flash-lite-latest", _gemini_request, _gemini_answer),
}


class ChatModel:
    """A model behind a provider's API."""

    overhead_tokens = 0

    def __init__(self, provider: str, model: str, url: str, key: str) -> None:
        if url and not model:
            raise ProviderFailed(f"{url} has no default model.", fix="Name one in `llm_model`.")
        self._api = APIS[provider]
        self.name = model or self._api.model
        base = url.rstrip("/").removesuffix("/v1") if provider == "anthropic" else url
        self._endpoint = Endpoint(self._api.service, base, key, model=self.name, setting="llm")
        self._options = Options(max_completion_tokens=base.rstrip("/") in ("", OPENAI.url))

    def ask(self, question: Question) -> Answer:
        """Return the model's answer. A refused request is sent again with other options, which are kept if it works."""
        options = self._options
        while True:
            path, body = self._api.request(self.name, question, options)
            try:
                answer = self._endpoint.post(path, body, self._api.answer, timeout=TIMEOUT, wanted="answer")
            except RequestRefused as refusal:
                if (adjusted := _options_to_retry(options, str(refusal).lower())) is None:
                    raise
                options = adjusted
            else:
                self._options = options
                return answer


def _options_to_retry(options: Options, complaint: str) -> Options | None:
    """Return the options to try after a server's complaint, or None if none are left."""
    if options.schema and ("schema" in complaint or "response_format" in complaint):
        return options._replace(schema=False)
    if not options.max_completion_tokens and "max_completion_tokens" in complaint:
        return options._replace(max_completion_tokens=True)
    # Whatever the complaint, since not every server names the field that it does not know.
    return options._replace(least_reasoning=False) if options.least_reasoning else None
