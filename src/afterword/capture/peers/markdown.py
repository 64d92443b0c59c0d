"""Any folder of markdown, one memory a file. The peers that keep pages build on this."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from afterword.agents.payload import Payload
from afterword.capture.documents import Document, document, read_text
from afterword.capture.drafts import Draft
from afterword.capture.peers.peer import Kept, Omitted, Peer, Place, Record, memory_type, moment, paragraphs, strings
from afterword.capture.rules import rules_in
from afterword.model.errors import Invalid

MARKDOWN = "markdown"
_SUFFIXES = (".md", ".markdown")
FOREIGN_FOLDERS = {"node_modules", "site-packages", "vendor", "venv", "__pycache__"}
_TITLE = re.compile(r"# +(.+)")
_LINKED = re.compile(r"(?<=\[\[)([^\[\]|#\n]{1,200})(?=(\]\])|[|#])")
_RETIRED = ("archived", "superseded", "deprecated", "stale")


def is_page(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def page_files(place: Path) -> Iterator[Path]:
    """Without what is hidden or installed. Links are not followed: they may lead anywhere."""
    if place.is_file() and is_page(place):
        yield place
    for folder, below, names in os.walk(place):
        below[:] = sorted(name for name in below if not name.startswith(".") and name not in FOREIGN_FOLDERS)
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(is_page, paths)


def front_matter(path: Path) -> Payload:
    try:
        return document(read_text(path)).fields
    except Invalid:
        return Payload(None)


def page_draft(path: Path, page: Document) -> Draft:
    fields, heading = page.fields, _TITLE.match(page.body)
    summary = fields.text("description", "summary")
    tags = ", ".join(strings(fields["tags"])) or fields.text("tags")
    written = moment(fields["generated"], "at") or moment(fields, "updated", "modified", "date", "created")
    return Draft(
        id=str(path),
        title=fields.text("title") or (heading[1] if heading else fields.text("name") or path.stem),
        text=paragraphs("" if summary in page.body else summary, page.body, tags and f"Tags: {tags}"),
        type=memory_type(fields.text("type") or fields["metadata"].text("type")),
        time=written or datetime.fromtimestamp(max(path.stat().st_mtime, 0), UTC),
        expires=moment(fields, "stale_after"),
        is_derived=fields.text("origin") == "tool",
        is_outdated=fields.text("status").lower() in _RETIRED,
    )


def read_pages(
    paths: Iterable[Path], place: Place, drafted: Callable[[Path, Document], Draft] = page_draft
) -> Iterator[Record]:
    drafts: dict[Path, Draft] = {}
    for path in paths:
        try:
            if path.is_symlink():
                raise Invalid("It is a symbolic link.")
            if rules_in(str(path.parent)).forbids(str(path)):
                raise Invalid("The capture rules keep it out.")
            if not (draft := drafted(path, document(read_text(path)))).text:
                raise Invalid("It is empty.")
            drafts[path] = draft
        except (Invalid, OSError) as error:
            yield Omitted(str(path), str(error))
    titles = {path.stem.lower(): draft.title for path, draft in drafts.items() if not re.search(r"[][|#]", draft.title)}

    def by_title(link: re.Match[str]) -> str:
        """A link names a file, and here the page gets another file name."""
        title = titles.get(link[1].rpartition("/")[2].removesuffix(".md").lower(), link[1])
        return link[1] if title.lower() == link[1].lower() else f"{title}|{link[1]}" if link[2] else title

    yield from (Kept(place, replace(draft, text=_LINKED.sub(by_title, draft.text))) for draft in drafts.values())


PEER = Peer(
    name=MARKDOWN,
    label="markdown",
    recognises=lambda path: path.is_dir() or is_page(path),
    # A folder of notes is often a repository of its own, so where it lies says nothing of its project.
    read=lambda path: read_pages(page_files(path), Place()),
    keeps_pages=True,
)
