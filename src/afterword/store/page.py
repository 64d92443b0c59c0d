"""Renders a memory as a markdown page in the Open Knowledge Format, and parses such a page."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
import yaml
from msgspec.structs import replace

from afterword.model.errors import Invalid
from afterword.model.front_matter_dates import parse_front_matter_date
from afterword.model.memory import (
    SUMMARY_TYPES,
    Anchor,
    EpisodeFacts,
    Link,
    LinkType,
    Memory,
    MemoryType,
    Origin,
    Scope,
    Source,
    Status,
    Trigger,
)
from afterword.store.navigation.generated import text_without_links
from afterword.support.typed_values import BOOLEANS
from afterword.text.conflict_markers import adds_markers
from afterword.text.strings import headline

MAX_FRONT_MATTER = 20_000
MAX_NESTING = 50
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_DOCUMENT_MARK = re.compile("(?:^|[\n\x85\u2028\u2029])(?:---|\\.\\.\\.)|\ufeff")
_SESSION, _EVENT, _MEMORY = "afterword:session", "afterword:event", "afterword:memory"
_IMPORT = "afterword:import"
_LABELS = {"type": MemoryType, "status": Status, "scope": Scope, "origin": Origin, "source": Source}
_OWN_KEY_TYPES: dict[str, Any] = {
    "trigger": Trigger,
    "slot": str,
    "max_length": Annotated[int, msgspec.Meta(ge=1)],
    "episode": EpisodeFacts,
}
_ALWAYS_WRITTEN = ("type", "id", "status", "origin")
_EMPTY: tuple[object, ...] = ("", "null", "~", [], [""])
# Reads every scalar as the text that was typed, so that `id: 0123` or `title: no` stays what it says.
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def render(memory: Memory) -> str:
    """Return a new page for the memory."""
    _check(memory, "")
    return f"---\n{dump(_front_matter(memory))}---\n\n{text_without_links(memory.text)}\n"


def revise(page: str, old: Memory, new: Memory) -> str:
    """Return the page with only the differences between `old` and `new` applied.

    Other keys, comments and layout stay as a person left them.
    """
    _check(new, old.text)
    front, body = split(page)
    before, after = _front_matter(old), _front_matter(new)
    changed = {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}
    root = compose(front)
    if not _has_a_line_for_each_key(front, root):
        front = dump(load(front))
        root = compose(front)
    lines = front.splitlines(keepends=True)
    for key, value in reversed(root.value if root else []):
        if key.value in changed:
            end = value.end_mark
            last = end.line + 1 if end.column > 0 else end.line
            lines[key.start_mark.line : last] = [dump({key.value: changed.pop(key.value)})]
    present = {key.value for key, _ in root.value} if root else set()
    changed = {key: after[key] for key in _ALWAYS_WRITTEN if key not in present} | changed
    text = body if new.text == old.text else f"\n{text_without_links(new.text)}\n"
    return f"---\n{''.join(lines)}{dump(changed)}---\n{text}"


def _check(memory: Memory, before: str) -> None:
    """Raise Invalid if the memory cannot be a page. `before` is its text until now."""
    if memory.type is MemoryType.EPISODE and not memory.episode:
        raise Invalid("The type episode is only for the pages that Afterword makes.", fix="Choose another type.")
    # A session's page quotes whatever was said in it.
    if memory.type not in SUMMARY_TYPES and adds_markers(memory.text, before):
        raise Invalid(
            "The text has conflict markers from a merge.",
            fix="Keep the lines that are right, or put the markers in a code block if they are an example.",
        )


def _has_a_line_for_each_key(front: str, root: yaml.Node | None) -> bool:
    """Return whether each key starts a line of its own, once.

    If not, as when a merge has left a key twice, changing lines could change what the rest means.
    """
    if _DOCUMENT_MARK.search(front):
        return False
    if not isinstance(root, yaml.MappingNode):
        return root is None
    keys_at_line_start = {key.value for key, _ in root.value if not key.start_mark.column}
    return not root.flow_style and len(keys_at_line_start) == len(root.value)


def declared(page: str, key: str) -> str:
    """Return the text under a key in the page's front matter, or an empty string."""
    value = load(split(page)[0]).get(key)
    return value.strip() if isinstance(value, str) else ""


def parse(page: str, blank: Memory) -> Memory:
    """Return the memory that a page describes, taking from `blank` whatever it leaves out."""
    front, body = split(page)
    fields = {key: value for key, value in load(front).items() if value not in _EMPTY}
    text = body.strip("\n").rstrip()
    found: dict[str, Any] = {"text": text, "title": headline(text) or blank.title}
    for key, labels in _LABELS.items():
        # Other tools have types and statuses of their own. Theirs stay in the page, and ours default.
        with suppress(ValueError):
            found[key] = labels(_parse_text(fields.get(key)).strip("[]#").lower())
    for key, (name, read, expected) in _READERS.items():
        if key in fields:
            try:
                found[name] = read(fields[key])
            except (ValueError, TypeError, KeyError, OverflowError) as error:
                raise Invalid(f"`{key}` in its front matter must be {expected}.") from error
            except Invalid as error:
                raise Invalid(f"`{key}` in its front matter must be {expected}. {error}") from error
    with suppress(Invalid, ValueError, TypeError, KeyError, OverflowError):
        found["created"] = _parse_time(fields["generated"]["at"])
    # Other tools may use these keys in ways of their own.
    for key, shape in _OWN_KEY_TYPES.items():
        with suppress(KeyError, msgspec.ValidationError):
            found[key] = msgspec.convert(fields[key], shape, strict=False)
    if found.get("type") is not MemoryType.EPISODE or "episode" not in found:
        found["episode"] = None
        if found.get("type", blank.type) is MemoryType.EPISODE:  # Such as someone's notes on a podcast.
            found["type"] = MemoryType.NOTE
    found["session"] = next(iter(_source_ids(fields, _SESSION)), blank.session)
    found["imported_from"] = next(iter(_source_ids(fields, _IMPORT)), None)
    return replace(blank, **found, events=_source_ids(fields, _EVENT), derived_from=_source_ids(fields, _MEMORY))


def _source_ids(fields: dict[str, Any], resource: str) -> tuple[str, ...]:
    """Return the ids listed under `sources` for one kind of resource."""
    listed = fields["sources"] if isinstance(fields.get("sources"), list) else []
    return tuple(str(s["id"]) for s in listed if isinstance(s, dict) and s.get("resource") == resource and "id" in s)


def _front_matter(memory: Memory) -> dict[str, Any]:
    sources = {_SESSION: filter(None, [memory.session]), _EVENT: memory.events, _MEMORY: memory.derived_from}
    sources[_IMPORT] = filter(None, [memory.imported_from])
    fields = {
        "type": memory.type,
        "title": memory.title,
        "id": memory.id,
        "status": memory.status,
        "scope": memory.scope,
        "origin": memory.origin,
        "source": memory.source,
        "confidence": memory.confidence,
        "importance": memory.importance,
        "key": memory.key,
        "pinned": memory.pinned or None,
        "anchors": memory.anchors or None,
        "links": memory.links or None,
        "trigger": memory.trigger,
        "slot": memory.slot,
        "max_length": memory.max_length,
        "episode": memory.episode,
        "sources": [{"resource": resource, "id": id} for resource, ids in sources.items() for id in ids] or None,
        "generated": {"by": "afterword", "at": memory.created},
        "stale_after": memory.expires,
    }
    return dict(msgspec.json.decode(msgspec.json.encode(fields)))


def split(page: str) -> tuple[str, str]:
    """Return a page's front matter and its body."""
    match = _FRONT_MATTER.match(page)
    return (match[1], page[match.end() :]) if match else ("", page)


def compose(front: str) -> yaml.Node | None:
    """Return the nodes of front matter that `load` takes, with their positions."""
    root: yaml.Node | None = yaml.compose(front, _Loader)
    return root


def dump(fields: dict[str, Any]) -> str:
    """Return the fields that have a value as YAML."""
    present = {key: value for key, value in fields.items() if value is not None}
    return yaml.dump(present, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000) if present else ""


def load(front: str) -> dict[str, Any]:
    """Parse front matter. Raise Invalid if it is malformed or beyond the limits."""
    if len(front) > MAX_FRONT_MATTER:
        raise Invalid(f"Its front matter is longer than {MAX_FRONT_MATTER:,} characters.")
    try:
        # Each list or table takes one of these signs, and an alias a star.
        if "*" in front or sum(map(front.count, "[{-?:")) > MAX_NESTING:
            _check_shape(front)
        fields = yaml.load(front, _Loader) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" on line {mark.line + 2}" if mark else ""
        raise Invalid(f"Its front matter is not valid YAML{where}: {getattr(error, 'problem', error)}.") from error
    if not isinstance(fields, dict):
        raise Invalid("Its front matter is not a list of `key: value` lines.")
    return fields


def _check_shape(front: str) -> None:
    """Raise Invalid for deep nesting or an alias.

    Deep nesting would crash the C parser, and aliases can blow a small page up without limit.
    """
    depth = 0
    for event in yaml.parse(front, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_NESTING:
            raise Invalid(f"Its front matter is nested more than {MAX_NESTING} deep.")
        if isinstance(event, yaml.AliasEvent):
            raise Invalid("Its front matter uses a YAML alias (`*name`), which is not supported.")


def _parse_text(value: object) -> str:
    """Parse a single value. Obsidian makes a list of it when its property has that type."""
    match value:
        case [[str(name)]]:  # YAML reads a wikilink without quotes as a list in a list.
            return f"[[{name}]]"
        case [str(only)]:
            return only.strip()
    return msgspec.convert(value, str).strip()


def _parse_fraction(value: object) -> float:
    text = _parse_text(value).replace(",", ".")
    number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    if not 0 <= number <= 1:
        raise ValueError(value)
    return number


def _parse_time(value: object) -> datetime:
    text = _parse_text(value)
    # Our own pages have ISO 8601, which does not depend on this machine's zone. Python would misread a long number.
    if not text.isdigit():
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return parse_front_matter_date(text, is_utc=True)


def _parse_anchors(value: object) -> tuple[Anchor, ...]:
    """Parse the anchors, which may be bare paths."""
    if isinstance(value, str):
        value = msgspec.json.decode(value) if value.startswith(("[", "{")) else value.split(",")
    listed = value if isinstance(value, list) else [value]
    return tuple(
        Anchor(each.strip()) if isinstance(each, str) else msgspec.convert(each, Anchor)
        for each in listed
        if each not in _EMPTY
    )


def _parse_target(value: object) -> str:
    """Parse a link's target: an id, or a wikilink to an id or to a page whose name ends in one."""
    text = _parse_text(value)
    link = re.fullmatch(r"\[\[(?:[^|#]*[-/])?([0-9a-f]{12})(?:\.md)?(?:[|#].*)?\]\]", text)
    return link[1] if link else text


def _parse_links(value: object) -> tuple[Link, ...]:
    """Parse the typed links. Other tools keep plain lists under this key, which are ignored."""
    typed = [item for item in value if isinstance(item, dict) and "to" in item] if isinstance(value, list) else []
    return tuple(
        Link(LinkType(re.sub("[ _]", "-", _parse_text(item["type"]).lower())), _parse_target(item["to"]))
        for item in typed
    )


# By key: the memory's field, the value's parser, and what an error says is expected.
_READERS: dict[str, tuple[str, Any, str]] = {
    "title": ("title", _parse_text, "text"),
    "key": ("key", _parse_text, "text"),
    "confidence": ("confidence", _parse_fraction, "a number from 0 to 1, like 0.8"),
    "importance": ("importance", _parse_fraction, "a number from 0 to 1, like 0.5"),
    "pinned": ("pinned", lambda value: BOOLEANS[_parse_text(value).lower()], "true or false"),
    "anchors": ("anchors", _parse_anchors, "a list like [{file: src/app.py}]"),
    "links": ("links", _parse_links, f"a list like [{{type: fixes, to: ID}}], with types from {', '.join(LinkType)}"),
    "stale_after": ("expires", _parse_time, "a date like 2027-01-31"),
}
