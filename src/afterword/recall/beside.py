"""What a model is told beside a tool call's result. Nearly always nothing, and that must be quick to find out."""

from afterword.consolidate.commands import code
from afterword.consolidate.outline import Item, Rank
from afterword.consolidate.pages import byline
from afterword.model.event import Event, Outcome
from afterword.model.session import Session
from afterword.model.shown import ShownKind
from afterword.model.text import clip
from afterword.recall import occasions
from afterword.recall.brief import Teller, Told
from afterword.recall.packing import MAX_BYTES, ago, pack

_MOST_LESSONS = 2
_MOST_FILE_HISTORIES = 5


def beside(teller: Teller, call: Event, session: Session) -> Told:
    if not teller.settings.hints:
        return Told("")
    if call.outcome is Outcome.FAILED and call.command:
        return _lessons(teller, call)
    return Told("") if call.subagent else _files(teller, call, session)


def _lessons(teller: Teller, failed: Event) -> Told:
    """They are told each time, so they are not noted as shown."""
    found = teller.by_strength(occasions.lessons_for(teller.store, failed, teller.at))[:_MOST_LESSONS]
    items = [Item("This has failed here before", line, Rank.ESSENTIAL) for line in teller.lines(found)]
    return Told(pack(items, MAX_BYTES).text)


def _files(teller: Teller, call: Event, session: Session) -> Told:
    items: list[Item] = []
    shown: list[str] = []
    for path in occasions.touched_files(call):
        if ShownKind.FILE.mark(path) in session.shown:
            continue
        learned = occasions.learned_about(teller.store, teller.project, path, teller.tree, teller.at)
        learned = [memory for memory in learned if memory.id not in (*session.shown, *shown)][: teller.settings.hints]
        if lines := [*teller.lines(learned), *_last_change(teller, path, session)]:
            items += [Item(f"About {code(path)}", line, Rank.ESSENTIAL) for line in lines]
            shown += [ShownKind.FILE.mark(path), *(memory.id for memory in learned)]
    return Told(pack(items, MAX_BYTES).text, tuple(shown)) if items else Told("")


def _last_change(teller: Teller, path: str, reader: Session) -> list[str]:
    if len(ShownKind.FILE.ids_in(reader.shown)) >= _MOST_FILE_HISTORIES:
        return []
    change = next(occasions.changes(teller.store, teller.project, path, looking_back=20, besides=reader.id), None)
    # The handoff has told of the session that this one continues.
    if change is None or not change.title or change.session.id == reader.continues:
        return []
    commit = f", commit {clip(change.commit, 80)}" if change.commit else ""
    source = f"{byline(change.session)}{commit}, id {change.session.page_id}"
    return [f"- Last edited {ago(change.time, teller.at)}: “{change.title}” ({source})"]
