"""How to start OpenCode 1 and 2, and Kilo Code, which is built on OpenCode 1, against the mock model."""

import json
from pathlib import Path

from launch import KEY, Launch


def opencode(url: str, home: Path, prompt: str) -> Launch:
    # Its own catalogue of models takes seconds to load, and the mock is not in it.
    (catalogue := home / "tmp/models.json").write_text("{}")
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"mock": {"limit": {"context": 200_000, "output": 8_000}}},
    }
    config = {"provider": {"mock": provider}, "model": "mock/mock", "share": "disabled", "permission": "allow"}
    return Launch(
        ["opencode", "run"],
        [prompt],
        {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_MODELS_PATH": str(catalogue),
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
            "npm_config_offline": "true",
        },
    )


def opencode2(url: str, home: Path, prompt: str) -> Launch:
    """A background service would outlive the model's network. opencode_shell.py runs OpenCode 2 with one."""
    return Launch(["opencode2", "run", "--standalone"], [prompt], opencode(url, home, prompt).env)


def kilo(url: str, home: Path, prompt: str) -> Launch:
    env = {name.replace("OPENCODE", "KILO"): value for name, value in opencode(url, home, prompt).env.items()}
    del env["KILO_MODELS_PATH"]
    return Launch(["kilo", "run", "--auto"], [prompt], env)


PROGRAMS = (opencode, opencode2, kilo)
