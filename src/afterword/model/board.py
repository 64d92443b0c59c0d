"""The board: what agents that work side by side tell each other."""

from datetime import datetime

from afterword.model.card import Card


class Signal(Card, frozen=True, kw_only=True, tag="signal"):
    text: str
    expires: datetime


# What a project's home keeps, and its relays cache.
BoardCard = Signal
# What each server keeps for itself.
OwnBoardCard = Signal
