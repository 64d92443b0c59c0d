"""Keeps each user's private values apart. If they held for others too, those could guess them."""

from collections.abc import Collection
from pathlib import Path

from afterword.model.access import User
from afterword.model.memory import LOCAL_USER
from afterword.redaction.private_values import PrivateValues
from afterword.store.protocol import SystemStore
from afterword.text.strings import digest


class PrivateValuesByUser:
    """The private values of all users, each user's in a file of their own."""

    def __init__(self, system: SystemStore, owners_file: Path) -> None:
        self._store = system.unrestricted
        self._owners_file = owners_file
        self._by_user = {LOCAL_USER: PrivateValues(owners_file)}

    def of(self, user: str) -> PrivateValues:
        """Return one user's private values."""
        if user not in self._by_user:
            self._by_user.setdefault(user, PrivateValues(self._owners_file.with_suffix(f".{digest(user)}")))
        return self._by_user[user]

    def forget(self, values: Collection[str] = ()) -> None:
        """Drop the hashes of these values, and the expired ones, for all users."""
        for user in (LOCAL_USER, *(each.id for each in self._store.list_records(User))):
            self.of(user).forget(values)
