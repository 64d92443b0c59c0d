"""How a provider fails, whether it embeds or chats."""

from afterword.model.errors import Unavailable


class ProviderFailed(Unavailable):
    """`pause` is how many seconds to leave the provider alone; infinite where only a person can help."""

    def __init__(self, cause: str, *, fix: str = "", pause: float = float("inf")) -> None:
        super().__init__(cause, fix=fix)
        self.pause = pause


class TextRefused(ProviderFailed):
    """The provider works, but not on this input."""
