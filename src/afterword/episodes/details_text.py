"""Formats what `episodes show` prints below an episode's title."""

import re
from collections.abc import Iterator
from typing import TypedDict

from afterword.cli.output import local_time
from afterword.cli.terminal import bold, cyan, dim
from afterword.episodes.finding_cli import Finding
from afterword.text.quoting import excerpt
from afterword.text.strings import clip, code, counted

_MAX_GOAL_CHARS, _MAX_MESSAGE_CHARS, _MAX_REPLY_CHARS, _LAST_MESSAGES = 600, 300, 500, 4
# Some agents store a pasted address as a link to itself, which would print it twice.
_WEB_LINK = re.compile(r"\[(https?://[^\]\s]+)\]\(\1\)")


class Message(TypedDict):
    text: str
    is_correction: bool


class Text(TypedDict):
    text: str


class FailingCommand(TypedDict):
    command: str


class Progress(TypedDict):
    goal: Message | None
    messages: list[Message]
    corrections: list[Text]
    stop: str
    failing: list[FailingCommand]
    to_do: list[str]
    questions: list[str]
    next_step: str
    dead_ends: list[str]
    last_reply: str


class Source(TypedDict):
    agent_label: str
    kind: str
    time: str
    dismissed: str | None
    findings: list[Finding]


class Commit(TypedDict):
    hash: str
    subject: str


class SessionPart(TypedDict):
    id: str
    agent_label: str
    started: str
    turns: int


class Details(TypedDict):
    progress: Progress
    sources: list[Source]
    findings: int
    files: list[str]
    commits: list[Commit]
    sessions: list[SessionPart]


def format_details(details: Details, *, is_open: bool) -> str:
    """Return the sections that have anything to say."""
    progress = details["progress"]
    goal = progress["goal"]
    sections = {
        "Corrected": [line for each in progress["corrections"] for line in each["text"].splitlines()],
        "Goal": [clip(_WEB_LINK.sub(r"\1", goal["text"]), _MAX_GOAL_CHARS)] if goal else [],
        "You then said": _messages(progress["messages"]),
        "What is left": _work_left(progress) if is_open else [],
        "Its last reply": excerpt(progress["last_reply"], _MAX_REPLY_CHARS).splitlines(),
        "Findings, the last word first": list(_findings(details)),
        "What did not work": [f"- {text}" for text in progress["dead_ends"]],
        "Commits": [f"{each['hash']} {each['subject']}".strip() for each in details["commits"]],
        "Files changed": details["files"],
        "Sessions": [
            f"{each['id']}  {each['agent_label']}, {local_time(each['started'])}, {counted(each['turns'], 'turn')}"
            for each in details["sessions"]
        ],
    }
    return "\n\n".join("\n  ".join([bold(heading), *lines]) for heading, lines in sections.items() if lines)


def _messages(messages: list[Message]) -> list[str]:
    """Return the latest messages, and every correction."""
    return [
        f"- {'Correction: ' if each['is_correction'] else ''}{clip(each['text'], _MAX_MESSAGE_CHARS)}"
        for position, each in enumerate(messages)
        if each["is_correction"] or position >= len(messages) - _LAST_MESSAGES
    ]


def _work_left(progress: Progress) -> list[str]:
    texts = [
        progress["stop"],
        *(f"Still failing: {code(each['command'])}" for each in progress["failing"]),
        *(f"To do: {step}" for step in progress["to_do"]),
        progress["next_step"],
        *(f"It asked: {question}" for question in progress["questions"]),
    ]
    return [f"- {text}" for text in texts if text]


def _findings(details: Details) -> Iterator[str]:
    shown = 0
    for source in details["sources"]:
        mark = f", marked as {source['dismissed']}" if source["dismissed"] else ""
        yield dim(f"{source['agent_label']}, {source['kind']}, {local_time(source['time'])}{mark}")
        for finding in source["findings"]:
            states = ["pinned" if finding["pinned"] else "", "shared" if finding["shared"] else ""]
            yield f"- {finding['text'].removeprefix('- ')} ({', '.join(filter(None, [cyan(finding['id']), *states]))})"
            shown += 1
    if shown < details["findings"]:
        yield f"There are {details['findings'] - shown:,} more. --findings N shows that many."
