"""Asks Claude Code, with `claude --print`."""

import json
import os
from pathlib import Path

from afterword.providers.llm import count_tokens
from afterword.providers.programs.program import Call, Command, Output, Program

_ARGUMENTS = (
    *("--print", "--output-format=json", "--no-session-persistence", "--effort=low"),
    # No hooks, plugins, MCP servers or CLAUDE.md. `--bare` would not read a subscription's sign-in.
    *("--safe-mode", "--strict-mcp-config", "--disable-slash-commands"),
    # No `--json-schema` either, since that is a tool.
    *("--tools", ""),
)
_VARIABLES = {
    # Even with no tools, it would read and send any file that the question names as `@path`.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_MAX_RETRIES": "1",
    "DISABLE_AUTOUPDATER": "1",
    # Those of the session whose hook started the server.
    **dict.fromkeys(("CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_SSE_PORT"), ""),
}
_TOKEN_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


def _command(call: Call) -> Command:
    system = call.scratch / "system.txt"
    system.write_text(call.question.system, encoding="utf-8")
    # `--print` prefers a key to the sign-in without asking, and the key may be that of a project. A gateway needs it.
    without_key = {} if os.environ.get("ANTHROPIC_BASE_URL") else {"ANTHROPIC_API_KEY": ""}
    arguments = [*_ARGUMENTS, f"--model={call.model}", f"--system-prompt-file={system}"]
    return Command(arguments, call.question.text, _VARIABLES | without_key)


def _read(printed: str, scratch: Path) -> Output:
    if not printed.strip():
        return Output()
    reply = json.loads(printed)
    # With its `verbose` setting it prints a list of all messages.
    result = reply[-1] if isinstance(reply, list) else reply
    text, tokens = str(result.get("result") or ""), count_tokens(result.get("usage"), *_TOKEN_COUNTS)
    if result.get("is_error") and result.get("stop_reason") != "refusal":
        return Output(error=text or str(result.get("errors") or result.get("subtype")))
    return Output(text, tokens=tokens, stop_reason=str(result.get("stop_reason") or ""))


PROGRAM = Program(
    label="Claude Code",
    executable="claude",
    sign_in_command="claude auth login",
    default_model="haiku",
    home_name=".claude",
    home_variable="CLAUDE_CONFIG_DIR",
    account_variables=(
        *("ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
        *("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"),
    ),
    overhead_tokens=500,
    command=_command,
    read=_read,
)
