"""Answers as an LLM's API would, in each wire format."""

import json

import pytest

KEY = "sk-mock-" + "k3Y9" * 6
FACT = "The CSV export quotes fields with semicolons."
NOTHING = '{"points": []}'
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


def install_stand_in(folder, script):
    """Put a shell script in the folder, under the name of Claude Code's program."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "claude").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "claude").chmod(0o755)


@pytest.fixture
def use(inside, mock_server):
    def use(provider="openai", text=None, rules=NOTHING, **settings):
        inside.home.llm_key.parent.mkdir(exist_ok=True)
        inside.home.llm_key.write_text(f"{KEY}\r\n", encoding="utf-8-sig")
        inside.reopen(llm=provider, llm_url=mock_server.url, llm_model="small", **settings)
        text = answer(FACT) if text is None else text
        mock_server.answer = lambda _, body: (200, REPLIES[provider](rules if "standing rules" in str(body) else text))

    return use
