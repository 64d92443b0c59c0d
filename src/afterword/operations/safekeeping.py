"""Backups, verifying and purges. They are for whoever has the data dir."""

import os
import secrets
import shutil
import tempfile
import time
from contextlib import suppress

from msgspec import Struct

from afterword.home import Home
from afterword.model.errors import AfterwordError, Invalid, NotFound
from afterword.model.event import now
from afterword.model.memory import MemoryType
from afterword.model.purge import LONGEST_SECRET, MARK, MOST_SECRETS, SHORTEST_SECRET, Purge, Purged, PurgeKind
from afterword.model.team import Deed, User
from afterword.operations.context import Context, ProjectName
from afterword.operations.hooks import drain_spool
from afterword.operations.operation import Need, NoRequest, Request, operation
from afterword.store import backups
from afterword.store.protocol import Verified
from afterword.store.purging.imprints import imprint

_DRAIN_SECONDS = 60
_UNCLAIMED, _CLAIMED_WITHIN_SECONDS = "unclaimed-backup-", 600


class BackedUp(Struct):
    path: str
    lines: int


@operation("POST", "/local/backup", Need.OWNER)
def backup(context: Context, request: NoRequest) -> BackedUp:
    """Into the data dir, since a server that runs as a service can write nowhere else. The caller takes it away."""
    home, store = context.services.home, context.services.store
    if store.cards(User):
        store.commit([Deed("backup")], context.actor)
    try:
        with home.scratch("backup") as copy:
            _remove_unclaimed(home)
            # Before the journal, to which its events may move meanwhile.
            backups.copy_folder(home.spool, copy.spool)
            backups.copy_settings(home, copy)
            store.copy_to(copy)
            descriptor, packed = tempfile.mkstemp(prefix=_UNCLAIMED, suffix=".tar.gz", dir=copy.root)
            with os.fdopen(descriptor, "wb") as file:
                lines = backups.pack(copy, file).lines
            return BackedUp(str(shutil.move(packed, home.root)), lines)
    except OSError as error:
        fix = f"Free some space in {home}, or check its permissions."
        raise Invalid(f"The backup cannot be made: {error}.", fix=fix) from error


def _remove_unclaimed(home: Home) -> None:
    """Their commands were interrupted."""
    for path in home.root.glob(f"{_UNCLAIMED}*"):
        with suppress(FileNotFoundError):
            if abs(time.time() - path.stat().st_mtime) > _CLAIMED_WITHIN_SECONDS:
                path.unlink()


@operation("POST", "/local/verify", Need.OWNER)
def verify(context: Context, request: NoRequest) -> Verified:
    """Read all that is stored, and hold the index and the wiki against the journal."""
    return context.services.store.verify()


class PurgeRequest(Request, frozen=True, kw_only=True):
    what: PurgeKind
    secrets: tuple[str, ...] = ()
    session: str = ""
    project: ProjectName = ""
    dry_run: bool = False


class PurgeReport(Purged, kw_only=True):
    # By the URL of each home that is to purge it too: why it has not yet; or empty.
    homes: dict[str, str]


@operation("POST", "/local/purge", Need.OWNER)
def purge(context: Context, request: PurgeRequest) -> PurgeReport:
    """Delete a secret, a session or a project for good."""
    services, relay = context.services, context.services.relay
    drain_spool(services, _DRAIN_SECONDS)
    order = _order(context, request)
    sharing = services.store.sharing(order.within) if order.what is PurgeKind.PROJECT else None
    with relay.paused():
        if sharing and not request.dry_run:
            done = relay.purge_project(sharing, order)
        else:
            done = services.store.purge(order, context.actor, request.secrets, dry_run=request.dry_run)
        homes = {sharing.home: ""} if sharing else {}
        for each in relay.shared():
            if (project := services.store.project(each.id)) and project.name in done.traces.projects:
                try:
                    problem = "" if request.dry_run else relay.pass_on(each, order)
                except AfterwordError as error:
                    problem = f"It hears of it with the next exchange. {error}"
                homes[each.home] = homes.get(each.home) or problem
    return PurgeReport(traces=done.traces, left=done.left, git_remotes=done.git_remotes, homes=homes)


def _order(context: Context, request: PurgeRequest) -> Purge:
    project = context.existing_project(request.project) if request.project else None
    within, session = project.id if project else "", ""
    if request.what is PurgeKind.SECRET:
        _check_secrets(request.secrets)
    elif request.what is PurgeKind.SESSION:
        within, session = _session(context, request.session, within)
    elif project is None:
        raise Invalid("No project was named.", fix="`afterword project` lists them.")
    elif request.project not in (project.id, project.name):  # After a merger, that is more than was meant.
        cause = f"{request.project} was renamed or merged, and now leads to {project.name}."
        raise Invalid(cause, fix="To purge all of that, name it.")
    return Purge(
        id=secrets.token_hex(6),
        what=request.what,
        within=within,
        session=session,
        imprints=tuple(map(imprint, request.secrets)) if request.what is PurgeKind.SECRET else (),
        made=now(),
        for_homes=tuple(sharing.id for sharing in context.services.relay.shared()),
    )


def _check_secrets(given: tuple[str, ...]) -> None:
    """No message repeats one."""
    if not 0 < len(given) <= MOST_SECRETS:
        raise Invalid(f"{len(given)} secrets were given.", fix=f"Give 1 to {MOST_SECRETS}, one on each line.")
    for number, secret in enumerate(given, 1):
        which = f"Secret {number}" if len(given) > 1 else "The secret"
        if len(secret) < SHORTEST_SECRET or secret.lower() in MARK:
            fix = "Give it with the text before it, as in `pin=1234`."
            raise Invalid(f"{which} is under {SHORTEST_SECRET} characters, or would match by chance.", fix=fix)
        if len(secret) > LONGEST_SECRET:
            raise Invalid(f"{which} is over {LONGEST_SECRET:,} characters.", fix="Give it in parts, one on each line.")


def _session(context: Context, id: str, project: str) -> tuple[str, str]:
    """Its project's id and its own. `id` may also be its page's."""
    store = context.services.store
    if (page := store.memory(id)) and page.type is MemoryType.SESSION and page.session:
        return page.project, page.session
    holding = [each for each in store.projects() if project in ("", each.id) and store.session(each.id, id)]
    if len(holding) > 1:
        raise Invalid(f"{' and '.join(each.name for each in holding)} each have that session.", fix="Say --project.")
    if not holding:
        fix = "Give the id of its page, from `afterword search --type session`, or its own, from `afterword why`."
        raise NotFound(f"There is no session {id!r}.", fix=fix)
    return holding[0].id, id
