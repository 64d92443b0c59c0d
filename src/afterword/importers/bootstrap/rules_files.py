"""Drafts memories from the rules files of agents, such as AGENTS.md.

Each agent reads only its own, so they are kept whole for search, and a brief names a long one.
"""

import os
import re
from collections.abc import Iterator

from afterword.importers.bootstrap.repository import Repository
from afterword.importers.documents import parse_document, sections
from afterword.importers.note_status import status_in_fields
from afterword.importers.upsert import Draft
from afterword.text.strings import clip

_PATTERNS = (
    *("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md", "QWEN.md", "CONVENTIONS.md"),
    *(".cursorrules", ".windsurfrules", ".clinerules", ".goosehints", ".rules", ".github/copilot-instructions.md"),
    *(".cursor/rules/**/*.md*", ".claude/rules/**/*.md", ".github/instructions/**/*.md", ".windsurf/rules/*.md"),
    *(".clinerules/*.md", ".roo/rules/*.md", ".kiro/steering/*.md"),
)
_MAX_IN_A_FOLDER = 50
_SCOPE_KEYS = ("globs", "applyTo", "paths", "fileMatchPattern")
_OTHER_RULES = re.compile(r"\b(?:AGENTS|CLAUDE)\.md\b")
_MAX_POINTER_CHARS = 150


def drafts(repository: Repository) -> Iterator[Draft]:
    """Yield a draft for each rules file or folder of them, without repeated texts."""
    seen: set[str] = set()
    for pattern in _PATTERNS:
        texts: dict[str, str] = {}
        for file in repository.find(pattern)[:_MAX_IN_A_FOLDER]:
            page = parse_document(repository.prose(file))
            fields, body = page
            if (
                body
                and body not in seen
                and not _only_refers_to_other_rules(file, body)
                and not status_in_fields(fields)
            ):
                seen.add(body)
                scope = ", ".join(value for _, value in page.entries(*_SCOPE_KEYS))
                texts[file] = f"For {scope}:\n\n{body}" if scope else body
        if texts:
            place = pattern.partition("*")[0]
            is_folder = "*" in pattern
            if is_folder:
                topics = [os.path.basename(file).partition(".")[0] for file in texts]
            else:
                topics = [heading for heading, _ in sections(texts[place]) if heading and not heading.endswith(".md")]
            whole = "\n\n".join(f"## {file}\n\n{text}" if is_folder else text for file, text in texts.items())
            title = f"Rules for agents in {place}"
            title = clip(f"{title}: {', '.join(topics)}", 160) if len(topics) > 1 else title
            yield Draft(id=place, title=title, text=whole, anchors=repository.anchors(*texts))


def _only_refers_to_other_rules(file: str, body: str) -> bool:
    """Return whether the file only points to another rules file, as `@AGENTS.md` does."""
    lines = [line for line in body.splitlines() if line.strip() and not line.startswith("#")]
    return len("".join(lines)) < _MAX_POINTER_CHARS and file != "AGENTS.md" and all(map(_OTHER_RULES.search, lines))
