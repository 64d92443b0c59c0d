"""Redacts text that is shown without being stored, such as a commit's subject from git."""

import msgspec

from afterword.model.purge import Purge, PurgeKind
from afterword.redaction.cleaning import clean
from afterword.redaction.eraser import Eraser
from afterword.redaction.private_values import PrivateValues
from afterword.store.protocol import ScopedStore
from afterword.store.purge.fingerprints import secrets_in


class OutsideText:
    """Takes out of a text all that storing it would: secrets, private values, and what has been purged."""

    def __init__(self, unrestricted: ScopedStore, private: PrivateValues) -> None:
        self._store, self._private = unrestricted, private

    def redact(self, text: str) -> str:
        for purge in self._store.list_records(Purge):
            if purge.what is PurgeKind.SECRET and (found := secrets_in(msgspec.json.encode(text), purge.imprints)):
                text = Eraser(found).erase_text(text)
        return clean(self._private.hide(text, None))
