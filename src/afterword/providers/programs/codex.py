"""Asks Codex, with `codex exec`.

It has no switch for "no tools". They come from its features, its MCP servers and its catalogue of models, so each
is listed first and then turned off. The user's config is still read, since it says how to sign in.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from afterword.providers.llm import count_tokens
from afterword.providers.programs.program import Call, Command, Output, Program, json_lines
from afterword.support.settings import parse_toml

_ARGUMENTS = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only")
_SETTINGS = (
    *('web_search="disabled"', "agents.enabled=false"),
    *("tools.update_plan.enabled=false", "tools.experimental_request_user_input.enabled=false"),
    *("notify=[]", 'approval_policy="never"', 'model_reasoning_effort="low"', "analytics.enabled=false"),
    *("project_doc_max_bytes=0", 'developer_instructions=""', "skills.include_instructions=false"),
    *("include_environment_context=false", "include_permissions_instructions=false"),
)
_MODEL_WITHOUT_TOOLS: dict[str, object] = {
    "shell_type": "disabled",
    "apply_patch_tool_type": None,
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    "tool_mode": None,
    "multi_agent_version": None,
    "model_messages": None,
}
# The features that signing in or reaching the provider may need.
_NEEDED_FEATURE = re.compile(r"auth|proxy|identity")
# Codex sends the text of any skill that the question names as `$name`. This is invisible, and keeps the two apart.
_WORD_JOINER = "\u2060"


def _command(call: Call) -> Command:
    catalogue = call.scratch / "models.json"
    catalogue.write_text(json.dumps({"models": [_catalogue_entry(call)]}), encoding="utf-8")
    instructions = call.scratch / "instructions.md"
    instructions.write_text(call.question.system, encoding="utf-8")
    features = [f"--disable={name}" for name in _features_to_turn_off(call)]
    settings = [
        *_SETTINGS,
        _turn_off_servers(_server_names(call, features)),
        f"model_catalog_json={_toml_string(str(catalogue))}",
        f"model_instructions_file={_toml_string(str(instructions))}",
    ]
    arguments = [*_ARGUMENTS, f"--model={call.model}", *features, *(f"--config={each}" for each in settings), "-"]
    return Command(arguments, call.question.text.replace("$", f"${_WORD_JOINER}"))


def _catalogue_entry(call: Call) -> dict[str, object]:
    """Return Codex's description of the model, without its tools."""
    models = json.loads(call.output_of(["debug", "models", "--bundled"]))["models"]
    unknown = {**models[0], "slug": call.model, "use_responses_lite": False}
    model = next((each for each in models if each["slug"] == call.model), unknown)
    return {**model, **_MODEL_WITHOUT_TOOLS}


def _features_to_turn_off(call: Call) -> list[str]:
    """Return the features that are on, hooks and plugins among them."""
    rows = [line.split() for line in call.output_of(["features", "list"]).splitlines()]
    enabled = [row[0] for row in rows if row[-1:] == ["true"] and "removed" not in row]
    return [name for name in enabled if not _NEEDED_FEATURE.search(name)]


def _server_names(call: Call, features: list[str]) -> list[str]:
    """Return the names of the MCP servers, an administrator's too. With the features off, no plugin adds any."""
    config = PROGRAM.home() / "config.toml"
    own = parse_toml(config.read_text(encoding="utf-8")).get("mcp_servers", {}) if config.exists() else {}
    # To list a remote server that is on, Codex would contact it.
    listed = call.output_of(["mcp", "list", "--json", *features, f"--config={_turn_off_servers(own)}"])
    return [server["name"] for server in json.loads(listed)]


def _turn_off_servers(names: Iterable[str]) -> str:
    """Return the setting that turns off these MCP servers."""
    servers = ",".join(f"{_toml_string(name)}={{enabled=false}}" for name in names)
    return f"mcp_servers={{{servers}}}"


def _toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _read(printed: str, scratch: Path) -> Output:
    text = error = ""
    for event in json_lines(printed):
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(message)}}:
                text = message.replace(_WORD_JOINER, "")
            case {"type": "error", "message": str(message)} | {"error": {"message": str(message)}}:
                error = message
            case {"type": "turn.completed"}:
                return Output(text, tokens=count_tokens(event.get("usage"), "input_tokens", "output_tokens"))
    return Output(error=error)


PROGRAM = Program(
    label="Codex",
    executable="codex",
    sign_in_command="codex login",
    default_model="gpt-6-luna",
    home_name=".codex",
    home_variable="CODEX_HOME",
    account_variables=("CODEX_API_KEY", "CODEX_ACCESS_TOKEN"),
    overhead_tokens=500,
    command=_command,
    read=_read,
)
