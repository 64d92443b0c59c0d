"""Keeps a restored backup from giving back access that was taken away after it was made."""

from collections.abc import Iterator

from msgspec.structs import replace

from afterword.model.access import Access, SignOut, Token, User
from afterword.model.memory import PERSON
from afterword.model.versioned_record import VersionedRecord
from afterword.store.protocol import ScopedStore

AccessRecord = Token | SignOut | User | Access


def revoke_again(store: ScopedStore, later: list[VersionedRecord]) -> int:
    """Repeat in the restored store the revocations among the replaced store's records. Return their number."""
    return store.commit(list(_revocations(store, later)), PERSON)


def _revocations(store: ScopedStore, later: list[VersionedRecord]) -> Iterator[AccessRecord]:
    """Yield the records that take away again what `later` took away."""
    for record in later:
        restored = store.get_record(type(record), record.id)
        match record, restored:
            case SignOut() as sign_out, None:
                yield sign_out.replacing(None)
            case Token(revoked=True), Token(revoked=False) as token:
                yield token.revised(revoked=True)
            case User() as newer, User() as user if newer.version > user.version:
                if (narrowed := _with_common_rights(user, newer)) != user:
                    yield narrowed.revised()
            case Access(is_restricted=True) as access, _ if store.project(access.id):
                if restored is None or access.version > restored.version:
                    # The name of a user who is not in the backup could be given to someone else.
                    grants = {
                        who: role for who, role in access.grants.items() if who[0] == "@" or store.get_record(User, who)
                    }
                    yield Access(id=access.id, grants=grants, closed=True).replacing(restored)


def _with_common_rights(user: User, newer: User) -> User:
    """Return the user with only the rights that they have in both."""
    return replace(
        user,
        role=user.role if newer.role.reaches(user.role) else newer.role,
        teams=tuple(team for team in user.teams if team in newer.teams),
        removed=user.removed or newer.removed,
    )
