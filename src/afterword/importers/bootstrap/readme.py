"""Drafts memories of what the project is, and of the commands that its documents give to those who work on it."""

import itertools
import re
from collections.abc import Iterator

from afterword.importers.bootstrap.repository import Repository, opening_sentences, plain_text
from afterword.importers.documents import parse_document, sections
from afterword.importers.upsert import Draft
from afterword.model.memory import MemoryType

_READMES = ("[Rr][Ee][Aa][Dd][Mm][Ee]", "[Rr][Ee][Aa][Dd][Mm][Ee].md", "README.rst", "README.adoc", "README.txt")
_GUIDES = ("CONTRIBUTING.*", "DEVELOP*.md", "HACKING*", ".github/CONTRIBUTING.md", "docs/[Cc]ontributing.*")
_NOT_PROSE = re.compile(
    r"\s*(?:```|~~~|[|:]|\.\. |[-*+] |\d+\. |> ?\[!|\[[^\]]*\]:|<(?!p\b|em\b|b\b|strong\b|i\b))|    "
)
_INTRODUCTION = re.compile(r"(?i)about|overview|intro|what|description|summary")
_FOR_DEVELOPERS = re.compile(r"(?i)\b(?:develop|contribut|hacking|test(?:s|ing)?\b|lint|formatting|building\b|build$)")
_CODE = re.compile(r"^[ \t]*```[ \t]*(\w*).*\n((?:.*\n)*?)[ \t]*```|^(?: {2,}|\t)(\S.*)|`([^`\n]+)`", re.MULTILINE)
_COMMAND = re.compile(
    r"(?:[A-Z_]+=\S+ )*(?:(?:pytest|tox|nox|make|just|ctest|rspec|bats)(?: |$)"
    r"|(?:\./|scripts?/|bin/)[\w./-]*(?:test|check|lint|build|gradlew|mvnw)"
    r"|(?:npm|pnpm|yarn|bun|deno|uv|poetry|pdm|hatch|cargo|go|mvn|gradle|dotnet|mix|bundle|composer|cmake|ruff|mypy|black"
    r"|pre-commit|docker compose|python3? -m) \S|pip3? install .*(?:-e|-r|--group) )"
)
# A first paragraph that is shorter says too little by itself.
_MIN_INTRODUCTION_CHARS = 40
_ENGLISH = re.compile(r"(?:make|just|go|mix|bundle) (?:sure|an?|the|it|to|ahead|your?|that|run|be|with)\b(?! *$)")
_MAX_COMMANDS = 6
_MAX_COMMAND_CHARS = 80


def drafts(repository: Repository) -> Iterator[Draft]:
    """Yield a draft of the readme's introduction, and one of the first document that gives commands."""
    readmes = repository.find(*_READMES, ".github/README.md")[:1]
    for file in readmes:
        first, *more = list(itertools.islice(_paragraphs(parse_document(repository.prose(file)).body), 2)) or [""]
        if about := opening_sentences(" ".join([first, *more]) if len(first) < _MIN_INTRODUCTION_CHARS else first, 300):
            text = f"What this project is, from {file}: {about}"
            yield Draft(id="about", text=text, type=MemoryType.FACT, anchors=repository.anchors(file))
    for file in (*repository.find(*_GUIDES), *readmes):
        if commands := list(dict.fromkeys(_commands(repository.prose(file), is_guide=file not in readmes))):
            listed = ", ".join(f"`{command}`" for command in commands[:_MAX_COMMANDS])
            text = f"Commands that {file} gives for development and tests: {listed}."
            yield Draft(id="guide", text=text, type=MemoryType.WORKFLOW, anchors=repository.anchors(file))
            return


def _paragraphs(body: str) -> Iterator[str]:
    """Yield the introduction's paragraphs that are sentences, and no row of badges or links."""
    for position, (heading, text) in enumerate(sections(body)):
        if position >= 2 and not _INTRODUCTION.search(heading):
            continue
        for paragraph in re.split(r"\n\s*\n", text):
            words = plain_text(re.sub(r"(?m)^> ?", "", paragraph))
            unlinked = plain_text(
                re.sub(r"\[[^\[\]]*\][(\[][^()\[\]]*[)\]]|<a\b[^>]*>[^<]*|https?://\S+", "", paragraph)
            )
            if not _NOT_PROSE.match(paragraph) and sum(map(str.isalpha, unlinked)) >= max(20, len(words) // 3):
                # A last sentence that ends in a colon leads into code or a list.
                yield words.rpartition(". ")[0] + "." if words.endswith(":") and ". " in words else words


def _commands(text: str, *, is_guide: bool) -> Iterator[str]:
    """Yield the development commands in a document: anywhere in a guide, or in a readme's parts for developers."""
    for heading, body in sections(text):
        if not (is_guide or _FOR_DEVELOPERS.search(heading)):
            continue
        for language, block, indented, inline in _CODE.findall(body):
            lines = (block if language in ("", "sh", "bash", "shell", "console", "zsh") else "") + indented + inline
            for line in lines.replace("\\\n", " ").splitlines():
                command = " ".join(line.strip().removeprefix("$ ").partition(" #")[0].split())
                is_prose = (indented and command.endswith((".", ",")) and not command.endswith(" .")) or "`" in command
                if (
                    _COMMAND.match(command)
                    and len(command) <= _MAX_COMMAND_CHARS
                    and not (is_prose or _ENGLISH.match(command))
                ):
                    yield command
