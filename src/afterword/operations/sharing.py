"""Connecting to a team server, and sharing projects with it or with any other."""

import secrets
from typing import Annotated

from msgspec import Meta, Struct

from afterword.capture.projects import MAX_NAME, safe_name
from afterword.model.board import Task
from afterword.model.errors import Invalid
from afterword.model.project import Project, Renaming
from afterword.model.team import Sharing
from afterword.operations.context import Context, ProjectName
from afterword.operations.hosting import Joined, JoinRequest, join
from afterword.operations.operation import Need, NoRequest, Request, operation
from afterword.operations.projects import merge
from afterword.operations.users import Me, me
from afterword.remote import host_of, is_loopback
from afterword.store.protocol import retrying
from afterword.team.homes import Remote
from afterword.team.relay import Exchanged


class ConnectRequest(Request, frozen=True, kw_only=True):
    url: str
    token: str
    ca: str = ""


class Connected(Struct):
    url: str
    user: str
    role: str
    # Those that were shared with it before.
    projects: list[str]
    warnings: list[str]


@operation("POST", "/local/connect", Need.OWNER)
def connect(context: Context, request: ConnectRequest) -> Connected:
    """Make a server the team server. It shares no project."""
    homes = context.services.homes
    remote = Remote(_plain(request.url), request.token.strip(), request.ca)
    if homes.team and homes.team.url != remote.url and _shared_with(context, homes.team.url):
        raise Invalid(f"Projects are shared with {homes.team.url}.", fix="Run `afterword disconnect` first.")
    user = _introduced(context, remote)
    homes.keep(remote, as_team=True)
    shared = _shared_with(context, remote.url)
    for sharing in shared:
        context.services.relay.hurry(sharing.id)
    return Connected(remote.url, user.name, user.role, _names(context, shared), _in_the_clear(remote.url))


def _introduced(context: Context, remote: Remote) -> Me:
    if remote.token == context.services.token or remote.url in (
        context.services.url,
        context.services.settings.public_url,
    ):
        raise Invalid(f"{remote.url} is this data dir's own server.", fix="Its projects are at home here already.")
    user = remote.call(me.method, me.path, None, Me)
    if others := {sharing.user for sharing in _shared_with(context, remote.url)} - {user.name}:
        raise Invalid(
            f"This data dir holds what is personal to {others.pop()} on {remote.url}, and the token is {user.name}'s.",
            fix="Use a data dir for each person, or run `afterword disconnect` first.",
        )
    return user


def _plain(url: str) -> str:
    host_of(url := url.strip().rstrip("/"))
    return url


def _in_the_clear(url: str) -> list[str]:
    is_clear = url.lower().startswith("http:") and not is_loopback(host_of(url))
    return ["The link is not encrypted: anyone on its path can read the token and all that is shared."] * is_clear


class Unshared(Struct):
    url: str
    projects: list[str]


@operation("POST", "/local/disconnect", Need.OWNER)
def disconnect(context: Context, request: NoRequest) -> Unshared:
    """Stop sharing, and forget the token. Each side keeps what it has."""
    team = _team(context)
    shared = _shared_with(context, team.url)
    for sharing in shared:
        _unshare(context, sharing)
    context.services.homes.drop(team.url)
    return Unshared(team.url, _names(context, shared))


class ShareRequest(Request, frozen=True, kw_only=True):
    project: ProjectName = ""
    name: Annotated[str, Meta(max_length=MAX_NAME, description=f"Up to {MAX_NAME} characters.")] = ""


class Shared(Struct):
    home: str
    name: str
    is_new: bool
    exchanged: list[Exchanged]
    warnings: list[str] = []


@operation("POST", "/local/share", Need.OWNER)
def share(context: Context, request: ShareRequest) -> Shared:
    """From now on, keep the project in step with the team server."""
    return _share(context, _team(context), request, relayed=True)


@operation("POST", "/local/unshare", Need.OWNER)
def unshare(context: Context, request: ShareRequest) -> Unshared:
    """The project is at home here again. Each side keeps what it has."""
    project = context.existing_project(request.project)
    if (sharing := context.store.sharing(project.id)) is None:
        raise Invalid(f"The project {project.name} is not shared.")
    _unshare(context, sharing)
    return Unshared(sharing.home, [project.name])


class SyncNowRequest(ShareRequest, frozen=True, kw_only=True):
    url: str = ""
    token: str = ""
    ca: str = ""


@operation("POST", "/local/sync", Need.OWNER)
def sync_now(context: Context, request: SyncNowRequest) -> Shared:
    """With a URL, make that server the project's home. Without, exchange the named project, or all that have one."""
    homes, relay = context.services.homes, context.services.relay
    context.store.take_in_edits()
    if request.url:
        url = _plain(request.url)
        remote = Remote(url, request.token.strip(), request.ca) if request.token.strip() else homes.at(url)
        _introduced(context, remote)
        homes.keep(remote, as_team=False)
        return _share(context, remote, request, relayed=False)
    chosen = context.existing_project(request.project).id if request.project else ""
    if not (shared := [sharing for sharing in relay.shared() if chosen in ("", sharing.id)]):
        raise Invalid(
            f"{'That project is not' if chosen else 'No project is'} shared.",
            fix="Run `afterword sync URL` in its repository, with a token for that server on standard input.",
        )
    return Shared("", "", False, [relay.exchange(sharing, retry=True) for sharing in shared])


def _share(context: Context, remote: Remote, request: ShareRequest, *, relayed: bool) -> Shared:
    store = context.store
    # One that is named, and is not here yet, is started only once its home has answered.
    own = store.project(safe_name(request.project)) if request.project else context.project_to_write("")
    before = own and store.sharing(own.id)
    if before and (before.home != remote.url or request.name not in ("", before.name)):
        raise Invalid(f"It is at home on {before.home}, as {before.name}.", fix="Run `afterword share --stop` first.")
    if own and not store.card(Sharing, own.id) and any(not task.closing for task in store.cards(Task, own.id)):
        raise Invalid(
            f"{own.name} has open tasks, and its board would be its home's from here on.",
            fix="Finish or cancel them, and add them again once it is shared.",
        )
    aliases = store.aliases(own.id) if own else []
    asked = JoinRequest(
        name=request.name or (own.name if own else request.project),
        id=own.id if own else "",
        remotes=[key.removeprefix("remote:") for key in aliases if key.startswith("remote:")][:20],
        by_name=bool(request.name) or own is None,
    )
    joined = remote.call(join.method, join.path, asked, Joined)
    if not (joined.id.isalnum() and (joined.team_id or "x").isalnum()):
        raise Invalid(f"{remote.url} gave the project no usable id.")
    relayed = relayed or bool(before and before.relayed)
    team = joined.team_id if joined.team_id != joined.id else ""
    sharings = [
        Sharing(id=joined.id, home=remote.url, user=joined.user, name=joined.name, team_project=team, relayed=relayed)
    ]
    _adopt(context, joined.id, own, joined.name)
    if team:
        _adopt(context, team, None, joined.team_name)
        known = store.sharing(team)
        is_relayed = relayed or bool(known and known.relayed)
        sharings.append(Sharing(id=team, home=remote.url, user=joined.user, name=joined.team_name, relayed=is_relayed))
    for sharing in sharings:
        _keep(context, sharing)
    done = [context.services.relay.exchange(sharing, retry=True) for sharing in sharings]
    return Shared(remote.url, joined.name, joined.is_new, done, [] if relayed else _in_the_clear(remote.url))


def _adopt(context: Context, id: str, own: Project | None, name: str) -> None:
    """The project takes its home's id, since those of its lessons and slots are made from it."""
    store = context.services.store
    if (heir := store.project(id)) is None or heir.id != id:
        is_free = own is None and not store.project(safe_name(name))
        heir = Project(id, safe_name(name) if is_free else f"{safe_name(name)[:150]}-{secrets.token_hex(3)}")
        store.commit([heir], context.actor)
    if own and own.id != id:
        merge(context, own, heir)
        store.reorganise(Renaming(id, own.name), context.actor)


def _keep(context: Context, sharing: Sharing) -> None:
    def attempt() -> None:
        stored = context.store.card(Sharing, sharing.id)
        if stored is None or (new := sharing.after(stored)) != stored.revised():
            context.store.commit([new if stored else sharing], context.actor)

    retrying(attempt)


def _unshare(context: Context, sharing: Sharing) -> None:
    _keep(context, Sharing(id=sharing.id, home=""))
    remaining = context.services.relay.shared()
    team = context.store.sharing(sharing.team_project)
    if team and not any(each.team_project == team.id for each in remaining):
        _keep(context, Sharing(id=team.id, home=""))


def _team(context: Context) -> Remote:
    if (team := context.services.homes.team) is None:
        raise Invalid(
            "No team server is connected.", fix="Run `afterword connect URL`, with your token from its admin."
        )
    return team


def _shared_with(context: Context, url: str) -> list[Sharing]:
    return [sharing for sharing in context.services.relay.shared() if sharing.home == url]


def _names(context: Context, shared: list[Sharing]) -> list[str]:
    return sorted(project.name for sharing in shared if (project := context.store.project(sharing.id)))
