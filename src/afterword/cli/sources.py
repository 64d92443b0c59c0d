"""What `import` can take from, and where each kind's files are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from afterword.agents import AGENTS


@dataclass(frozen=True)
class Source:
    # What --from may say.
    names: Sequence[str]
    # The files to try, given a file or a folder (None for the usual places) and a name (empty for any).
    find: Callable[[Path | None, str], list[Path]]
    # It takes an ImportRequest and gives an Imported. If it answers Invalid, the next source has a try.
    route: str


def _transcripts(place: Path | None, name: str) -> list[Path]:
    if place and place.is_file():
        return [place]
    searches = [(place, pattern) for pattern in ("**/*.jsonl", "**/*.json", "**/opencode*.db") if place] or [
        (agent.importable.place(agent.config_folder()), pattern)
        for agent in AGENTS.values()
        if agent.importable and name in ("", agent.name)
        for pattern in agent.importable.patterns
    ]
    found = {path for folder, pattern in searches for path in folder.glob(pattern) if path.is_file()}
    found -= {path for path in found if path.name.endswith(".meta.json")}  # Claude Code's note on a subagent.
    # A session's own file comes before its subagents', so that it decides the session's project.
    return sorted(found, key=lambda path: (path.name.startswith("agent-"), len(path.parts), path))


SOURCES = [Source([name for name, agent in AGENTS.items() if agent.importable], _transcripts, "/local/import")]
