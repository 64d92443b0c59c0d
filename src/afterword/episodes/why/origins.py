"""What `why` answers for code, and its text."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from afterword.agents import agent_label
from afterword.text.strings import counted


class Evidence(StrEnum):
    """One thing that ties code to an episode."""

    HASH = "hash"
    REBASED = "rebased"
    SUBJECT = "subject"
    SQUASHED = "squashed"
    TEXT = "text"
    OLDER_TEXT = "older-text"
    NEARBY_TEXT = "nearby-text"
    FILE = "file"
    TIME = "time"
    OTHER_TEXT = "other-text"
    NO_EDIT = "no-edit"
    RIVALS = "rivals"


_SENTENCES = {
    Evidence.HASH: "It was seen to make this commit.",
    Evidence.REBASED: "It made a commit with this subject at this commit's time, which has since got a new hash.",
    Evidence.SUBJECT: "It made a commit with this subject, though at another time.",
    Evidence.SQUASHED: "This commit's message lists the subject of a commit that it made, as a squash does.",
    Evidence.TEXT: "One of its edits has this text.",
    Evidence.OLDER_TEXT: "One of its edits has this text, but the file was committed in between.",
    Evidence.NEARBY_TEXT: "One of its edits has nearby lines of the same change.",
    Evidence.FILE: "It edited the file before that.",
    Evidence.TIME: "It edited the file after the file's previous commit, and a person may have too.",
    Evidence.OTHER_TEXT: "Its recorded edits of the file lack this text: a command or a person may have written it.",
    Evidence.NO_EDIT: "No edit of the file is recorded: a command or a person may have written it.",
    Evidence.RIVALS: "Another session or episode edited the file in that time too.",
}


class Quotation(Struct, frozen=True):
    kind: Annotated[str, Meta(description="What it is, such as request, finding, plan or commit message.")]
    text: str
    time: datetime
    id: Annotated[str, Meta(description="The event that has all of it.")]


class OriginCommit(Struct, frozen=True):
    hash: str
    time: datetime
    author: str
    subject: str
    body: str
    hides_history: Annotated[bool, Meta(description="Whether it is the oldest commit of a shallow clone.")]


class OriginEpisode(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    session: str
    agent: str
    time: Annotated[datetime, Meta(description="Of its edit, or else of its commit.")]
    event: Annotated[str, Meta(description="That edit's id, or else its turn's.")]
    evidence: list[Evidence]
    is_guess: bool
    quotations: list[Quotation]


class CodeOrigin(Struct, frozen=True, kw_only=True):
    lines: Annotated[list[int], Meta(description="The numbers of those that it is about.")] = []
    former_path: Annotated[str, Meta(description="Where they were written, if in another file.")] = ""
    commit: Annotated[OriginCommit | None, Meta(description="Null for lines that are not committed.")]
    episodes: Annotated[list[OriginEpisode], Meta(description="Empty if nothing ties it to one.")]


def render_lines(path: str, origins: list[CodeOrigin], left_out: int = 0) -> str:
    """Return the text on where some lines of a file come from. `left_out` counts those that were not traced."""
    parts = []
    for origin in origins:
        moved = f", written in {origin.former_path}" if origin.former_path else ""
        state = "" if origin.commit else " (not committed)"
        parts.append(f"{path}:{_spans(origin.lines)}{moved}{state}\n{render_origin(origin)}")
    if left_out:
        parts.append(f"Other commits wrote {counted(left_out, 'more line')}. Ask about fewer at a time.")
    return "\n\n".join(parts)


def render_origin(origin: CodeOrigin) -> str:
    """Return the text on a commit, and on the episodes behind it."""
    lines = []
    if commit := origin.commit:
        lines.append(f"Commit {commit.hash[:12]}, {_day(commit.time)}, by {commit.author}: {commit.subject}")
        lines += [f"  {commit.body}"] if commit.body else []
    if commit and commit.hides_history:
        lines.append("This clone is shallow and begins there, so the code may be older. Run `git fetch --unshallow`.")
    if not origin.episodes:
        lines.append("None of your recorded sessions is known to have written it.")
    for episode in origin.episodes:
        lines += _episode_lines(episode)
    return "\n".join(lines)


def _episode_lines(episode: OriginEpisode) -> Iterator[str]:
    yield f"{'A guess: episode' if episode.is_guess else 'Episode'} {episode.id}: {episode.title}"
    yield f"  {agent_label(episode.agent)}, {_day(episode.time)}, session {episode.session}, event {episode.event}"
    yield f"  How this is known: {' '.join(_SENTENCES[each] for each in episode.evidence)}"
    for each in episode.quotations:
        yield f"  - {each.kind.capitalize()}: {each.text} ({_day(each.time)}, id {each.id})"


def _spans(numbers: list[int]) -> str:
    """Return ascending numbers as in "3-5,9"."""
    firsts = [number for number in numbers if number - 1 not in numbers]
    lasts = [number for number in numbers if number + 1 not in numbers]
    return ",".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))


def _day(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d}"
