"""Answers as an LLM's API would, in each wire format."""

import json

import pytest

KEY = "sk-mock-" + "k3Y9" * 6
FACT = "The CSV export quotes fields with semicolons."
REPLIES = {
    "anthropic": lambda text, stop="end_turn": {
        "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}],
        "stop_reason": stop,
        "usage": {"input_tokens": 70, "output_tokens": 30},
    },
    "openai": lambda text, stop="stop": {
        "choices": [{"message": {"content": text}, "finish_reason": stop}],
        "usage": {"prompt_tokens": 70, "completion_tokens": 30},
    },
    "gemini": lambda text, stop="STOP": {
        "candidates": [
            {"content": {"parts": [{"text": "Hm.", "thought": True}, {"text": text}]}, "finishReason": stop}
        ],
        "usageMetadata": {"totalTokenCount": 100},
    },
}


def answer(*texts, sources=(1, 4), **fields):
    return json.dumps(
        {"title": "CSV export quoting", "points": [{"text": t, "sources": sources, **fields} for t in texts]}
    )


@pytest.fixture
def use(inside, mock_server):
    def use(provider="openai", text=None, **settings):
        inside.home.llm_key.parent.mkdir(exist_ok=True)
        inside.home.llm_key.write_text(f"{KEY}\r\n", encoding="utf-8-sig")
        inside.reopen(llm=provider, llm_url=mock_server.url, llm_model="small", **settings)
        mock_server.answer = lambda path, body: (200, REPLIES[provider](answer(FACT) if text is None else text))

    return use
