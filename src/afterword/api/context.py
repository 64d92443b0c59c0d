"""What every operation is given: who is asking, from where, and their view of the store."""

from collections.abc import Callable
from dataclasses import dataclass

from afterword.model.memory import Actor
from afterword.model.project import Checkout
from afterword.redaction.private_values import PrivateValues
from afterword.store.protocol import ScopedStore
from afterword.store.rights import Rights
from afterword.support.data_dir import DataDir
from afterword.support.settings import Settings


@dataclass(frozen=True)
class Context:
    """One request's caller, with the parts of the server that are theirs."""

    actor: Actor
    # The caller's working folder. Only a caller on this machine has one.
    folder: str
    # Whether the agent recalls only what its own role wrote, and what no role did.
    isolated: bool
    # Tells one agent of a user's from another, if it can be told.
    holder: str
    # False if AFTERWORD_CAPTURE is off where the request comes from.
    capture: bool
    rights: Rights
    store: ScopedStore
    private_values: PrivateValues
    settings: Settings
    data_dir: DataDir
    # Updates a checkout's project after a change to its remote. That may need more than the caller's rights.
    follow_checkout: Callable[[Checkout], None]
