"""The operations on a team server's users and their tokens."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from afterword.access import tokens
from afterword.api.context import Context
from afterword.api.dependencies import ServerInfo, Upstream
from afterword.api.operation import Need, NoRequest, Request, operation
from afterword.model.access import EVERYONE, Access, Token, User, UserRole
from afterword.model.durations import expiry
from afterword.model.errors import Forbidden, Invalid, NotFound
from afterword.model.event import now
from afterword.model.id_prefixes import Candidate, complete_id
from afterword.model.memory import LOCAL_USER
from afterword.model.sharing import UPSTREAM_OWNER
from afterword.projects.before_sharing import make_personal
from afterword.redaction.cleaning import clean
from afterword.store.committing import retry_on_conflict
from afterword.store.protocol import SystemStore
from afterword.text.strings import clip, digest

MAX_TOKENS = 100
_NAME_RULE = "Up to 40 small letters, digits, dots, hyphens and underscores."
Name = Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9._-]{0,39}(?!\n)$", description=_NAME_RULE)]
Teams = Annotated[list[Name], Meta(max_length=100, description=f"Up to 100 teams. Each: {_NAME_RULE}")]
Role = Annotated[UserRole, Meta(description=f"One of {', '.join(UserRole)}.")]
Ttl = Annotated[
    str | None, Meta(description="How long the token holds, such as 12h or 90d. By default, until revoked.")
]


class UserInfo(Struct, kw_only=True, omit_defaults=True):
    name: str
    role: UserRole
    teams: tuple[str, ...]
    profile: Annotated[bool, Meta(description="Whether their preferences follow them from project to project.")]
    removed: bool
    warnings: Annotated[list[str], Meta(description="What to know of the change that was just made.")] = []


class Me(UserInfo):
    is_owner: Annotated[bool, Meta(description="Whether this is the data dir's owner, who is no user.")]
    has_users: bool
    connected_to: Annotated[str, Meta(description="The team server that this one relays to; or empty.")]
    server_id: Annotated[str, Meta(description="It tells this store from any other.")]


class TokenInfo(Struct, kw_only=True):
    id: str
    user: str
    label: str
    created: datetime
    expires: datetime | None
    revoked: bool


class NewToken(TokenInfo, kw_only=True):
    token: Annotated[str, Meta(description="It is shown only this once.")]


class NewUser(UserInfo):
    token: Annotated[str, Meta(description="It is shown only this once.")]
    expires: datetime | None
    warnings: list[str]


class Users(Struct):
    users: list[UserInfo]


class Tokens(Struct):
    tokens: list[TokenInfo]


@operation("GET", "/v1/me", Need.READ)
def me(context: Context, request: NoRequest, system: SystemStore, upstream: Upstream, server: ServerInfo) -> Me:
    """Say whose token this is."""
    user = context.rights.account
    is_owner = user.id == LOCAL_USER
    return Me(
        **asdict(_user_info(user)),
        is_owner=is_owner,
        has_users=bool(context.store.list_records(User)),
        connected_to=upstream.team_server_url if is_owner else "",
        server_id=server_id(system, server),
    )


def server_id(system: SystemStore, server: ServerInfo) -> str:
    """Return an id that tells this store from any other."""
    return digest("server", system.signing_key() or server.token)


class ChooseProfileRequest(Request, frozen=True):
    profile: bool


@operation("POST", "/v1/me", Need.READ, on_team_server=True)
def choose_profile(context: Context, request: ChooseProfileRequest) -> UserInfo:
    """Say whether the preferences that you stated in one project may be recalled, for you, in others."""
    if context.actor.user == LOCAL_USER:
        raise Invalid("The data dir's owner is no user.", fix="Their switch is the `personal_profile` setting.")
    return _update_user(context, context.actor.user, profile=request.profile)


@operation("GET", "/v1/users", Need.READ, on_team_server=True)
def list_users(context: Context, request: NoRequest) -> Users:
    """List the users, by name."""
    return Users([_user_info(user) for user in sorted(context.store.list_records(User), key=lambda user: user.id)])


class AddUserRequest(Request, frozen=True, kw_only=True):
    name: Name
    role: Role = UserRole.MEMBER
    teams: Teams = []  # noqa: RUF012
    ttl: Ttl = None


@operation("POST", "/v1/users", Need.ADMIN, on_team_server=True)
def add_user(context: Context, request: AddUserRequest) -> NewUser:
    """Add a user, with a first token."""
    if request.name in (LOCAL_USER, UPSTREAM_OWNER, EVERYONE) or clean(request.name) != request.name:
        raise Invalid(f"{request.name} cannot be a user's name.", fix="Choose another.")
    if existing := context.store.get_record(User, request.name):
        if existing.removed:
            fix = f"Choose another name, or bring them back with `afterword user edit {existing.id} --restore`."
            raise Invalid(f"There was a user {existing.id} already.", fix=fix)
        fix = f"`afterword token add {existing.id}` gives them another token."
        raise Invalid(f"There is a user {existing.id} already.", fix=fix)
    user = User(id=request.name, role=request.role, teams=_team_names(request.teams))
    secret, token = tokens.new_token(user.id, "", expiry(request.ttl))
    warnings = []
    if not context.store.list_records(User):
        projects = [project.id for project in context.store.projects()]
        warnings = _first_user_warnings(context) + make_personal(context.store, projects, context.actor)
    context.store.commit([user, token], context.actor)
    return NewUser(**asdict(replace(_user_info(user), warnings=warnings)), token=secret, expires=token.expires)


def _team_names(given: list[str]) -> tuple[str, ...]:
    """Return the names without repeats. Raise Invalid if one looks like a secret."""
    if any(clean(name) != name for name in given):
        raise Invalid("A team's name looks like a secret.", fix="Choose another.")
    return tuple(dict.fromkeys(given))


def _first_user_warnings(context: Context) -> list[str]:
    """Return the warning, for a server's first user, about what users can read of existing projects."""
    names = [project.name for project in context.store.projects()]
    warning = (
        f"Users can read the memories that are not personal in {clip(', '.join(names), 200)}. `afterword access` "
        "limits that. The wiki's git history holds your own earlier session pages, so do not hand that repository out."
    )
    return [warning] if names else []


class EditUserRequest(Request, frozen=True, kw_only=True):
    name: Name
    role: Annotated[UserRole | None, Meta(description=f"One of {', '.join(UserRole)}.")] = None
    teams: Teams | None = None
    removed: Annotated[bool | None, Meta(description="Removing a user revokes their tokens. Their work stays.")] = None


@operation("POST", "/v1/users/edit", Need.ADMIN, on_team_server=True)
def edit_user(context: Context, request: EditUserRequest) -> UserInfo:
    """Change a user's fields that are given, or remove or restore the user."""
    teams = None if request.teams is None else _team_names(request.teams)
    given = {"role": request.role, "teams": teams, "removed": request.removed}
    was_removed = find_user(context, request.name, even_removed=True).removed
    user = _update_user(context, request.name, **{name: value for name, value in given.items() if value is not None})
    is_restored = was_removed and not user.removed
    return replace(user, warnings=_restored_user_warnings(context, user.name)) if is_restored else user


def _restored_user_warnings(context: Context, name: str) -> list[str]:
    """Return what an admin must know of a user whom they have restored: their tokens are gone, and their grants."""
    granted = {access.id: access.grants[name] for access in context.store.list_records(Access) if name in access.grants}
    listed = ", ".join(f"{each.name} ({granted[each.id]})" for each in context.store.projects() if each.id in granted)
    return [
        f"{name} cannot sign in yet: their tokens stay revoked. `afterword token add {name}` makes a new one.",
        f"Their grants hold again: {clip(listed, 300)}." if listed else "No project has a grant in their name.",
    ]


def _update_user(context: Context, name: str, **changes: object) -> UserInfo:
    """Store changes to a user. Removing one also revokes their tokens."""

    def attempt() -> User:
        old = find_user(context, name, even_removed=True)
        new = old.revised(**changes)
        if new != old.revised():
            if _is_admin(old) and not _is_admin(new) and context.actor.user != LOCAL_USER:
                _check_another_admin_remains(context, name)
            live_tokens = [each for each in context.store.list_records(Token) if each.user == name and not each.revoked]
            context.store.commit(
                [new, *(each.revised(revoked=True) for each in live_tokens if new.removed)], context.actor
            )
        return new

    # One change at a time, or two admins could each count on the other.
    with context.store.exclusively("users"):
        return _user_info(retry_on_conflict(attempt))


def _is_admin(user: User) -> bool:
    return user.role is UserRole.ADMIN and not user.removed


def _check_another_admin_remains(context: Context, leaving: str) -> None:
    """Raise Invalid unless another admin has a token that works."""
    others = {user.id for user in context.store.list_records(User) if _is_admin(user) and user.id != leaving}
    for token in context.store.list_records(Token):
        if token.user in others and not token.revoked and (token.expires is None or token.expires > now()):
            return
    fix = "Give another admin a token first." if others else "Make another user an admin first."
    raise Invalid(f"{leaving} is the last admin who can sign in.", fix=fix)


def find_user(context: Context, name: str, *, even_removed: bool = False) -> User:
    """Return the user with this name. Raise NotFound, naming the users, if there is none."""
    user = context.store.get_record(User, name)
    if user is None or (user.removed and not even_removed):
        names = sorted(each.id for each in context.store.list_records(User) if not each.removed)
        known = ", ".join(names[:30]) or "none yet"
        raise NotFound(f"There is no user {clip(name, 60)!r}.", fix=f"The users are: {known}.")
    return user


def _user_info(user: User) -> UserInfo:
    return UserInfo(name=user.id, role=user.role, teams=user.teams, profile=user.profile, removed=user.removed)


@operation("GET", "/v1/tokens", Need.READ, on_team_server=True)
def list_tokens(context: Context, request: NoRequest) -> Tokens:
    """List your own tokens, or for an admin everyone's, oldest first and without their secrets."""
    visible = [token for token in context.store.list_records(Token) if _may_manage_tokens_of(context, token.user)]
    return Tokens([TokenInfo(**_token_fields(token)) for token in sorted(visible, key=lambda token: token.created)])


class AddTokenRequest(Request, frozen=True, kw_only=True):
    user: Name
    label: Annotated[str, Meta(max_length=100, description="Up to 100 characters, such as laptop.")] = ""
    ttl: Ttl = None


@operation("POST", "/v1/tokens", Need.ADMIN, on_team_server=True)
def add_token(context: Context, request: AddTokenRequest) -> NewToken:
    """Make another token for a user. Only an admin can, or a token could outlive its own revocation."""
    user = find_user(context, request.user)
    if sum(each.user == user.id and not each.revoked for each in context.store.list_records(Token)) >= MAX_TOKENS:
        raise Invalid(f"{user.id} has {MAX_TOKENS} tokens already.", fix="Revoke some.")
    secret, token = tokens.new_token(user.id, clip(clean(request.label), 100), expiry(request.ttl))
    context.store.commit([token], context.actor)
    return NewToken(**_token_fields(token), token=secret)


class RevokeRequest(Request, frozen=True):
    id: Annotated[str, Meta(description="From the list of tokens.")]


@operation("POST", "/v1/tokens/revoke", Need.READ, on_team_server=True)
def revoke_token(context: Context, request: RevokeRequest, system: SystemStore) -> TokenInfo:
    """Revoke a token of yours, or as an admin anyone's. It stops at once, in open streams and browsers too."""

    def attempt() -> Token:
        own = (
            each
            for each in context.store.records_by_prefix(Token, request.id)
            if _may_manage_tokens_of(context, each.user)
        )
        id = complete_id(
            request.id, (Candidate(each.id, "token", f"{each.user} {each.label}") for each in own), context.actor.origin
        )
        token = context.store.get_record(Token, id) or tokens.find_token(system.unrestricted, request.id)
        if token is None:
            raise NotFound("There is no such token.", fix="`afterword token list` gives their ids.")
        if not _may_manage_tokens_of(context, token.user):
            raise Forbidden("That is another user's token.", fix="Only an admin can revoke it.")
        if not token.revoked:
            token = token.revised(revoked=True)
            context.store.commit([token], context.actor)
        return token

    return TokenInfo(**_token_fields(retry_on_conflict(attempt)))


def _may_manage_tokens_of(context: Context, user: str) -> bool:
    """Return whether the caller is that user, or an admin."""
    return user == context.actor.user or context.rights.account.role is UserRole.ADMIN


def _token_fields(token: Token) -> dict[str, Any]:
    return {name: getattr(token, name) for name in TokenInfo.__struct_fields__}
