"""The `purge` operation, which only the owner of the data dir may call."""

import secrets
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from afterword.access.ops.users import Me, me
from afterword.api.context import Context
from afterword.api.dependencies import FULL_DRAIN_SECONDS, SpoolDrainer
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.capture.private_values_by_user import PrivateValuesByUser
from afterword.model.access import UserRole
from afterword.model.errors import AfterwordError, Invalid, NotFound
from afterword.model.event import now
from afterword.model.id_prefixes import Candidate, complete_id
from afterword.model.memory import SERVER, LinkType, MemoryType, Origin, Status
from afterword.model.purge import (
    MAX_FINGERPRINTS,
    MAX_SECRET_CHARS,
    MIN_SECRET_CHARS,
    Purge,
    Purged,
    PurgeKind,
    Traces,
    is_evident_secret,
)
from afterword.projects.resolve import existing_project
from afterword.purge.pasted_secrets import parts_of, secrets_in_lines
from afterword.purge.saved_by_session import Saved, saved_by
from afterword.redaction.eraser import Eraser
from afterword.sharing.relay import Relay
from afterword.sharing.remotes import Remotes
from afterword.store.committing import commit_each
from afterword.store.protocol import ScopedStore, SystemStore
from afterword.store.purge.fingerprints import fingerprint_of

_ROLE_SECONDS = 10


class PurgeRequest(Request, frozen=True, kw_only=True):
    what: PurgeKind
    # Lines, as they were pasted. With `exact`, each is a secret as it is.
    secrets: tuple[str, ...] = ()
    exact: bool = False
    session: str = ""
    project: ProjectName = ""
    dry_run: bool = False


class PurgeReport(Purged, kw_only=True):
    """The result of a purge, here and on upstream servers."""

    # By the URL of each upstream server that is to purge it too: why it has not yet; or empty.
    homes: dict[str, str]
    # For a session: the whole id that was meant.
    session: str = ""
    # By id, the titles of the memories that the session may have saved, and that stay.
    doubtful: dict[str, str] = {}  # noqa: RUF012
    # What teammates wrote was left alone, since it does not look like a secret.
    only_own: bool = False
    # A part of a line that looks like a secret by itself is still stored.
    is_part_left: bool = False


@operation("POST", "/local/purge", Need.OWNER)
def purge(
    context: Context,
    request: PurgeRequest,
    system: SystemStore,
    spool: SpoolDrainer,
    relay: Relay,
    remotes: Remotes,
    private_values: PrivateValuesByUser,
) -> PurgeReport:
    """Delete a secret, a session or a project for good."""
    spool.drain_spool(FULL_DRAIN_SECONDS)
    project = existing_project(context, request.project) if request.project else None
    project_id = project.id if project else ""
    if request.what is PurgeKind.SECRET:
        return _purge_secrets(context, request, project_id, system, relay, remotes, private_values)
    if request.what is PurgeKind.SESSION:
        id = _whole_session_id(system.unrestricted, request, project_id)
        project_id, session_id = _find_session(system.unrestricted, id, project_id)
        return replace(_purge_session(context, request, project_id, session_id, system, relay), session=id)
    if project is None:
        raise Invalid("No project was named.", fix="`afterword project` lists them.")
    if request.project not in (project.id, project.name):  # After a merger, that is more than was meant.
        cause = f"{request.project} was renamed or merged, and now leads to {project.name}."
        raise Invalid(cause, fix="To purge all of that, name it.")
    order = _new_purge(PurgeKind.PROJECT, project.id, relay)
    return _carry_out(context, order, (), system, relay, dry_run=request.dry_run)


def _purge_secrets(
    context: Context,
    request: PurgeRequest,
    project: str,
    system: SystemStore,
    relay: Relay,
    remotes: Remotes,
    private_values: PrivateValuesByUser,
) -> PurgeReport:
    """Purge the secrets on the request's lines, from one project or from all."""
    values = secrets_in_lines(request.secrets, exact=request.exact)
    only_own = not all(map(is_evident_secret, values)) and not _is_admin_on_every_upstream(context, relay, remotes)
    order = replace(_new_purge(PurgeKind.SECRET, project, relay, values), only_own=only_own)
    if not request.dry_run:
        private_values.forget(values)
    report = replace(_carry_out(context, order, values, system, relay, dry_run=request.dry_run), only_own=only_own)
    parts = [] if request.exact else parts_of(values)
    if parts:
        # A line may have been read wrongly, and then nobody must be told that its secret is gone.
        eraser = Eraser(parts)
        search = replace(order, imprints=())
        report.traces.memories = {id: eraser.erase_text(title) for id, title in report.traces.memories.items()}
        if not (request.dry_run or report.left):
            report.is_part_left = system.purge(search, context.actor, parts, dry_run=True).traces != Traces()
    return report


def _purge_session(
    context: Context, request: PurgeRequest, project: str, id: str, system: SystemStore, relay: Relay
) -> PurgeReport:
    """Purge a session with what it saved, and revive the memories that only those had superseded."""
    store = system.unrestricted
    session = store.session(project, id)  # A teammate's shared page has none here.
    saved = saved_by(store, session) if session else Saved([], {}, [])
    order = _new_purge(PurgeKind.SESSION, project, relay)
    order = replace(order, session=id, memories=tuple(each.id for each in saved.memories))
    lines = (line.strip() for texts in saved.texts.values() for text in texts for line in text.splitlines())
    parts = (line[at : at + MAX_SECRET_CHARS].strip() for line in lines for at in range(0, len(line), MAX_SECRET_CHARS))
    values = [part for part in dict.fromkeys(parts) if len(part) >= MIN_SECRET_CHARS]
    reports = []
    # First, since only the session's own records say what it added to memories that stay.
    for start in range(0, len(values), MAX_FINGERPRINTS):
        batch = values[start : start + MAX_FINGERPRINTS]
        added = replace(_new_purge(PurgeKind.SECRET, project, relay, batch), only_in=tuple(saved.texts))
        reports.append(_carry_out(context, added, batch, system, relay, dry_run=request.dry_run))
    replaced = _superseded_only_by(context, order.memories)
    report = _carry_out(context, order, (), system, relay, dry_run=request.dry_run)
    revived = (each.revised(status=Status.ACTIVE) for each in map(context.store.memory, replaced) if each)
    if not request.dry_run:
        commit_each(context.store, revived, SERVER)
    for each in reports:
        report.traces.memories |= each.traces.memories
        report.traces.board_entries += each.traces.board_entries
    return replace(report, doubtful={each.id: each.title for each in saved.ambiguous})


def _superseded_only_by(context: Context, ids: tuple[str, ...]) -> list[str]:
    """Return the memories that would be left with nothing in their place."""
    targets = {edge.target for edge in context.store.edges(ids) if edge.type is LinkType.SUPERSEDES} - set(ids)
    edges = context.store.edges(list(targets))
    targets -= {edge.target for edge in edges if edge.type is LinkType.SUPERSEDES and edge.source not in ids}
    return [each.id for each in map(context.store.memory, targets) if each and each.status is Status.SUPERSEDED]


def _new_purge(what: PurgeKind, project: str, relay: Relay, values: Sequence[str] = ()) -> Purge:
    """Return the order for a purge, which holds the secrets only as fingerprints."""
    if len(values) > MAX_FINGERPRINTS:
        raise Invalid("These secrets have too many spellings for one purge.", fix="Give half of them at a time.")
    return Purge(
        id=secrets.token_hex(6),
        what=what,
        within=project,
        imprints=tuple(map(fingerprint_of, values)),
        made=now(),
        for_homes=tuple(sharing.id for sharing in relay.shared()),
    )


def _carry_out(
    context: Context, order: Purge, values: Sequence[str], system: SystemStore, relay: Relay, *, dry_run: bool
) -> PurgeReport:
    """Purge here, and on the upstream servers of the shared projects that had any of it."""
    store = system.unrestricted
    sharing = store.sharing(order.within) if order.what is PurgeKind.PROJECT else None
    with relay.paused():
        if sharing and not dry_run:
            done = relay.purge_project(sharing, order)
        else:
            done = system.purge(order, context.actor, values, dry_run=dry_run)
        problems = {sharing.home: ""} if sharing else {}
        for each in relay.shared():
            project = store.project(each.id)
            if project and project.name in done.traces.projects:
                try:
                    problem = "" if dry_run else relay.send_purge(each, order)
                except AfterwordError as error:
                    problem = f"It hears of it with the next exchange. {error}"
                problems[each.home] = problems.get(each.home) or problem
    return PurgeReport(traces=done.traces, left=done.left, git_remotes=done.git_remotes, homes=problems)


def _is_admin_on_every_upstream(context: Context, relay: Relay, remotes: Remotes) -> bool:
    """Return whether every upstream server says that the user is an admin. No answer counts as no."""
    with suppress(AfterwordError):
        urls = {sharing.home for sharing in relay.shared()}
        users = (remotes.at(url).call(me.method, me.path, None, Me, timeout=_ROLE_SECONDS) for url in urls)
        return all(user.role == UserRole.ADMIN for user in users)
    return False


def _whole_session_id(store: ScopedStore, request: PurgeRequest, project: str) -> str:
    """Return the id of the session, or of its page, that the request names. Only a dry run takes the start of one.

    Once `run-1` is purged, the same command must not go on to take `run-10`.
    """
    sessions = store.sessions_by_prefix(request.session, project)
    pages = store.memories_by_prefix(request.session, MemoryType.SESSION)
    id = complete_id(request.session, [*map(Candidate.of, sessions), *map(Candidate.of, pages)], Origin.PERSON)
    if id != request.session and not request.dry_run:
        cause = f"{request.session!r} is only the start of the id {id}, and a purge cannot be undone."
        raise Invalid(cause, fix="Give the whole id, or leave --yes out to see it and be asked.")
    return id


def _find_session(store: ScopedStore, id: str, project: str) -> tuple[str, str]:
    """Return a session's project and its id. `id` may also be its page's."""
    page = store.memory(id)
    if page and page.type is MemoryType.SESSION and page.session:
        return page.project, page.session
    holding = [each for each in store.projects() if project in ("", each.id) and store.session(each.id, id)]
    if len(holding) > 1:
        raise Invalid(f"{' and '.join(each.name for each in holding)} each have that session.", fix="Say --project.")
    if not holding:
        fix = "Give the id of its page, from `afterword search --type session`, or its own, from `afterword why`."
        raise NotFound(f"There is no session {id!r}.", fix=fix)
    return holding[0].id, id
