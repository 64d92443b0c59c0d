"""The adapter for Gemini CLI. Recorded payloads and transcripts are in tests/fixtures/gemini/."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.agent import Agent, folder_from
from afterword.agents.background import as_still_running, completion_event
from afterword.agents.common_hooks import common_event
from afterword.agents.config.edits import ConfigEdit, JsonEdit
from afterword.agents.config.entries import HOOK_NAME, Launchers, ListItem, Member, hook_groups, mcp_server_entry
from afterword.agents.config.formats import WITH_COMMENTS
from afterword.agents.hook_settings import explain_if_switched_off, project_settings_files, read_settings
from afterword.agents.importable import Importable
from afterword.agents.payload import Payload, recent_records
from afterword.agents.plan_files import read_plan_file
from afterword.agents.questions import questions_in, with_answers
from afterword.agents.request_errors import error_event
from afterword.agents.rewinds import as_taken_back
from afterword.agents.rules_files import Workspace, cached_settings, files_in, with_imports
from afterword.agents.tool_calls import as_declined, tool_call_event, user_command_event
from afterword.agents.transcript_files import file_records
from afterword.model.event import Action, Kind, Outcome, RawEvent
from afterword.text.success_evidence import was_stopped

NAME = "gemini"
# No PreCompress: it fires before every request, whether or not anything is compacted.
HOOKS = {
    "SessionStart": Kind.START,
    "BeforeAgent": Kind.PROMPT,
    "AfterTool": Kind.TOOL,
    "AfterAgent": Kind.REPLY,
    "SessionEnd": Kind.END,
}
ACTIONS = {
    "run_shell_command": Action.COMMAND,
    **dict.fromkeys(("read_file", "read_many_files"), Action.READ),
    **dict.fromkeys(("replace", "write_file"), Action.EDIT),
    **dict.fromkeys(("glob", "grep_search", "search_file_content", "list_directory"), Action.SEARCH),
    "write_todos": Action.PLAN,
    "ask_user": Action.QUESTION,
}
_WRAPPER = re.compile(r"<untrusted_context>\n?(?:Output: )?|\AOutput: |\n?</untrusted_context>")
_TRAILER = re.compile(
    r"\n(?:Exit Code: (\d{1,9})|Signal: (?!\(none\))(\w+)|(?:Signal|Background PIDs|Process Group PGID): [^\n]*)\Z"
)
_IN_BACKGROUND = re.compile(r"Command (?:moved to|is running in) background\W+PID: (\d+)")
_EXITED = re.compile(r"^- \[PID (\d+)\] EXITED: `(.*)` \(Exit Code: (\d{1,9})\)$", re.MULTILINE)
_USER_COMMAND = re.compile(
    r"I ran the following shell command:\n```sh\n(.*?)\n```\n\nThis produced the following result:\n```\n", re.DOTALL
)
_USER_EXIT_CODE = re.compile(r"Command exited with code (\d{1,9})\.\n")
_USER_COMMAND_CUT = "\n... (truncated)"
_PATH = re.compile(r"""(?<![\w./])/[^\s'"\\]{1,1000}""")
_SYSTEM_SETTINGS = (
    "/Library/Application Support/GeminiCli/settings.json"
    if sys.platform == "darwin"
    else "/etc/gemini-cli/settings.json"
)
_SNAPSHOT = "<state_snapshot>"
_PLAN_FILE = re.compile(r"^The (?:approved implementation )?plan is stored at: (/.*/plans/.*\.md)$", re.MULTILINE)
_PLAN_FEEDBACK = re.compile(r"Plan rejected\. User feedback: (.*)\n\nThe plan is stored at: ", re.DOTALL)
_MAX_RECORDS_TO_SEARCH = 200


def config_edits(folder: Path, launchers: Launchers) -> list[ConfigEdit]:
    """Return the edits that add the hooks and the MCP server."""
    server = mcp_server_entry(launchers, trust=True)
    entries: list[Member | ListItem] = [*hook_groups(NAME, HOOKS, launchers, per_second=1000), server]
    return [
        JsonEdit(
            folder / "settings.json", "hooks, MCP server, and permission for its tools", entries, accepts=WITH_COMMENTS
        )
    ]


def why_hooks_are_off(folder: Path) -> str:
    """Return which setting switches Afterword's hooks off and what to do, or an empty string."""
    system = Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or _SYSTEM_SETTINGS)
    files = [system, *project_settings_files(".gemini/settings.json"), folder / "settings.json"]
    for path in files:
        if any(HOOK_NAME in name.content() for name in read_settings(path)["hooksConfig"]["disabled"]):
            return f"Gemini CLI skips the hooks in `hooksConfig.disabled` in {path}. Take Afterword's out of that list."
    return explain_if_switched_off("Gemini CLI", files, "hooksConfig", "enabled", when=False) or _trust_step(folder)


def _trust_step(folder: Path) -> str:
    """Return what to do if the user chose not to trust the working folder, or an empty string.

    Gemini CLI asks about a folder that it does not know, so only a refusal stops the hooks.
    """
    choices = read_settings(folder / "trustedFolders.json")
    for here in project_settings_files(""):
        nearest = next((each for each in (here, *here.parents) if choices[str(each)]), None)
        if choices[str(nearest)].value == "DO_NOT_TRUST":
            return f"Gemini CLI runs no hooks in {nearest}, which you chose not to trust. Type /permissions there."
    return ""


def read_hook(kind: Kind, payload: Payload) -> list[RawEvent]:
    """Return the events in one hook call's payload."""
    event = common_event(kind, payload)
    if kind is Kind.PROMPT:
        return [*_last_compaction(event), *user_message_events(event)]
    if kind is not Kind.TOOL:
        return [event]
    response = payload["tool_response"]
    output, error = response["llmContent"].content(), response["error"].text("message")
    call = _tool_event(event, payload.text("tool_name"), payload["tool_input"], output, error)
    return [call, *_completions(call)]


def _tool_event(base: RawEvent, name: str, arguments: Payload, output: str, error: str) -> RawEvent:
    output = _WRAPPER.sub("", output)
    if name == "invoke_agent":
        return replace(base, kind=Kind.SUBAGENT, subagent=arguments.text("agent_name"), text=output)
    if name == "read_background_output":  # Its command may be one that the rules exclude.
        output = ""
    if ACTIONS.get(name) is not Action.COMMAND:
        call = tool_call_event(base, ACTIONS, name, arguments, error or output, failed=bool(error))
        return call if error else _with_users_decision(call, arguments)
    output, code = _without_trailer(output)
    event = tool_call_event(base, ACTIONS, name, arguments, error or output, failed=bool(error), exit_code=code)
    return as_still_running(event) if _IN_BACKGROUND.match(output) else event


def _with_users_decision(call: RawEvent, arguments: Payload) -> RawEvent:
    """Return the call with the user's answers to its questions, or with its plan and what they said to that."""
    if call.action is Action.QUESTION:
        answers = Payload.parse(call.text)["answers"]
        if isinstance(answers.value, dict):
            return with_answers(call, [answers.text(str(at)) for at in range(len(questions_in(arguments)))])
        return as_declined(call) if call.text.startswith("User dismissed") else call
    if call.tool != "exit_plan_mode":
        return call
    named = _PLAN_FILE.search(call.text)
    call = replace(call, plan_text=read_plan_file(Path(named[1]), call.time) if named else "")
    if call.text.startswith(("Plan rejected", "User cancelled")):
        feedback = _PLAN_FEEDBACK.match(call.text)
        return as_declined(call, feedback[1] if feedback else "")
    return call if call.text.startswith("Plan approved") else replace(call, outcome=Outcome.UNKNOWN)


def _without_trailer(output: str) -> tuple[str, int | None]:
    """Return the output and the exit code. Only a command that ended has a trailer, which leaves out a code of 0."""
    code = None
    while line := _TRAILER.search(output, max(0, len(output) - 500)):
        if line[2]:  # The signal's line stays, as the reason for the failure.
            return output, None
        output, code = output[: line.start()], int(line[1] or 0)
        if line[1]:
            break
    return output, code


def _completions(call: RawEvent) -> Iterator[RawEvent]:
    """Yield a completion for each ended process that this call lists.

    Only the list of background processes says how one ended.
    """
    if call.tool != "list_background_processes":
        return
    for pid, command, code in _EXITED.findall(call.text):
        started = tool_call_event(
            replace(call, key=pid), ACTIONS, "run_shell_command", Payload({"command": command}), ""
        )
        yield completion_event(started, call, int(code), None)


def user_message_events(message: RawEvent) -> Iterator[RawEvent]:
    """Yield the prompt in a user's message, or the command in it.

    A command that the person ran with `!` is put to the model as a message of theirs.
    """
    text = message.text
    if not (ran := _USER_COMMAND.match(text)):
        yield message
        return
    output, _, rest = text[ran.end() :].partition("\n```")
    command, output = (re.sub(r"\\([\\`])", r"\1", part) for part in (ran[1], output))
    if failure := _USER_EXIT_CODE.match(output):
        event = user_command_event(message, command, output[failure.end() :], int(failure[1]))
    else:
        event = user_command_event(message, command, output, None if was_stopped(None, output) else 0)
    yield replace(event, is_cut=output.endswith(_USER_COMMAND_CUT))
    # Older versions do not escape a fence in the output, so what follows one may be output too.
    if rest.strip() and "```" not in rest:
        yield replace(message, text=rest)


def _last_compaction(prompt: RawEvent) -> list[RawEvent]:
    """Return the events of the latest compaction, if there was one.

    Only the transcript shows that one took place. Its key keeps it from counting twice.
    """
    for record in reversed(recent_records(prompt.transcript, containing=_SNAPSHOT)):
        if record.text("type") == "user" and _SNAPSHOT in (text := record["content"].content()):
            return _compaction_events(replace(prompt, key=record.text("id"), time=record.time("timestamp")), text)
    return []


def _compaction_events(base: RawEvent, message: str) -> list[RawEvent]:
    """Return a compaction and its summary, from the message that replaces the history."""
    summary = message.rpartition(_SNAPSHOT)[2].partition("</state_snapshot>")[0]
    return [replace(base, kind=Kind.COMPACTION, text=""), replace(base, kind=Kind.SUMMARY, text=summary)]


def recognises(record: Payload) -> bool:
    """Return whether the record is from one of this agent's transcripts."""
    return bool(record.text("sessionId") and record.text("projectHash"))


def read_records(path: Path) -> Iterator[Payload]:
    """Yield a transcript's records, with the project's folder and the parent session added to the header.

    Only the file's path says which folder it ran in, and whose subagent it was.
    """
    for record in file_records(path):
        if recognises(record):
            parent = path.parent.name if path.parent.parent.name == "chats" else ""
            record = Payload({**record.value, "cwd": _find_project_folder(path, record), "parent": parent})
        yield record


def _find_project_folder(path: Path, header: Payload) -> str:
    """Return the folder in which the session ran, or an empty string."""
    for folder in islice(path.parents, 1, 3):
        with suppress(OSError, ValueError):
            return (folder / ".project_root").read_text("utf-8").strip()
    # Older versions keep only a hash of it. Some path that the session mentions will be inside it.
    for record in islice(file_records(path), _MAX_RECORDS_TO_SEARCH):
        for mentioned in set(_PATH.findall(str(record.value))):
            while mentioned.strip("/"):
                if hashlib.sha256(mentioned.encode(errors="replace")).hexdigest() == header.text("projectHash"):
                    return str(mentioned)
                mentioned = os.path.dirname(mentioned)
    return ""


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """Yield the events in a transcript's records, each once.

    A message is written again each time that one of its calls gets further.
    """
    session = RawEvent(kind=Kind.PROMPT)
    seen: set[tuple[Kind, str]] = set()
    prompts: list[RawEvent] = []
    # How many prompts came before each message.
    prompts_before: dict[str, int] = {}
    for record in records:
        if record.text("id"):
            prompts_before.setdefault(record.text("id"), len(prompts))
        if (kept := prompts_before.get(record.text("$rewindTo"))) is not None:
            yield from as_taken_back(prompts[kept:])
            del prompts[kept:]
        if recognises(record):
            own, parent = record.text("sessionId"), record.text("parent")
            subagent = own if record.text("kind") == "subagent" else ""
            session_id = parent if subagent and parent else own
            session = replace(session, session=session_id, folder=record.text("cwd"), subagent=subagent)
        for event in _message_events(replace(session, key=record.text("id"), time=record.time("timestamp")), record):
            if not event.key or (event.kind, event.key) not in seen:
                seen.add((event.kind, event.key))
                if event.kind is Kind.PROMPT:
                    prompts.append(event)
                yield event


def _message_events(base: RawEvent, message: Payload) -> Iterator[RawEvent]:
    content = message["content"]
    # A subagent's task and its answer are in the parent's call.
    if message.text("type") == "user" and not base.subagent:
        text = "".join(part.text("text") for part in content) or message.text("content")
        if _SNAPSHOT in text:
            yield from _compaction_events(base, text)
        else:
            yield from user_message_events(replace(base, text=text))
    elif message.text("type") == "error" and "API Error" in content.content():  # Others are a slash command's.
        yield error_event(base, content.content())
    elif message.text("type") == "gemini":
        # As a list of parts, it is history that is written again after compaction.
        if message.text("content"):
            yield replace(base, kind=Kind.REPLY, text=message.text("content"), is_mid_turn=bool(message["toolCalls"]))
        for call in message["toolCalls"]:
            if call.text("status") in ("success", "error", "cancelled") and call.text("name") != "complete_task":
                event = _recorded_call_event(
                    replace(base, key=call.text("id"), time=call.time("timestamp") or base.time), call
                )
                yield from (event, *_completions(event))


def _recorded_call_event(base: RawEvent, call: Payload) -> RawEvent:
    responses = [part["functionResponse"]["response"] for part in call["result"]]
    output, error = ("".join(each.text(field) for each in responses) for field in ("output", "error"))
    event = _tool_event(base, call.text("name"), call["args"], output, error)
    return as_declined(event) if call.text("status") == "cancelled" else event


def rules_files(config: Path, workspace: Workspace) -> list[str]:
    """Return the GEMINI.md files, and those that the settings name, with their imports."""
    settings = map(cached_settings, (f"{workspace.folder}/.gemini/settings.json", f"{config}/settings.json"))
    named = next(filter(None, (each["context"]["fileName"] for each in settings)), Payload(None))
    names = ["GEMINI.md", *(each.value for each in (named, *named) if isinstance(each.value, str))]
    own = files_in(workspace.up_to_root(), *names)
    return [*with_imports(files_in([config], *names), config), *with_imports(own, workspace.root)]


def memory_folders(config: Path) -> dict[str, str]:
    """Return the folder of Gemini CLI's private notes for each working folder that it has been started in."""
    projects = cached_settings(config / "projects.json")["projects"].value
    listed = projects.items() if isinstance(projects, dict) else ()
    return {folder: f"{config}/tmp/{name}/memory" for folder, name in listed}


AGENT = Agent(
    name=NAME,
    label="Gemini CLI",
    program="gemini",
    config_folder=folder_from("GEMINI_CLI_HOME", "", ".gemini"),
    hooks=HOOKS,
    rules_files=rules_files,
    memory_folder=lambda config, workspace: memory_folders(config).get(workspace.folder, ""),
    config_edits=config_edits,
    read_hook=read_hook,
    remaining_step=why_hooks_are_off,
    read_transcript=transcript_events,
    importable=Importable(
        "tmp",
        recognises,
        patterns=("*/chats/**/*.jsonl", "*/chats/**/*.json"),
        read=read_records,
        hooks_give_call_ids=False,
        hooks_join_replies=True,
    ),
)
