"""Asks GitHub Copilot CLI.

It saves every session, so it gets a folder of its own for each call, which holds the sign-in and nothing else:
no hooks, plugins or MCP servers.
"""

import json
import re
from pathlib import Path

from afterword.providers.llm import count_tokens
from afterword.providers.programs.program import Call, Command, Output, Program, json_lines

_ARGUMENTS = (
    *("--output-format=json", "--log-level=none", "--no-auto-update", "--no-remote-export"),
    *("--disable-builtin-mcps", "--no-custom-instructions", "--no-ask-user"),
    # It takes an empty list for all tools, and has none of this name.
    "--available-tools=none",
)
# The tokens are here only where the system has no keyring.
_SIGN_IN_KEYS = ("loggedInUsers", "lastLoggedInUser", "copilotTokens", "authTokens")
_USAGE_FILE = "usage.json"


def _command(call: Call) -> Command:
    home = call.scratch / "copilot"
    home.mkdir()
    (home / "config.json").touch(mode=0o600)
    (home / "config.json").write_text(json.dumps(_sign_in()), encoding="utf-8")
    (home / "settings.json").write_text('{"disableAllHooks": true, "ide": {"autoConnect": false}}', encoding="utf-8")
    model = [f"--model={call.model}"] if call.model else []
    return Command(
        [*_ARGUMENTS, *model, f"--usage-output-file={call.scratch / _USAGE_FILE}"],
        f"{call.question.system}\n\n{call.question.text}",
        {"COPILOT_HOME": str(home), "COPILOT_ALLOW_ALL": ""},
    )


def _sign_in() -> dict[str, object]:
    """Return the part of the user's config that says who is signed in."""
    path = PROGRAM.home() / "config.json"
    if not path.exists():
        return {}
    config = json.loads(re.sub(r"(?m)^\s*//.*", "", path.read_text(encoding="utf-8")))
    return {key: config[key] for key in _SIGN_IN_KEYS if key in config}


def _read(printed: str, scratch: Path) -> Output:
    text = error = ""
    for event in json_lines(printed):
        match event:
            case {"type": "assistant.message", "data": {"content": str(message)}}:
                text = message
            case {"type": "session.error", "data": {"message": str(message)}}:
                error = message
            case {"type": "model.call_failure", "data": dict(failure)}:
                error = f"{failure.get('statusCode', '')} {failure.get('errorMessage', '')}".strip()
            case {"type": "result", "exitCode": 0} if text or not error:
                return Output(text, tokens=_tokens_used(scratch / _USAGE_FILE))
    return Output(error=error)


def _tokens_used(file: Path) -> int:
    models = json.loads(file.read_bytes()).get("modelMetrics", {}) if file.exists() else {}
    return sum(count_tokens(model.get("usage"), "inputTokens", "outputTokens") for model in models.values())


PROGRAM = Program(
    label="GitHub Copilot",
    executable="copilot",
    sign_in_command="copilot login",
    default_model="",
    home_name=".copilot",
    home_variable="COPILOT_HOME",
    account_variables=("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL", "COPILOT_GH_HOST"),
    overhead_tokens=2500,
    command=_command,
    read=_read,
)
