"""Reads Claude Code's transcripts."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from afterword.agents.claude_code_queue import PromptQueue
from afterword.agents.claude_code_tools import (
    NOTIFICATION,
    POLLING_TOOLS,
    USER_COMMAND,
    USER_COMMAND_TAG,
    background_id,
    take_notified_completions,
    take_polled_completion,
    tool_event,
    without_preview_wrapper,
)
from afterword.agents.common_hooks import assigns_a_role
from afterword.agents.payload import Payload
from afterword.agents.request_errors import error_event
from afterword.agents.rewinds import MessageTree
from afterword.agents.tool_calls import plan_event, user_command_event
from afterword.model.event import Action, Kind, Outcome, RawEvent
from afterword.text.lazy_regex import lazy_regex

# claude-mem runs sessions of its own, which only retell the person's.
OBSERVER_FOLDER = "/.claude-mem/observer-sessions"
_OBSERVER_OPENINGS = ("You are a Claude-Mem", "Hello memory agent", "<observed_from_primary_session>")

_PREAMBLE = lazy_regex(r"\AThis session is being continued from a previous conversation[^\n]*\n")
# The model's notes to itself, before the summary proper.
_REMINDERS = lazy_regex(r"\A(?:\s*<system-reminder>.*?</system-reminder>)+", re.DOTALL)
_ANALYSIS = lazy_regex(r"\A\s*(?:<analysis>.*?</analysis>|Analysis:\n.*?(?=^Summary:$))", re.DOTALL | re.MULTILINE)
_SUMMARY_MARKS = lazy_regex(r"\A\s*(?:<summary>|Summary:)|</summary>\s*\Z|</?state_snapshot>")
_CLOSING = lazy_regex(
    r"^(?:If you need specific details from before compaction|Recent messages are preserved verbatim"
    r"|(?:Please c|C)ontinue the conversation from where (?:we|it) left)",
    re.MULTILINE,
)


def summary_text(written: str) -> str:
    """Return a compaction's summary without the notes and instructions around it."""
    summary = written
    for wrapper in (_PREAMBLE, _REMINDERS, _ANALYSIS, _SUMMARY_MARKS):
        summary = wrapper.sub("", summary)
    return _CLOSING.split(summary)[0].strip()


def recognises(record: Payload) -> bool:
    """Return whether the record is from one of this agent's transcripts."""
    kind = record.text("type")
    return bool(kind and (record["sessionId"] or record["leafUuid"])) or kind == "file-history-snapshot"


def transcript_events(records: Iterable[Payload]) -> Iterator[RawEvent]:
    """Yield the events in a transcript's records."""
    reader = _TranscriptReader()
    for record in records:
        if _is_from_observer(record):
            return
        yield from reader.read(record)
    yield from reader.waiting_plans.values()
    yield from reader.undelivered()
    yield from reader.taken_back()


def _is_headless(record: Payload) -> bool:
    return record.text("entrypoint").startswith("sdk")


def _is_from_observer(record: Payload) -> bool:
    """Return whether the record shows that its session is one of claude-mem's."""
    if record.text("cwd").endswith(OBSERVER_FOLDER):
        return True
    is_headless_prompt = record.text("type") == "user" and _is_headless(record)
    return is_headless_prompt and record["message"].text("content").lstrip().startswith(_OBSERVER_OPENINGS)


def _with_sender(prompt: RawEvent, record: Payload, *, is_first: bool = False) -> RawEvent:
    """Return the prompt with who sent it, where its message or attachment says."""
    origin = record["origin"].text("kind") or record.text("origin")
    source = record.text("promptSource")
    is_generated = bool(record["planContent"] or record["scheduledTaskId"] or record["isMeta"]) or source == "system"
    if is_generated or origin not in ("", "human") or record.text("commandMode") == "task-notification":
        return replace(prompt, by_machine=True)
    if source == "typed":
        return replace(prompt, by_user=True)
    # A person can be behind `claude -p`, and behind the later prompts of an app that is built on the SDK.
    is_from_sdk = not origin and record.text("entrypoint") in ("sdk-py", "sdk-ts")
    return replace(prompt, by_machine=is_first and is_from_sdk and assigns_a_role(prompt.text))


def _starts_a_turn(meta: Payload) -> bool:
    """Return whether a record that the person is not shown is another agent's message or a scheduled prompt."""
    return meta["origin"].text("kind") in ("peer", "coordinator", "channel") or bool(meta["scheduledTaskId"])


class _TranscriptReader:
    """Turns a transcript's records into events, in order. It holds what began in one record and ends in a later one."""

    def __init__(self) -> None:
        # The tool calls that have no result yet, by their id.
        self._calls: dict[str, Payload] = {}
        # The plans among them, which the user has yet to answer.
        self.waiting_plans: dict[str, RawEvent] = {}
        # The commands in the background, by their task's id.
        self._running: dict[str, RawEvent] = {}
        # A command that the user ran with `!`, until its output comes.
        self._user_command = ""
        self._has_replied = False
        self._worktree = Payload(None)
        self._queue = PromptQueue()
        self._trees: defaultdict[str, MessageTree] = defaultdict(MessageTree)
        self._warmup_records: set[str] = set()

    def read(self, record: Payload) -> Iterator[RawEvent]:
        """Yield the events in a record, and note its place in the conversation."""
        kind = record.text("type")
        if kind == "queue-operation":
            self._queue.read(record)
            return
        if record["isSidechain"] and self._is_warmup(record):
            self._warmup_records.add(record.text("uuid"))
            return
        if kind == "worktree-state":
            self._worktree = record["worktreeSession"] or self._worktree
        events = self._read_record(record) if kind in ("user", "assistant", "attachment") else ()
        # A fork that takes back a copied turn does not take it back in the parent.
        if record["isSidechain"] or record["forkedFrom"]:
            yield from events
            return
        tree, id, parent = self._trees[record.text("sessionId")], record.text("uuid"), record.text("parentUuid")
        for event in events:
            if event.kind is Kind.PROMPT and id not in tree:
                is_local = event.text.startswith(("<command-name>", "<local-command-"))
                if event.is_queued or event.by_machine or is_local:
                    tree.add_to_turn(event, parent)
                else:
                    tree.start_turn(event, parent)
            yield event
        is_message = kind in ("user", "assistant") and not record["isMeta"]
        tree.add_record(id, parent, is_message=is_message or record.text("subtype") == "compact_boundary")

    def _is_warmup(self, record: Payload) -> bool:
        """Return whether a subagent's record is of the exchange with which some versions fill their prompt cache."""
        if parent := record.text("parentUuid"):
            return parent in self._warmup_records
        return record["message"]["content"].content() == "Warmup"

    def undelivered(self) -> list[RawEvent]:
        """Return what the person typed during a turn that the transcript ends in."""
        return self._queue.undelivered() if self._has_replied else []

    def taken_back(self) -> Iterator[RawEvent]:
        """Yield the events that take back the prompts which the person replaced."""
        for tree in self._trees.values():
            yield from tree.taken_back()

    def _read_record(self, record: Payload) -> Iterator[RawEvent]:
        """Yield the events in a message or an attachment."""
        base = RawEvent(
            kind=Kind.PROMPT,
            session=record.text("sessionId"),
            folder=record.text("cwd"),
            key=record.text("uuid"),
            time=record.time("timestamp"),
            branch=record.text("gitBranch"),
            main_folder=self._main_folder(record.text("cwd")),
            subagent=(record.text("agentId") or "subagent") if record["isSidechain"] else "",
            copied_from=record["forkedFrom"].text("sessionId"),
        )
        # By now a queued prompt has its own record, if it ever gets one.
        if record.text("type") == "assistant" and not base.subagent:
            self._has_replied = True
            for prompt in self._queue.take_absorbed(base.time):
                yield replace(prompt, session=base.session, folder=base.folder, branch=base.branch)
        if record["isCompactSummary"]:
            yield replace(base, kind=Kind.COMPACTION)
            yield replace(base, kind=Kind.SUMMARY, text=summary_text(record["message"]["content"].content()))
        elif record["isApiErrorMessage"]:
            yield error_event(base, record["message"]["content"].content(), record.text("error"))
        elif record.text("type") == "attachment":
            yield from self._read_attachment(base, record["attachment"])
        elif not record["isMeta"] or _starts_a_turn(record):
            yield from self._read_message(base, record)

    def _main_folder(self, folder: str) -> str:
        """Return the folder from which Claude Code made the worktree, if this folder is in one."""
        worktree = self._worktree.text("worktreePath")
        return self._worktree.text("originalCwd") if worktree and f"{folder}/".startswith(f"{worktree}/") else ""

    def _read_attachment(self, base: RawEvent, attachment: Payload) -> Iterator[RawEvent]:
        # What a person types while the agent works reaches it as an attachment.
        if attachment.text("type") != "queued_command":
            return
        queued = attachment["prompt"].content()
        if NOTIFICATION.match(queued):
            yield from take_notified_completions(base, queued, self._running)
        elif self._queue.note_delivery(queued):
            yield _with_sender(replace(base, text=queued, is_queued=True), attachment)

    def _read_message(self, base: RawEvent, record: Payload) -> Iterator[RawEvent]:
        content = record["message"]["content"]
        text_blocks = []
        for block in content:
            block_type = block.text("type")
            if block_type == "tool_use":
                self._calls[block.text("id")] = block
                if block.text("name") == "ExitPlanMode":
                    call = replace(base, key=block.text("id"), outcome=Outcome.UNKNOWN)
                    self.waiting_plans[call.key] = plan_event(call, block["input"].text("plan"))
            elif block_type == "tool_result":
                yield from self._read_tool_result(base, block, record["toolUseResult"])
            elif block_type in ("text", "image", "document"):
                text_blocks.append(block.value)
        text = Payload(text_blocks if isinstance(content.value, list) else content.value).content()
        if not text or record["message"].text("model") == "<synthetic>":
            return
        if record.text("type") == "assistant":
            is_mid_turn = record["message"].text("stop_reason") == "tool_use"
            yield replace(base, kind=Kind.REPLY, text=text, is_mid_turn=is_mid_turn)
        else:
            yield from self._read_user_text(base, text, record)

    def _read_tool_result(self, base: RawEvent, result: Payload, details: Payload) -> Iterator[RawEvent]:
        call = self._calls.pop(result.text("tool_use_id"), None)
        self.waiting_plans.pop(result.text("tool_use_id"), None)
        if not call:
            return
        output = result["content"].content()
        failed = bool(result["is_error"])
        event = tool_event(
            replace(base, key=call.text("id")), call.text("name"), call["input"], output, failed, details
        )
        yield event
        if event.action is Action.COMMAND and (task := background_id(output, details)):
            self._running[task] = event
        elif event.tool in POLLING_TOOLS:
            yield from take_polled_completion(base, call["input"], output, self._running)

    def _read_user_text(self, base: RawEvent, text: str, record: Payload) -> Iterator[RawEvent]:
        if text.startswith("[Request interrupted by user"):
            yield replace(base, kind=Kind.INTERRUPT)
        elif NOTIFICATION.match(text):
            yield from take_notified_completions(base, text, self._running)
        # A command and its output are one record, or two.
        elif typed := USER_COMMAND.match(text):
            self._user_command = typed[1]
            if output := text[typed.end() :]:
                yield self._finish_user_command(base, output)
        elif USER_COMMAND_TAG.match(text):
            yield self._finish_user_command(base, text)
        elif self._queue.note_delivery(text):
            self._queue.end_turn()
            yield _with_sender(replace(base, text=text), record, is_first=not self._has_replied)

    def _finish_user_command(self, base: RawEvent, output: str) -> RawEvent:
        event = user_command_event(base, self._user_command.strip(), USER_COMMAND_TAG.sub("\n", output))
        self._user_command = ""
        return without_preview_wrapper(replace(event, is_cut="<persisted-output>" in output))
