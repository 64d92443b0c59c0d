"""Finds what recurs across a project's sessions: its workflows, and its profile."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from afterword.learning.commands import OUTPUT_FLAG, calls_of, has_worked, is_outside_repository
from afterword.learning.purposes import is_reusable, is_task, purpose
from afterword.learning.retries import are_related
from afterword.model.event import Action, Event, Kind, Outcome
from afterword.model.speaker import apply_amendments, is_typed_prompt
from afterword.text import shell
from afterword.text.dangerous_commands import is_dangerous
from afterword.text.prose import searchable_text
from afterword.text.strings import code

MIN_WORKFLOW_SESSIONS = 3
MIN_PROFILE_SESSIONS = 2
WORKFLOW_OPENING = "Usually run in this order:"
_MAX_WORKFLOW_STEPS = 6
_MAX_WORKFLOWS = 5
_MAX_FILES = _MAX_CONCEPTS = 8
_WORD = re.compile(r"[A-Z]?[a-z]{4,}")
_COMMONPLACE = frozenset(
    """test tests spec main index util utils common core file files code data docs readme config type types model models
    init script scripts package source component components helper helpers internal json yaml toml lock html with from
    work project changelog example examples claude agents change name value list text user check create update
    commit review error output input context content github https skill plan task build verify implementation
    repository result state start default local server client""".split()  # noqa: SIM905
)
_SELECTING_FLAGS = ("-k", "-m", "-t", "-run", "--grep", "--test-name-pattern")
_CHECKS = ("Test", "Lint", "Check types")
_TARGET = re.compile(r"::|\w\.[a-z]{1,4}$")
_SUBFOLDER = re.compile(r"\w/\w")
# A check's own settings, or the script that is the check.
_SETTINGS_FILE = re.compile(r"config|\.(?:json|ya?ml|toml|ini|cfg|sln|xml|sh)$|^manage\.py$")
_PROSE = (".md", ".mdx", ".txt", ".rst")
# Every project has these, or they are an agent's own notes.
_NO_KEY_FILE = re.compile(
    r"(?:^|/)(?:README|CHANGELOG|CLAUDE|AGENTS|GEMINI)\.md$|[.-]lock(?:\.\w+|b)?$|(?:^|/)(?:plans|tmp|node_modules)/"
    r"|^\.(?!github/)[^/]+/"
)
Steps = tuple[str, ...]


@dataclass
class Traits:
    """The commands, files and words of one session."""

    # Each run of commands that worked, with no edit or prompt between, and the event that ended it.
    runs: dict[Steps, Event] = field(default_factory=dict)
    # The lines of the calls that worked, and of those in commands that failed.
    worked: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    # Each call that worked as its purpose and its line, without the files that it was run for.
    commands: set[tuple[str, str]] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    edited: set[str] = field(default_factory=set)
    removed: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)


def session_traits(events: Iterable[Event]) -> Traits:
    """Return the words, files, commands and runs of commands in one session's events."""
    found = Traits()
    run: list[str] = []
    for event in apply_amendments(events):
        if is_typed_prompt(event):
            typed = re.sub(r"\S*/\S*", "", searchable_text(event.text)[:2000])
            found.words.update(word.lower() for word in _WORD.findall(typed))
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
        if event.action is Action.COMMAND and any(call.removes_files for call in calls_of(event)):
            found.removed |= own
            return
        found.removed -= own
        found.files |= own
        if event.action is not Action.READ:
            found.edited |= own


def _add_command(found: Traits, event: Event, run: list[str]) -> list[str]:
    """Add a command and the runs that it ends. Return the current run, which a failed or one-off command empties."""
    tasks = [call for call in calls_of(event) if is_task(call) and not is_outside_repository(call)]
    if event.outcome is Outcome.FAILED:
        found.failed.update(map(_command_line, tasks))
    if is_dangerous(event.command) or (tasks and not (has_worked(event) and is_reusable(event.command, tasks))):
        return []
    for call in tasks:
        found.worked.add(_command_line(call))
        general = _without_targets(call)
        if not _is_for_one_part(general):
            found.commands.add((purpose(call), _command_line(general)))
        run = [] if _is_for_one_part(call) else _run_with(run, _command_line(call))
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


def workflows(
    sessions: Sequence[Traits], failing: Collection[str] = (), known: Collection[str] = ()
) -> dict[Steps, list[Event]]:
    """Return the usual sequences of commands, each with an event from every session that ran it.

    No two share a command, and none has one of `failing`. The longest wins, then one whose text is `known`.
    """
    seen: dict[Steps, list[Event]] = {}
    for session in sessions:
        for steps, event in session.runs.items():
            seen.setdefault(steps, []).append(event)
    recurring = [steps for steps, events in seen.items() if len(events) >= MIN_WORKFLOW_SESSIONS]
    usual = [steps for steps in recurring if _is_usual(steps, sessions, known)]
    chosen: list[Steps] = []
    for steps in sorted(usual, key=lambda each: (-len(each), workflow_text(each) not in known, -len(seen[each]), each)):
        if all(set(steps).isdisjoint(other) for other in (failing, *chosen)):
            chosen.append(steps)
    return {steps: seen[steps] for steps in chosen[:_MAX_WORKFLOWS]}


def _is_usual(steps: Steps, sessions: Sequence[Traits], known: Collection[str]) -> bool:
    """Return whether most of the sessions that ran these steps ran them in this order, and in no other.

    A new workflow needs two in three, so that one near the line does not come and go.
    """
    ran = [each for each in sessions if each.worked.issuperset(steps)]
    in_order = sum([run for run in each.runs if set(run) == set(steps)] == [steps] for each in ran)
    return 2 * in_order > len(ran) if workflow_text(steps) in known else 3 * in_order >= 2 * len(ran)


def command_lines(command: str) -> set[str]:
    """Return the lines by which a workflow or a profile could name the calls of a command."""
    return {
        _command_line(each) for call in shell.calls(command) if is_task(call) for each in (call, _without_targets(call))
    }


def workflow_text(steps: Steps) -> str:
    return f"{WORKFLOW_OPENING} {', then '.join(code(step, 200) for step in steps)}."


def profile_text(sessions: Sequence[Traits], failing: Collection[str] = ()) -> str:
    """Return the text of a project's profile from its sessions, newest first. It names no command of `failing`.

    It has no counts, and a fixed order, so that it changes only when the project does.
    """
    lines = [f"- {label}: {code(line, 120)}" for label, line in sorted(_usual_commands(sessions, failing).items())]
    if files := _key_files(sessions):
        lines.append(f"- Key files: {', '.join(code(path, 120) for path in files)}")
    if concepts := _concepts(sessions):
        lines.append(f"- Concepts: {', '.join(concepts)}")
    return "\n".join(lines)


def _usual_commands(sessions: Sequence[Traits], failing: Collection[str]) -> dict[str, str]:
    """Return for each purpose the line that most sessions ran, and of equals the shortest.

    A line that worked as it stands comes before one that worked for single files, and the root before a folder.
    """
    uses = Counter((label, line) for session in sessions for label, line in session.commands if label)
    worked = {line for session in sessions for line in session.worked}
    excluded = {line for session in sessions for line in session.failed - worked}.union(failing)
    ranked = sorted(
        (line not in worked, line.startswith("cd "), -count, len(line), line, label)
        for (label, line), count in uses.items()
        if count >= MIN_PROFILE_SESSIONS and line not in excluded and not _is_for_one_package(line, worked)
    )
    best: dict[str, str] = {}
    for *_, line, label in ranked:
        best.setdefault(label, line)
    return best


def _is_for_one_package(line: str, worked: set[str]) -> bool:
    """Return whether a command ran in a folder, though the same kind of program runs tasks in the root."""
    call = shell.calls(line)[-1]
    in_root = (shell.calls(other)[-1] for other in worked if not other.startswith("cd "))
    return bool(call.folder) and any(are_related(call, other) for other in in_root)


def _key_files(sessions: Sequence[Traits]) -> list[str]:
    """Return the files that sessions touch most. An edit counts double."""
    touched = Counter(path for session in sessions for path in session.files)
    weights = Counter(path for session in sessions for path in session.edited) + touched
    recurring = (path for path in touched if touched[path] >= MIN_PROFILE_SESSIONS and not _NO_KEY_FILE.search(path))
    return _top({path: weights[path] for path in recurring if not _was_removed(path, sessions)}, _MAX_FILES)


def _was_removed(path: str, sessions: Sequence[Traits]) -> bool:
    """Return whether the last session to touch a file removed it."""
    return next(path in each.removed for each in sessions if path in each.files or path in each.removed)


def _concepts(sessions: Sequence[Traits]) -> list[str]:
    """Return the words that the user says, and that the code is named after. A plural counts with its singular."""
    paths = {path for session in sessions for path in session.files if not path.endswith(_PROSE)}
    named = {word.lower().removesuffix("s") for path in paths for word in _WORD.findall(path)}
    said = ({word.removesuffix("s") for word in session.words - _COMMONPLACE} for session in sessions)
    mentions = Counter(word for words in said for word in words - _COMMONPLACE)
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


def _is_for_one_part(call: shell.Call) -> bool:
    """Return whether a check was run for one package, file or test, and not for the project."""
    is_selecting = any(word in _SELECTING_FLAGS for word in call.words)
    targets = (word for word in call.operands if not _SETTINGS_FILE.search(word))
    return purpose(call) in _CHECKS and (
        is_selecting or any(_TARGET.search(word) or _SUBFOLDER.search(word) for word in targets)
    )


def _without_targets(call: shell.Call) -> shell.Call:
    """Return a check without the files and tests that it was run for this time."""
    if call.program in ("bash", "sh", "node") or call.program.startswith("python"):
        return call
    own = list(takewhile(lambda word: word != "--", call.words))
    kept = [
        word
        for before, word in pairwise(own)
        if not (word in _SELECTING_FLAGS or before in _SELECTING_FLAGS or OUTPUT_FLAG.fullmatch(word))
        and (not _TARGET.search(word) or _SETTINGS_FILE.search(word))
    ]
    return call._replace(words=(own[0], *kept)) if purpose(call) in _CHECKS else call


def _command_line(call: shell.Call) -> str:
    """Return a call as it would be typed in the repository's root, without a `timeout` wrapper."""
    line = shlex.join([*(() if call.wrappers[:1] == ("timeout",) else call.wrappers), *call.words])
    return f"cd {shlex.quote(call.folder)} && {line}" if call.folder else line


def _command_words(line: str) -> list[str]:
    """Return a command's words other than flags and paths."""
    return [word for word in line.split() if not word.startswith("-") and not re.search(r"/.|\w\.\w", word)] or [line]
