"""The MCP tools that say where code or a memory came from."""

from afterword.api.tool import CURATION, PROJECT_HELP, Tool
from afterword.episodes.ops import files, why
from afterword.episodes.why.origins import render_lines
from afterword.memories.ops import history
from afterword.memories.render import (
    event_list_item,
    memory_line,
    short_memory_line,
)
from afterword.text.fence import fenced
from afterword.text.strings import counted


def _render_file_history(file: files.FileHistory) -> str:
    sections = {
        "Learned": [memory_line(memory, warnings=file.warnings[memory.id]) for memory in file.memories],
        "Changed": [
            f"- {each.time:%Y-%m-%d} {each.agent}: {each.title} "
            f"({f'commit {each.commit}, ' if each.commit else ''}session {each.session})"
            for each in file.changes[:5]
        ],
        "Events": [event_list_item(event) for event in file.events],
    }
    if file.origins:
        traced = render_lines(file.path, file.origins, file.untraced_lines)
        sections = {"Written": [traced], "Learned": sections["Learned"], "Changed": sections["Changed"]}
    text = "\n\n".join("\n".join([f"## {heading}", *lines]) for heading, lines in sections.items() if lines)
    return fenced(text) if text else "Nothing is recorded."


def _render_reasons(reasons: history.Reasons | why.LineReasons) -> str:
    if isinstance(reasons, why.LineReasons | why.CommitReasons):
        return fenced(reasons.text)
    counts = (
        f"Strength {reasons.strength:.2f}, confidence {reasons.confidence:.2f}, {counted(reasons.repeats, 'repeat')}."
    )
    sources = [*map(event_list_item, reasons.events), *map(short_memory_line, reasons.memories)]
    lines = [
        " ".join([short_memory_line(reasons.memory), *reasons.warnings]),
        counts,
        *(["From:", *sources] if sources else []),
    ]
    return fenced("\n".join(lines))


WHY_TOOLS = (
    Tool(
        "file_history",
        "What is known about a file, and what earlier sessions did to it. With a line: which work wrote it, and why.",
        files.file_history,
        {
            "path": "Absolute, or from the repository's root.",
            "line": "",
            "limit": "Default 20.",
            "project": PROJECT_HELP,
        },
        _render_file_history,
    ),
    Tool(
        "why",
        "The events that a memory came from, or the episode and the reasons behind a git commit or a line.",
        why.why_anything,
        {"id": "A memory's id, a commit's hash, or PATH:LINE."},
        _render_reasons,
        toolset=CURATION,
    ),
)
