"""The operations that connect to a team server, and share and sync projects with it or with any other server."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from afterword.access.ops.users import Me, me, server_id
from afterword.api.context import Context
from afterword.api.dependencies import ServerInfo
from afterword.api.fields import ProjectName
from afterword.api.operation import Need, NoRequest, Request, operation
from afterword.model.errors import AfterwordError, Invalid, NotFound, Unavailable
from afterword.model.project import MAX_NAME
from afterword.model.sharing import Sharing
from afterword.projects.before_sharing import check_board_is_clear, make_personal
from afterword.projects.registry import safe_name
from afterword.projects.resolve import existing_project, project_to_write
from afterword.sharing.link import link_project, unlink_project
from afterword.sharing.ops.upstream import JoinReply, JoinRequest, join
from afterword.sharing.relay import Exchanged, Relay
from afterword.sharing.remotes import Remote, Remotes
from afterword.store.protocol import SystemStore
from afterword.support.server_urls import host_of, is_unencrypted


class ConnectRequest(Request, frozen=True, kw_only=True):
    url: str
    token: str = ""
    ca: str = ""
    allow_http: bool = False


class Connected(Struct):
    url: str
    user: str
    role: str
    # Those that were shared with it before.
    projects: list[str]
    warnings: list[str]


@operation("POST", "/local/connect", Need.OWNER)
def connect(
    context: Context, request: ConnectRequest, system: SystemStore, server: ServerInfo, relay: Relay, remotes: Remotes
) -> Connected:
    """Make a server the team server. It shares no project."""
    remote = _requested_remote(request, remotes)
    if remotes.team and remotes.team.url != remote.url and _shared_with(remotes.team.url, relay):
        raise Invalid(f"Projects are shared with {remotes.team.url}.", fix="Run `afterword disconnect` first.")
    user = _verify_remote(remote, server_id(system, server), relay)
    remotes.save(remote, as_team=True)
    shared = _shared_with(remote.url, relay)
    for sharing in shared:
        relay.make_due(sharing.id)
    return Connected(
        remote.url, user.name, user.role, _project_names(context, shared), _encryption_warnings(remote.url)
    )


class Unshared(Struct):
    url: str
    projects: list[str]
    # Events and memories that never went.
    unsent: int


@operation("POST", "/local/disconnect", Need.OWNER)
def disconnect(context: Context, request: NoRequest, system: SystemStore, relay: Relay, remotes: Remotes) -> Unshared:
    """Stop sharing, and forget the token. Each side keeps what it has."""
    team = _team_server(remotes)
    shared = _shared_with(team.url, relay)
    unsent = sum(map(relay.count_unsent, shared))
    for sharing in shared:
        unlink_project(system.unrestricted, sharing)
    remotes.delete(team.url)
    return Unshared(team.url, _project_names(context, shared), unsent)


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
def share(context: Context, request: ShareRequest, system: SystemStore, relay: Relay, remotes: Remotes) -> Shared:
    """Start to sync the project with the team server."""
    return _share(context, _team_server(remotes), request, system, relay, relayed=True)


@operation("POST", "/local/unshare", Need.OWNER)
def unshare(context: Context, request: ShareRequest, system: SystemStore, relay: Relay) -> Unshared:
    """Stop sharing the project. Each side keeps what it has."""
    project = existing_project(context, request.project)
    if (sharing := context.store.sharing(project.id)) is None:
        raise Invalid(f"The project {project.name} is not shared.")
    unsent = relay.count_unsent(sharing)
    unlink_project(system.unrestricted, sharing)
    return Unshared(sharing.home, [project.name], unsent)


class SyncNowRequest(ShareRequest, frozen=True, kw_only=True):
    url: str = ""
    token: str = ""
    ca: str = ""
    allow_http: bool = False


@operation("POST", "/local/sync", Need.OWNER)
def sync_now(
    context: Context, request: SyncNowRequest, system: SystemStore, server: ServerInfo, relay: Relay, remotes: Remotes
) -> Shared:
    """Sync the named project, or all shared ones. With a URL, first make that server the project's upstream."""
    context.store.ingest_wiki_edits()
    if request.url:
        remote = _requested_remote(request, remotes)
        _verify_remote(remote, server_id(system, server), relay)
        remotes.save(remote, as_team=False)
        return _share(context, remote, request, system, relay, relayed=False)
    return _sync_shared_projects(context, request.project, relay)


def _sync_shared_projects(context: Context, project: str, relay: Relay) -> Shared:
    """Exchange the named project, or all that are shared. One that fails does not hold up the others."""
    chosen = existing_project(context, project).id if project else ""
    shared = [sharing for sharing in relay.shared() if chosen in ("", sharing.id)]
    if not shared:
        raise Invalid(
            f"{'That project is not' if chosen else 'No project is'} shared.",
            fix="Run `afterword sync URL` in its repository, with a token for that server on standard input.",
        )
    done, errors = [], []
    for sharing in shared:
        try:
            if context.store.sharing(sharing.id):
                done.append(relay.exchange(sharing, retry=True))
        except AfterwordError as error:
            errors.append(f"{sharing.name}: {error}")
    if errors:
        raise Unavailable(" ".join(errors), fix=f"The other {len(done)} were exchanged." if done else "")
    return Shared("", "", False, done)


def _verify_remote(remote: Remote, own_server_id: str, relay: Relay) -> Me:
    """Return the token's user on a server.

    Raise Invalid unless it is another Afterword server, and the user is the same as before.
    """
    try:
        user = remote.call(me.method, me.path, None, Me)
    except NotFound as error:
        raise Invalid(f"{remote.url} is not the URL of an Afterword server.", fix="Leave out any path.") from error
    if user.server_id == own_server_id:
        raise Invalid(f"{remote.url} is this data dir's own server.", fix="Its projects are at home here already.")
    if others := {sharing.user for sharing in _shared_with(remote.url, relay)} - {user.name}:
        raise Invalid(
            f"This data dir holds what is personal to {others.pop()} on {remote.url}, and the token is {user.name}'s.",
            fix="Use a data dir for each person, or run `afterword disconnect` first.",
        )
    return user


def _requested_remote(request: ConnectRequest | SyncNowRequest, remotes: Remotes) -> Remote:
    """Return the server that the request names. Without a token, what was saved for its URL is used."""
    url = request.url.strip().rstrip("/")
    host_of(url)  # Raises if it is malformed.
    if token := request.token.strip():
        return Remote(url, token, request.ca, request.allow_http)
    if (saved := remotes.find(url)) is None:
        raise Invalid("No token came on standard input.", fix="The server's admin makes one with `afterword user add`.")
    return replace(saved, ca=request.ca or saved.ca, allow_http=request.allow_http or saved.allow_http)


def _encryption_warnings(url: str) -> list[str]:
    if is_unencrypted(url):
        return ["The link is not encrypted: anyone on its path can read the token and all that is shared."]
    return []


def _share(
    context: Context, remote: Remote, request: ShareRequest, system: SystemStore, relay: Relay, *, relayed: bool
) -> Shared:
    """Join or start the project on a server, link it, and exchange it.

    With `relayed`, it then syncs in the background.
    """
    store = context.store
    # One that is named, and is not here yet, is started only once the upstream server has answered.
    local = store.project(safe_name(request.project)) if request.project else project_to_write(context, "")
    before = store.sharing(local.id) if local else None
    if before and (before.home != remote.url or request.name not in ("", before.name)):
        raise Invalid(f"It is at home on {before.home}, as {before.name}.", fix="Run `afterword share --stop` first.")
    if local and not before:
        check_board_is_clear(context, local)
    aliases = store.aliases(local.id) if local else []
    join_request = JoinRequest(
        name=request.name or (local.name if local else request.project),
        id=local.id if local else "",
        remotes=[key.removeprefix("remote:") for key in aliases if key.startswith("remote:")][:20],
        by_name=bool(request.name) or local is None,
    )
    joined = remote.call(join.method, join.path, join_request, JoinReply)
    warnings = [] if relayed else _encryption_warnings(remote.url)
    if local:
        warnings += make_personal(context.store, [local.id], context.actor)
    link = Sharing(id="", home=remote.url, user=joined.user, relayed=relayed)
    with relay.paused():
        sharings = link_project(system, local, joined.place, link)
        done = [relay.exchange(sharing, retry=True) for sharing in sharings]
    return Shared(remote.url, joined.place.name, joined.is_new, done, warnings)


def _team_server(remotes: Remotes) -> Remote:
    if (team := remotes.team) is None:
        raise Invalid(
            "No team server is connected.", fix="Run `afterword connect URL`, with your token from its admin."
        )
    return team


def _shared_with(url: str, relay: Relay) -> list[Sharing]:
    return [sharing for sharing in relay.shared() if sharing.home == url]


def _project_names(context: Context, shared: list[Sharing]) -> list[str]:
    return sorted(project.name for sharing in shared if (project := context.store.project(sharing.id)))
