"""Tells a person where an episode stands: what was asked for, what they said since, and what is left."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from afterword.episodes.episode import Episode
from afterword.episodes.page_edits import PageEdit, find_page_edits, without_replaced
from afterword.model.session import Session
from afterword.sessions.dismissals import dismissed_findings, without_dismissed
from afterword.sessions.outline import describe_stop
from afterword.sessions.summary import Summary, Work, summarise
from afterword.sessions.turns import PromptKind, UserMessage
from afterword.store.protocol import ScopedStore

MAX_MESSAGES, MAX_ITEMS = 50, 20


class Message(Struct, kw_only=True):
    """A prompt, an answer, or a reason for declining a call."""

    text: str
    event: str
    session: str
    is_correction: bool
    is_typed: Annotated[bool, Meta(description="False if a program wrote it, as with an approved plan.")]
    note: Annotated[str, Meta(description="Such as the question that it answers.")]


class FailingCommand(Struct):
    command: str
    errors: list[str]


class Correction(Struct):
    """What a person changed on a page that tells of the episode."""

    page: str
    text: Annotated[str, Meta(description="The changed sections, in markdown.")]


class EpisodeProgress(Struct, kw_only=True):
    """Where an episode stands. What a correction replaced is left out."""

    goal: Message | None
    messages: Annotated[list[Message], Meta(description=f"The last {MAX_MESSAGES} after the goal, oldest first.")]
    corrections: list[Correction]
    stop: Annotated[str, Meta(description="Why the agent did not end its last turn; or empty.")]
    failing: list[FailingCommand]
    to_do: Annotated[list[str], Meta(description="The open steps of the agent's to-do list.")]
    questions: list[str]
    next_step: str
    dead_ends: list[str]
    last_reply: str


def summarise_episode(
    store: ScopedStore, project: str, episode: Episode, works: Sequence[tuple[Session, Work]]
) -> tuple[Summary, EpisodeProgress]:
    """Return the summary of the episode's turns, and where it stands after what a person corrected or dismissed."""
    dismissed = dismissed_findings(store, project)
    kept = [without_dismissed(store, work, dismissed) for _, work in works]
    whole = summarise(kept, episode.runs.failures_beside(episode.latest))
    whole.failing = [each for each in whole.failing if not episode.runs.have_outdated(each, episode.latest)]
    edits = find_page_edits(store, works)
    summary = without_replaced(whole, edits)
    goal, messages = _messages(summary, works)
    progress = EpisodeProgress(
        goal=goal,
        messages=messages[-MAX_MESSAGES:],
        corrections=[Correction(edit.page.id, text) for edit in edits if (text := _changed_text(edit))],
        stop=describe_stop(summary.stop) if summary.stop else "",
        failing=[FailingCommand(each.command, each.errors) for each in summary.unresolved[-MAX_ITEMS:]],
        to_do=[step.text for step in summary.open_steps],
        questions=summary.questions,
        next_step=summary.next_step,
        dead_ends=summary.dead_ends[-MAX_ITEMS:],
        last_reply=summary.last_reply,
    )
    return whole, progress


def _messages(summary: Summary, works: Sequence[tuple[Session, Work]]) -> tuple[Message | None, list[Message]]:
    """Return the summary's goal, and its other messages in the order in which they came, but for repeats of it."""
    wanted = {each.event for each in (summary.goal, summary.latest_request, *summary.messages) if each}
    turns = sorted((turn for _, work in works for turn in work.turns), key=lambda turn: turn.started)
    messages = {
        each.event: _message(each, turn.session, is_typed=turn.prompt_kind is not PromptKind.MACHINE or at > 0)
        for turn in turns
        for at, each in enumerate([turn.prompt, *turn.remarks, *turn.queued])
        if each.event in wanted
    }
    goal = messages.pop(summary.goal.event, None) if summary.goal else None
    return goal, [each for each in messages.values() if not goal or each.text != goal.text]


def _message(said: UserMessage, session: str, *, is_typed: bool) -> Message:
    return Message(
        text=said.text,
        event=said.event,
        session=session,
        is_correction=said.is_correction,
        is_typed=is_typed,
        note=said.note,
    )


def _changed_text(edit: PageEdit) -> str:
    """Return the sections that the edit changed and did not empty."""
    sections = ((heading, edit.after.get(heading, [])) for heading in edit.changed_headings)
    return "\n\n".join("\n".join([f"## {name}", *blocks] if name else blocks) for name, blocks in sections if blocks)
