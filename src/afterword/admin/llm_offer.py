"""Points out an LLM provider's key in the environment. It is never used unless the settings say so."""

import os

from afterword.support.data_dir import DataDir

_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "gemini": "GEMINI_API_KEY"}


def describe_unused_llm_key(data_dir: DataDir) -> str:
    """Return a note on a provider's key in the environment and how to use it, or "" if there is none."""
    for provider, variable in _KEYS.items():
        if os.environ.get(variable):
            return (
                f'{variable} is set, and is not used. For richer pages, put `llm = "{provider}"` in {data_dir.config}.'
            )
    return ""
