"""Finds what recurs across a project's sessions: its workflows, and its profile."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from afterword.learning.purposes import is_reusable, purpose
from afterword.model.event import Action, Event, Kind, Outcome
from afterword.model.speaker import apply_amendments, is_typed_prompt
from afterword.text import shell
from afterword.text.dangerous_commands import is_dangerous
from afterword.text.prose import searchable_text
from afterword.text.strings import code

MIN_WORKFLOW_SESSIONS = 3
MIN_PROFILE_SESSIONS = 2
_MAX_WORKFLOW_STEPS = 6
_MAX_WORKFLOWS = 5
_MAX_FILES = _MAX_CONCEPTS = 8
_HOUSEKEEPING = frozenset(("git", "mkdir", "cp", "mv", "touch", "chmod", "curl", "open"))
_WORD = re.compile(r"[A-Z]?[a-z]{4,}")
_COMMONPLACE = frozenset(
    """test tests spec main index util utils common core file files code data docs readme config type types model models
    init script scripts package source component components helper helpers internal json yaml toml lock html with from
    work project changelog example examples claude agents change name value list text user""".split()  # noqa: SIM905
)
_SELECTS_TARGETS = re.compile(r"^(?:-[kmtv]|-run|--)$|::|\w\.[a-z]{1,4}$")
Steps = tuple[str, ...]


@dataclass
class Traits:
    """The commands, files and words of one session."""

    # Each run of commands that worked, with no edit or prompt between, and the event that ended it.
    runs: dict[Steps, Event] = field(default_factory=dict)
    # Each as its purpose and its line.
    commands: set[tuple[str, str]] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    edited: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)


def session_traits(events: Iterable[Event]) -> Traits:
    """Return the words, files, commands and runs of commands in one session's events."""
    found = Traits()
    run: list[str] = []
    for event in apply_amendments(events):
        if is_typed_prompt(event):
            found.words.update(word.lower() for word in _WORD.findall(searchable_text(event.text)[:2000]))
        elif event.kind is not Kind.TOOL and not event.by_machine:
            continue
        _add_files(found, event)
        if event.kind is Kind.PROMPT or event.action is Action.EDIT or (event.action is Action.COMMAND and event.files):
            run = []
        if event.action is Action.COMMAND and not event.files:
            run = _add_command(found, event, run)
    return found


def _add_files(found: Traits, event: Event) -> None:
    """Add the repository's files that a successful tool call read or changed."""
    if event.outcome is Outcome.OK and event.action in (Action.READ, Action.EDIT, Action.COMMAND):
        own = {path for path in event.files if not path.startswith("/") and path != "."}
        found.files |= own
        if event.action is not Action.READ:
            found.edited |= own


def _add_command(found: Traits, event: Event, run: list[str]) -> list[str]:
    """Add a command and the runs that it ends. Return the current run, which a failed or one-off command empties."""
    acting = [call for call in shell.calls(event.command, event.folder) if not call.only_inspects]
    if not acting:
        return run
    if event.outcome is not Outcome.OK or is_dangerous(event.command) or not is_reusable(event.command, acting):
        return []
    for call in acting:
        if call.program not in _HOUSEKEEPING:
            found.commands.add((purpose(call), _command_line(_without_targets(call))))
            run = _run_with(run, _command_line(call))
            for start in range(max(0, len(run) - _MAX_WORKFLOW_STEPS), len(run) - 1):
                found.runs.setdefault(tuple(run[start:]), event)
    return run


def _run_with(run: list[str], line: str) -> list[str]:
    """Return the run with a command added.

    If the command is in the run already, perhaps for another file, the run now starts after that.
    """
    for at, earlier in enumerate(run):
        if _command_words(earlier) == _command_words(line):
            return [*run[at + 1 :], line]
    return [*run, line]


def workflows(sessions: Sequence[Traits]) -> dict[Steps, list[Event]]:
    """Return the longest sequences of commands that recur, each with an event from every session that ran it."""
    seen: dict[Steps, list[Event]] = {}
    for session in sessions:
        for steps, event in session.runs.items():
            seen.setdefault(steps, []).append(event)
    recurring = [steps for steps, events in seen.items() if len(events) >= MIN_WORKFLOW_SESSIONS]
    chosen: list[Steps] = []
    for steps in sorted(recurring, key=lambda steps: (-len(steps), -len(seen[steps]), steps)):
        if not any(set(steps) <= set(longer) for longer in chosen):
            chosen.append(steps)
    return {steps: seen[steps] for steps in chosen[:_MAX_WORKFLOWS]}


def workflow_text(steps: Steps) -> str:
    return f"Usually run in this order: {', then '.join(code(step, 200) for step in steps)}."


def profile_text(sessions: Sequence[Traits]) -> str:
    """Return the text of a project's profile.

    It has no counts, and a fixed order, so that it changes only when the project does.
    """
    lines = [f"- {label}: {code(line, 120)}" for label, line in sorted(_usual_commands(sessions).items())]
    if files := _key_files(sessions):
        lines.append(f"- Key files: {', '.join(code(path, 120) for path in files)}")
    if concepts := _concepts(sessions):
        lines.append(f"- Concepts: {', '.join(concepts)}")
    return "\n".join(lines)


def _usual_commands(sessions: Sequence[Traits]) -> dict[str, str]:
    """Return for each purpose the line that most sessions ran, and of equals the shortest."""
    uses = Counter((label, line) for session in sessions for label, line in session.commands if label)
    ranked = sorted(
        (-count, len(line), line, label) for (label, line), count in uses.items() if count >= MIN_PROFILE_SESSIONS
    )
    best: dict[str, str] = {}
    for *_, line, label in ranked:
        best.setdefault(label, line)
    return best


def _key_files(sessions: Sequence[Traits]) -> list[str]:
    """Return the files that sessions touch most. An edit counts double."""
    touched = Counter(path for session in sessions for path in session.files)
    weights = Counter(path for session in sessions for path in session.edited) + touched
    return _top({path: weights[path] for path in touched if touched[path] >= MIN_PROFILE_SESSIONS}, _MAX_FILES)


def _concepts(sessions: Sequence[Traits]) -> list[str]:
    """Return the words that the user says, and that the code is named after. A plural counts with its singular."""
    paths = {path for session in sessions for path in session.files}
    named = {word.lower().removesuffix("s") for path in paths for word in _WORD.findall(path)}
    mentions = Counter(
        word for session in sessions for word in {each.removesuffix("s") for each in session.words - _COMMONPLACE}
    )
    spelling = {
        word.removesuffix("s"): word for word in sorted(set().union(*(each.words for each in sessions)), reverse=True)
    }
    recurring = {
        spelling[word]: count for word, count in mentions.items() if word in named and count >= MIN_PROFILE_SESSIONS
    }
    return _top(recurring, _MAX_CONCEPTS)


def _top(weights: dict[str, int], limit: int) -> list[str]:
    """Return the names with the highest weights, in alphabetical order."""
    return sorted(sorted(weights, key=lambda name: (-weights[name], name))[:limit])


def _without_targets(call: shell.Call) -> shell.Call:
    """Return a check without the files and tests that it was run for this time."""
    if call.program in ("bash", "sh", "node") or call.program.startswith("python"):
        return call
    own = takewhile(lambda word: not _SELECTS_TARGETS.search(word), call.words[1:])
    return call._replace(words=(call.words[0], *own)) if call.is_check else call


def _command_line(call: shell.Call) -> str:
    """Return a call as it would be typed in the repository's root, without a `timeout` wrapper."""
    line = shlex.join([*(() if call.wrappers[:1] == ("timeout",) else call.wrappers), *call.words])
    return f"cd {shlex.quote(call.folder)} && {line}" if call.folder else line


def _command_words(line: str) -> list[str]:
    """Return a command's words other than flags and paths."""
    return [word for word in line.split() if not word.startswith("-") and not re.search(r"/.|\w\.\w", word)] or [line]
