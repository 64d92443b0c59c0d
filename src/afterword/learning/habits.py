"""What recurs across a project's sessions: its workflows, and its profile."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from afterword.learning.purposes import is_reusable, purpose
from afterword.model.event import Action, Event, Kind, Outcome
from afterword.text import shell
from afterword.text.dangerous_commands import is_dangerous
from afterword.text.prose import gist
from afterword.text.strings import code

WORKFLOW_SESSIONS = 3
PROFILE_SESSIONS = 2
_LONGEST_WORKFLOW = 6
_MAX_WORKFLOWS = 5
_MAX_FILES = _MAX_CONCEPTS = 8
_HOUSEKEEPING = frozenset(("git", "mkdir", "cp", "mv", "touch", "chmod", "curl", "open"))
_WORD = re.compile(r"[A-Z]?[a-z]{4,}")
_COMMONPLACE = frozenset(
    """test tests spec main index util utils common core file files code data docs readme config type types model models
    init script scripts package source component components helper helpers internal json yaml toml lock html with from
    work project changelog example examples claude agents change name value list text user""".split()  # noqa: SIM905
)
_PARTICULAR = re.compile(r"^(?:-[kmtv]|-run|--)$|::|\w\.[a-z]{1,4}$")
Steps = tuple[str, ...]


@dataclass
class Traits:
    """What one session shows of its project."""

    # Each run of commands that worked, with no edit or prompt between, and the event that ended it.
    runs: dict[Steps, Event] = field(default_factory=dict)
    commands: set[tuple[str, str]] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    edited: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)


def traits(events: Iterable[Event]) -> Traits:
    found = Traits()
    run: list[str] = []
    for event in events:
        if event.kind is Kind.PROMPT and not event.subagent:
            found.words.update(word.lower() for word in _WORD.findall(gist(event.text)[:2000]))
        elif event.kind is not Kind.TOOL:
            continue
        if event.outcome is Outcome.OK and event.action in (Action.READ, Action.EDIT, Action.COMMAND):
            own = {path for path in event.files if not path.startswith("/") and path != "."}
            found.files |= own
            if event.action is not Action.READ:
                found.edited |= own
        is_command = event.action is Action.COMMAND and not event.files
        if event.kind is Kind.PROMPT or event.action is Action.EDIT or (event.action is Action.COMMAND and event.files):
            run = []
        if not is_command or not (doing := [c for c in shell.calls(event.command, event.folder) if not c.only_looks]):
            continue
        if event.outcome is not Outcome.OK or is_dangerous(event.command) or not is_reusable(event.command, doing):
            run = []
            continue
        for call in doing:
            if call.program not in _HOUSEKEEPING:
                line = _line(call)
                found.commands.add((purpose(call), _line(_for_everything(call))))
                run = _extended(run, line)
                for start in range(max(0, len(run) - _LONGEST_WORKFLOW), len(run) - 1):
                    found.runs.setdefault(tuple(run[start:]), event)
    return found


def _extended(run: list[str], line: str) -> list[str]:
    """If the command is in the run already, perhaps for another file, the run now starts after that."""
    for at, earlier in enumerate(run):
        if _head(earlier) == _head(line):
            return [*run[at + 1 :], line]
    return [*run, line]


def workflows(sessions: Sequence[Traits]) -> dict[Steps, list[Event]]:
    """The longest sequences that recur, each with an event from every session that ran it."""
    seen: dict[Steps, list[Event]] = {}
    for session in sessions:
        for steps, event in session.runs.items():
            seen.setdefault(steps, []).append(event)
    recurring = [steps for steps, events in seen.items() if len(events) >= WORKFLOW_SESSIONS]
    chosen: list[Steps] = []
    for steps in sorted(recurring, key=lambda steps: (-len(steps), -len(seen[steps]), steps)):
        if not any(set(steps) <= set(longer) for longer in chosen):
            chosen.append(steps)
    return {steps: seen[steps] for steps in chosen[:_MAX_WORKFLOWS]}


def workflow_text(steps: Steps) -> str:
    return f"Usually run in this order: {', then '.join(code(step, 200) for step in steps)}."


def profile(sessions: Sequence[Traits]) -> str:
    """Without counts, and in a fixed order, so that the page changes only when the project does."""
    lines = [f"- {label}: {code(line, 120)}" for label, line in sorted(_usual_commands(sessions).items())]
    if files := _key_files(sessions):
        lines.append(f"- Key files: {', '.join(code(path, 120) for path in files)}")
    if concepts := _concepts(sessions):
        lines.append(f"- Concepts: {', '.join(concepts)}")
    return "\n".join(lines)


def _usual_commands(sessions: Sequence[Traits]) -> dict[str, str]:
    """For each purpose, the line that most sessions ran, and of equals the shortest."""
    uses = Counter((label, line) for session in sessions for label, line in session.commands if label)
    ranked = sorted(
        (-count, len(line), line, label) for (label, line), count in uses.items() if count >= PROFILE_SESSIONS
    )
    best: dict[str, str] = {}
    for *_, line, label in ranked:
        best.setdefault(label, line)
    return best


def _key_files(sessions: Sequence[Traits]) -> list[str]:
    touched = Counter(path for session in sessions for path in session.files)
    weights = Counter(path for session in sessions for path in session.edited) + touched
    return _top({path: weights[path] for path in touched if touched[path] >= PROFILE_SESSIONS}, _MAX_FILES)


def _concepts(sessions: Sequence[Traits]) -> list[str]:
    """The words that the user says, and that the code is named after. A plural counts with its singular."""
    paths = {path for session in sessions for path in session.files}
    named = {word.lower().removesuffix("s") for path in paths for word in _WORD.findall(path)}
    said = Counter(
        word for session in sessions for word in {each.removesuffix("s") for each in session.words - _COMMONPLACE}
    )
    spelling = {
        word.removesuffix("s"): word for word in sorted(set().union(*(each.words for each in sessions)), reverse=True)
    }
    recurring = {spelling[word]: count for word, count in said.items() if word in named and count >= PROFILE_SESSIONS}
    return _top(recurring, _MAX_CONCEPTS)


def _top(weights: dict[str, int], most: int) -> list[str]:
    return sorted(sorted(weights, key=lambda name: (-weights[name], name))[:most])


def _for_everything(call: shell.Call) -> shell.Call:
    """Without the files, and the tests, that it was run for this time."""
    if call.program in ("bash", "sh", "node") or call.program.startswith("python"):
        return call
    own = takewhile(lambda word: not _PARTICULAR.search(word), call.words[1:])
    return call._replace(words=(call.words[0], *own)) if call.is_check else call


def _line(call: shell.Call) -> str:
    line = shlex.join([*(() if call.wrappers[:1] == ("timeout",) else call.wrappers), *call.words])
    return f"cd {shlex.quote(call.folder)} && {line}" if call.folder else line


def _head(line: str) -> list[str]:
    return [word for word in line.split() if not word.startswith("-") and not re.search(r"/.|\w\.\w", word)] or [line]
