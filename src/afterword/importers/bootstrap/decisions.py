"""Drafts memories from the architecture decision records that are in force, in the shapes of adr-tools and MADR."""

import os
import re
from collections.abc import Iterator

from afterword.importers.bootstrap.repository import Repository, opening_sentences, plain_text
from afterword.importers.documents import parse_document, sections
from afterword.importers.note_status import status_of_note
from afterword.importers.upsert import Draft
from afterword.model.memory import MemoryType

MAX_RECORDS = 30
_FOLDERS = ("[Aa][Dd][Rr]", "[Aa][Dd][Rr]s", "decisions", "architecture-decisions", "decision-records")
_PATTERNS = [f"{above}{folder}/*" for above in ("", "*/", "doc*/*/") for folder in _FOLDERS]
_RECORD = re.compile(r"(?i)(?!readme|index|.*template).*\.(?:md|rst|adoc)")
_DECISION = re.compile(r"(?i)[\d. ]*(?:the )?(?:decision|outcome|resolution)s?(?: outcome)?:?")
_DATE = re.compile(r"(?im)^[-* \t]*(?:date|status|deciders|authors?)\b[* ]*:.*")


def drafts(repository: Repository) -> Iterator[Draft]:
    """Yield a draft for each of the latest decision records that are in force."""
    files = [file for file in repository.find(*_PATTERNS) if _RECORD.fullmatch(os.path.basename(file))]
    files.sort(key=lambda file: [int(number) for number in re.findall(r"\d+", os.path.basename(file))])
    found = [draft for file in files if (draft := _draft(repository, file))]
    if len(found) > MAX_RECORDS:
        repository.skip(f"{len(found) - MAX_RECORDS} older decision records", f"Only the last {MAX_RECORDS} are taken.")
    yield from found[-MAX_RECORDS:]


def _draft(repository: Repository, file: str) -> Draft | None:
    """Return the draft of one record, or None if it has no title, is not in force or is boilerplate."""
    page = parse_document(repository.prose(file))
    fields, body = page
    parts = list(sections(body))
    title = plain_text(page.text("title") or next((heading for heading, _ in parts if heading), ""))
    # Every log that adr-tools starts begins with that one.
    if not title or status_of_note(fields, title, body) or "record architecture decisions" in title.lower():
        return None
    at = next((at for at, (heading, _) in enumerate(parts) if _DECISION.fullmatch(heading)), 0)
    # A heading may be followed at once by one of its parts.
    texts = (_DATE.sub("", text).strip() for heading, text in parts[at:] if heading.lower() != "status")
    decision = plain_text(re.sub(r"(?s)(```|~~~).*?(?:\1|\Z)", "", next(filter(None, texts), "")))
    text = f"{title.rstrip('.')} ({file}): {opening_sentences(decision, 320)}".removesuffix(": ")
    return Draft(
        id=file, title=title.rstrip("."), text=text, type=MemoryType.DECISION, anchors=repository.anchors(file)
    )
