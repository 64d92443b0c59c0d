"""Converts a raw event to one that may be stored: capture rules first, then redaction, and only then cutting."""

import os
from datetime import datetime
from functools import lru_cache

from msgspec.structs import replace

from afterword.capture.outcomes import command_outcome
from afterword.capture.typed_text import read_prompt
from afterword.exclusions.capture_rules import CaptureRules
from afterword.exclusions.tool_calls import is_excluded, permitted_output
from afterword.model.event import Action, Event, Kind, Outcome, RawEvent
from afterword.model.project import Checkout
from afterword.model.speaker import amendment
from afterword.projects.checkout import relative_path
from afterword.redaction.cleaning import clean
from afterword.redaction.event_secrets import clean_event
from afterword.text import shell
from afterword.text.command_output import informative_lines
from afterword.text.strings import clip, digest, keep_ends, slug

MAX_MESSAGE = 32_000
MAX_COMMAND = 2_000
MAX_QUESTIONS = 4_000
MAX_FAILURE_OUTPUT = 2_000
MAX_OUTPUT = 600
MAX_FILES = 100
MAX_STEPS = 50
MAX_NAME = 200
_clean_path = lru_cache(maxsize=1024)(clean)
_MESSAGES = (Kind.PROMPT, Kind.REPLY, Kind.SUBAGENT)


@lru_cache(maxsize=1024)  # Every event of a session repeats them.
def clean_name(text: str) -> str:
    """Return an id or a label, redacted like any other text and cut to length."""
    return clean(text[: MAX_NAME * 10]).strip()[:MAX_NAME]


def agent_role(given: str) -> str:
    """Return a role in its canonical spelling, or "" if none is given."""
    return slug(clean_name(given)) if given.strip() else ""


def clean_message(text: str, kind: Kind = Kind.PROMPT) -> str:
    """Return a prompt, a reply, or a tool call that came as one text, redacted and cut to length."""
    return keep_ends(clean_event(RawEvent(kind=kind, text=text)).text.strip(), MAX_MESSAGE)


def to_event(
    raw: RawEvent,
    *,
    agent: str,
    minted_id: str,
    at: datetime,
    checkout: Checkout,
    rules: CaptureRules,
    max_output_chars: int = 0,
) -> Event | None:
    """Return the event to store, or None if nothing of it may be kept or is worth keeping.

    The project is filled in later.

    With `max_output_chars`, a tool's output keeps that many characters, in place of its most informative lines.
    """
    if not rules.enabled or not (session := clean_name(raw.session)):
        return None
    event = Event(
        id=digest(agent, session, raw.kind, raw.key) if raw.key else minted_id,
        project="",
        session=session,
        agent=agent,
        kind=raw.kind,
        time=raw.time or at,
        needs_no_hook=raw.needs_no_hook,
        subagent=clean_name(raw.subagent),
        worktree=checkout.root,
        branch=clean_name(raw.branch or checkout.branch),
    )
    if raw.kind is Kind.TOOL:
        return None if is_excluded(raw, rules) else _tool_event(event, raw, checkout, rules, max_output_chars)
    if raw.kind in (Kind.PLAN, Kind.SUMMARY, Kind.COMMIT, Kind.ERROR):
        return _written_event(event, raw)
    if raw.kind in (Kind.START, Kind.PROMPT):
        event = replace(event, folder=_subfolder(raw, checkout, rules))
    if raw.kind not in _MESSAGES:
        return replace(event, title=clean_name(raw.text))
    if raw.kind is Kind.PROMPT:
        return _prompt_event(event, raw)
    text = clean_message(raw.text, raw.kind)
    # A stop hook without words still marks the end of a turn.
    is_kept = text or (raw.kind is Kind.REPLY and raw.stamp)
    return replace(event, text=text, is_mid_turn=raw.is_mid_turn) if is_kept else None


def _subfolder(raw: RawEvent, checkout: Checkout, rules: CaptureRules) -> str:
    """Return the event's working folder from the checkout's root, or "" unless it is below that and may be named."""
    if not raw.folder or raw.folder == checkout.root:
        return ""
    folder = relative_path(".", raw.folder, checkout)
    return "" if folder == "." or os.path.isabs(folder) or rules.forbids_word(raw.folder) else _clean_path(folder)


def _written_event(event: Event, raw: RawEvent) -> Event | None:
    """Return `event` as a plan, a summary, a commit's message or an error, or None if it has no words."""
    text, subject = clean_message(raw.text, raw.kind), clean_name(raw.subject)
    if not text and not (raw.kind is Kind.ERROR and subject):
        return None
    return replace(
        event,
        id=_written_id(event, raw, text),
        title=subject if raw.kind is Kind.ERROR else "",
        text=text,
        outcome=raw.outcome,
        commit=subject if raw.kind is Kind.COMMIT else "",
    )


def _written_id(event: Event, raw: RawEvent, text: str) -> str:
    """Return an id that differs from those of the same record's other events."""
    if raw.kind is Kind.SUMMARY:  # Hooks give it no key, and may space it differently.
        return digest(event.agent, event.session, raw.kind, *raw.text.split())
    return event.id if raw.key else digest(event.id, raw.kind, text)


def _prompt_event(event: Event, raw: RawEvent) -> Event | None:
    """Return `event` with a prompt's text and author, or None if it asks for no work."""
    prompt = read_prompt(raw.text, is_typed=raw.by_user)
    text = clean_message(prompt.text)
    # From a transcript, it keeps the text until `with_amendments` has found the stored prompt by it.
    if raw.is_taken_back and (text or raw.key):
        return replace(amendment(event), text=text)
    if not text:
        return None
    if raw.is_waiting:
        return None if prompt.by_machine else replace(event, kind=Kind.QUEUED, text=text)
    return replace(event, text=text, by_machine=raw.by_machine or prompt.by_machine)


def _tool_event(event: Event, raw: RawEvent, checkout: Checkout, rules: CaptureRules, max_output_chars: int) -> Event:
    """Return `event` with a tool call's title, files, outcome and shortened output."""

    def without_root(text: str) -> str:
        return text.replace(f"{checkout.root}/", "") if len(checkout.root) > 1 else text

    paths = raw.files
    outcome = raw.outcome
    command = folder = ""
    # The file itself is the better record of what was read.
    is_output_kept = outcome is not Outcome.OK or raw.action not in (Action.READ, Action.PLAN, Action.PLAN_STEP)
    cleaned = clean_event(raw if is_output_kept else replace(raw, text=""))
    subject = without_root(cleaned.subject).strip().replace(f"cd {checkout.root} ", "cd . ")
    output = permitted_output(raw, without_root(cleaned.text), rules)
    if raw.action is Action.COMMAND:
        folder = relative_path(raw.workdir, raw.folder, checkout)
        folder = "" if folder == "." else _clean_path(folder)
        command = keep_ends(subject, MAX_COMMAND)
        calls = shell.calls(subject, folder)
        written = (path for call in calls for path in call.written_files if _is_plain_path(path))
        paths = tuple(os.path.join(checkout.root, path) for path in written)
        outcome = command_outcome(raw)
    relative_paths = (relative_path(path[:1000], raw.folder, checkout) for path in paths[:MAX_FILES])
    files = tuple(dict.fromkeys(map(_clean_path, relative_paths)))
    title = f"$ {subject}" if command else f"{clean_name(raw.tool)} {subject or ', '.join(files)}"
    return replace(
        event,
        title=keep_ends(subject, MAX_QUESTIONS) if raw.action is Action.QUESTION else clip(title, 160),
        text=_kept_output(output, raw.action, outcome, max_output_chars),
        action=raw.action,
        command=command,
        folder=folder,
        files=files,
        outcome=outcome,
        exit_code=raw.exit_code,
        by_user=raw.by_user,
        is_completion=raw.is_completion,
        is_in_script=raw.is_in_script,
        plan=tuple(replace(s, text=clip(clean(s.text), 200), key=clean_name(s.key)) for s in cleaned.plan[:MAX_STEPS]),
    )


def _kept_output(output: str, action: Action, outcome: Outcome, max_output_chars: int) -> str:
    """Return what is stored of a call's output. An answer, or a reason for declining, is kept like a prompt."""
    if outcome is Outcome.DECLINED or (action is Action.QUESTION and outcome is Outcome.OK):
        return keep_ends(output.strip(), MAX_MESSAGE)
    if max_output_chars:
        return keep_ends(output, max_output_chars)
    if action is Action.EDIT and outcome is Outcome.OK:
        return "\n".join(clip(line, 160) for line in output.split("\n", 20)[:20] if line.strip())[: MAX_OUTPUT // 2]
    failed = outcome is not Outcome.OK
    return informative_lines(output, MAX_FAILURE_OUTPUT if failed else MAX_OUTPUT, failed=failed)


def _is_plain_path(path: str) -> bool:
    """Return whether a path that a command writes to is literal, and no device or temporary file."""
    return bool(path) and not path.startswith(("/dev/", "/tmp/")) and not any(sign in path for sign in "$*`{\n")
