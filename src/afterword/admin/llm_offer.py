"""Points out an LLM that is at hand, by a key or an installed agent. It is never used unless the settings say so."""

import os
import shutil

from afterword.providers.programs import PROGRAMS
from afterword.support.data_dir import DataDir

_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "gemini": "GEMINI_API_KEY"}


def describe_unused_llm(data_dir: DataDir) -> str:
    """Return a note on a key in the environment or else an installed agent, or "" if there is neither."""
    for provider, variable in _KEYS.items():
        if os.environ.get(variable):
            return (
                f'{variable} is set, and is not used. For richer pages, put `llm = "{provider}"` in {data_dir.config}.'
            )
    for name, program in PROGRAMS.items():
        if shutil.which(program.executable):
            return (
                f'For richer pages and more rules with no key, put `llm = "{name}"` in {data_dir.config}. '
                f"That draws on your {program.label} account, under its terms."
            )
    return ""
