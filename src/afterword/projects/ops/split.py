"""The operations that join the caller's folder to a project, and split it from one."""

import secrets
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from afterword.api.context import Context
from afterword.api.dependencies import FULL_DRAIN_SECONDS, SpoolDrainer, Upstream
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, Request, operation
from afterword.model.access import Access
from afterword.model.errors import Invalid, NotFound
from afterword.model.id_prefixes import Candidate, complete_id
from afterword.model.memory import RETIRED
from afterword.model.passages import is_generated
from afterword.model.project import Alias, Checkout, KnownCheckout, Project
from afterword.projects import registry
from afterword.projects.identity import Placement, checkout_id, other_checkouts
from afterword.projects.ops.projects import ProjectInfo, check_and_merge, project_info
from afterword.projects.resolve import callers_checkout, existing_project
from afterword.projects.split import CheckoutData, find_checkout_data, move_checkout_data
from afterword.store.protocol import ScopedStore, SystemStore
from afterword.store.records import Record

Ids = Annotated[tuple[str, ...], Meta(max_length=1000)]


class JoinProjectRequest(Request, frozen=True):
    project: ProjectName = ""


@operation("POST", "/local/join-project", Need.OWNER)
def join_project(context: Context, request: JoinProjectRequest, system: SystemStore, upstream: Upstream) -> ProjectInfo:
    """Make the caller's folder part of a project: the named one, or the one that its `.afterword.toml` names."""
    store = context.store
    checkout = callers_checkout(context)
    if not (name := request.project or checkout.declared_name):
        raise Invalid("No .afterword.toml here names a project.", fix="Write `afterword project join PROJECT`.")
    named = existing_project(context, name)
    own = registry.own_project(store, checkout)
    is_declared = registry.find_named_project(store, checkout.declared_name) == named
    if checkout.declared_name and not is_declared and checkout.declares_subfolder:
        raise Invalid(f".afterword.toml here names the project {checkout.declared_name}.", fix="Change that line.")
    if is_declared and checkout.declares_subfolder:
        if registry.ensure_project(store, checkout, context.actor) != named:
            own = registry.own_project(store, checkout)
            store.commit([registry.join_alias(own, named)] if own else [], context.actor)
    elif own is None:
        targets = registry.alias_targets(store, checkout)
        store.commit(registry.checkout_records(store, checkout, Placement(named.id), targets), context.actor)
    elif own != named:
        check_and_merge(context, own, named, system, upstream)
    return project_info(context, named)


class SplitRequest(Request, frozen=True, kw_only=True):
    # The one to take from. By default it is the folder's.
    project: ProjectName = ""
    name: ProjectName = ""
    # Besides those that are known to come from the folder.
    sessions: Ids = ()
    memories: Ids = ()
    dry_run: bool = False


class SplitReport(Struct, kw_only=True):
    project: str
    into: str
    sessions: int
    # By id, each with its title.
    memories: dict[str, str]
    unplaced: dict[str, str]
    # The server that keeps what was sent to it; or empty.
    home: str


@operation("POST", "/local/split-project", Need.OWNER)
def split_project(
    context: Context, request: SplitRequest, system: SystemStore, upstream: Upstream, spool: SpoolDrainer
) -> SplitReport:
    """Give the caller's checkout a project of its own, with the sessions and memories that came from it."""
    spool.drain_spool(FULL_DRAIN_SECONDS)
    store = system.unrestricted
    checkout = callers_checkout(context)
    awaited = None if request.project else registry.project_awaiting_join(store, checkout)
    source = awaited or existing_project(context, request.project)
    own = registry.own_project(store, checkout)
    into = own if own and own != source else _new_project(context, request.name, checkout)
    if own == into and request.name and registry.safe_name(request.name) != into.name:
        raise Invalid(f"This folder has the project {into.name} already.", fix="Leave the name out, or rename it.")
    data = _with_requested(context, request, source, find_checkout_data(store, source.id, checkout))
    if not request.dry_run:
        with store.exclusively("checkouts"), upstream.pause_sync():
            store.commit(_reassignment_records(store, checkout, source, into), context.actor)
            move_checkout_data(system, source.id, into.id, data, context.actor)
    sharing = store.sharing(source.id)
    return SplitReport(
        project=source.name,
        into=into.name,
        sessions=len(data.sessions),
        memories={
            each.id: each.title for each in data.memories if each.status not in RETIRED and not is_generated(each)
        },
        unplaced={each.id: each.title for each in data.unplaced},
        home=sharing.home if sharing else "",
    )


def _new_project(context: Context, name: str, checkout: Checkout) -> Project:
    """Return a project that is not stored yet, with the given name or else a free one."""
    if name and registry.find_named_project(context.store, name):
        raise Invalid(f"There is a project named {name} already.", fix="Choose another name.")
    name = registry.safe_name(name) if name else registry.free_name(context.store, registry.default_name(checkout))
    return Project(secrets.token_hex(6), name)


def _with_requested(context: Context, request: SplitRequest, source: Project, data: CheckoutData) -> CheckoutData:
    """Return the checkout's data together with the sessions and memories that the request names."""
    store = context.store
    sessions = {each.id: each for each in data.sessions}
    origin = context.actor.origin
    named = [
        complete_id(id, map(Candidate.of, store.sessions_by_prefix(id, source.id)), origin) for id in request.sessions
    ]
    for id in named:
        if (session := store.session(source.id, id)) is None:
            raise NotFound(f"{source.name} has no session {id!r}.", fix="`afterword why ID` names a memory's.")
        sessions[id] = session
    memories = {each.id: each for each in data.memories}
    memories |= {each.id: each for each in store.memories(source.id) if each.session in named}
    for id in request.memories:
        memory = store.memory(complete_id(id, map(Candidate.of, store.memories_by_prefix(id)), origin))
        if memory is None or memory.project != source.id:
            raise NotFound(f"{source.name} has no memory {id!r}.", fix="Find its id with a search.")
        memories[memory.id] = memory
    unplaced = [each for each in data.unplaced if each.id not in memories]
    return CheckoutData(list(sessions.values()), list(memories.values()), unplaced)


def _reassignment_records(store: ScopedStore, checkout: Checkout, source: Project, into: Project) -> list[Record]:
    """Return the records that make the checkout the other project's."""
    records: list[Record] = [Alias(key, "", source.id) for key in registry.join_keys(store, into, source)]
    if store.project(into.id):
        return records
    records.append(into)
    if access := store.get_record(Access, source.id):  # What only some could see stays so.
        records.append(replace(access, id=into.id, version=1))
    is_remote_shared = any(each.remote == checkout.remote for each in other_checkouts(store, source.id, checkout))
    for key, previous in registry.alias_targets(store, checkout).items():
        is_remote = key not in (f"clone:{checkout.clone}", f"path:{checkout.main_root}")
        if not is_remote or (key.startswith("remote:") and not is_remote_shared):
            records.append(Alias(key, into.id, previous))
    known = KnownCheckout(
        project=into.id,
        id=checkout_id(checkout),
        path=checkout.main_root,
        is_repository=checkout.is_repository,
        remote=checkout.remote,
        was_split=True,
    )
    return [*records, known]
