"""Keeps a restored backup from giving back access that was taken away after it was made."""

from collections.abc import Iterator

from msgspec.structs import replace

from afterword.model.access import Access, SignOut, Token, User
from afterword.model.memory import PERSON
from afterword.model.versioned_record import VersionedRecord
from afterword.store.protocol import SystemStore

AccessRecord = Token | SignOut | User | Access


def revoke_again(store: SystemStore, later: list[VersionedRecord]) -> int:
    """Repeat in the restored store the revocations among the replaced store's cards. Return how many there were."""
    return store.unrestricted.commit(list(_revocations(store, later)), PERSON)


def _revocations(store: SystemStore, later: list[VersionedRecord]) -> Iterator[AccessRecord]:
    for card in later:
        restored = store.unrestricted.get_record(type(card), card.id)
        match card, restored:
            case SignOut() as sign_out, None:
                yield sign_out.after(None)
            case Token(revoked=True), Token(revoked=False) as token:
                yield token.revised(revoked=True)
            case User() as newer, User() as user if newer.version > user.version:
                if (narrowed := _narrowed(user, newer)) != user:
                    yield narrowed.revised()
            case Access(is_restricted=True) as access, _ if store.unrestricted.project(access.id):
                if restored is None or access.version > restored.version:
                    # The name of a user who is not in the backup could be given to someone else.
                    grants = {
                        who: role
                        for who, role in access.grants.items()
                        if who[0] == "@" or store.unrestricted.get_record(User, who)
                    }
                    yield Access(id=access.id, grants=grants, closed=True).after(restored)


def _narrowed(user: User, newer: User) -> User:
    """Return the user with only the rights that they have in both."""
    return replace(
        user,
        role=user.role if newer.role.reaches(user.role) else newer.role,
        teams=tuple(team for team in user.teams if team in newer.teams),
        removed=user.removed or newer.removed,
    )
