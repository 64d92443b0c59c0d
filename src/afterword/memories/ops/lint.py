"""The `lint` operation, which finds problems in a project's memories for a person to fix."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from afterword.api.context import Context
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.embeddings.service import EmbeddingService
from afterword.memories.warnings import WarningKind, id_and_title, warning_checker_for
from afterword.model.event import now
from afterword.model.memory import SUMMARY_TYPES, Memory
from afterword.model.statement import agree_in_essentials, statement
from afterword.projects.resolve import project_to_read

MAX_COMPARED = 300
_DUPLICATE_COSINE = 0.88
_FIXES = {
    WarningKind.ANCHOR: "If it still holds, run `afterword edit {id} --reanchor`. If not, edit or forget it.",
    WarningKind.CONTRADICTION: "Forget the wrong one. If both hold, edit them so that they say when.",
}


class LintRequest(Request, frozen=True):
    project: ProjectName = ""


class Finding(Struct):
    """One problem with a memory. `kind` is link, anchor, contradiction, duplicate or slot."""

    kind: str
    id: str
    title: str
    problem: str
    fix: str


class Findings(Struct):
    findings: list[Finding]
    # Pages that cannot be read, and the like.
    warnings: list[str]


@operation("POST", "/v1/lint", Need.READ)
def lint(context: Context, request: LintRequest, embedding: EmbeddingService) -> Findings:
    """Find broken links, stale anchors, contradictions and likely duplicates. It changes nothing."""
    store = context.store
    found = []
    store.ingest_wiki_edits()
    if project := project_to_read(context, request.project):
        live = {each.id: each for each in store.memories(project.id) if each.is_live(now())}
        curated = sorted(
            (each for each in live.values() if each.type not in SUMMARY_TYPES), key=lambda each: each.created
        )
        for id, warnings in warning_checker_for(context, project.id).check(curated).items():
            found += [
                Finding(kind, id, live[id].title, text, _FIXES[kind].format(id=id))
                for kind, text, _ in warnings
                if kind in _FIXES
            ]
        for memory, name in _broken_links(store.broken_links(project.id), live):
            problem = f"Its link to {name!r} leads nowhere."
            found.append(Finding("link", memory.id, memory.title, problem, "Correct the link, or write that page."))
        for slot in curated:
            if slot.max_length and len(slot.text) > slot.max_length:
                problem = f"It holds {len(slot.text):,} characters, and its limit is {slot.max_length:,}."
                found.append(Finding("slot", slot.id, slot.title, problem, "Shorten it."))
        found += _duplicates(context, curated[-MAX_COMPARED:], embedding)
    return Findings(sorted(found, key=lambda finding: finding.kind), store.problems())


def _broken_links(unresolved: list[tuple[str, str]], live: dict[str, Memory]) -> Iterator[tuple[Memory, str]]:
    """Yield each memory with a link of its that leads nowhere.

    A wikilink is tried whole and as a file's name, and one of the two is enough.
    """
    missing = set(unresolved)
    for id in dict.fromkeys(id for id, _ in unresolved if id in live and not live[id].episode):
        for names in live[id].link_names():
            if all((id, name.lower()) in missing for name in names):
                yield live[id], names[0]


def _duplicates(context: Context, memories: Sequence[Memory], embedding: EmbeddingService) -> Iterator[Finding]:
    """Yield a finding for memories that may say the same in other words.

    Only a person can tell that nothing would be lost.
    """
    vectors = [(each, embedding.query(each.text, for_a_hook=True)) for each in memories if not each.slot]
    if embedded := [(memory, vector.values) for memory, vector in vectors if vector]:
        matrix = np.array([values for _, values in embedded])
        for first, second in np.argwhere(np.triu(matrix @ matrix.T, 1) >= _DUPLICATE_COSINE).tolist():
            older, newer = embedded[first][0], embedded[second][0]
            if agree_in_essentials(statement(older.text), statement(newer.text)) and newer.id not in older.derived_from:
                problem = f"Memory {id_and_title(newer)} may say the same."
                yield Finding("duplicate", older.id, older.title, problem, "If it does, forget one of them.")
