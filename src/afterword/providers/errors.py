"""The errors of providers, whether they embed or chat."""

from afterword.model.errors import ErrorCode, Unavailable


class ProviderFailed(Unavailable):
    """A provider gave no result.

    `pause` is how many seconds to leave the provider alone; infinite where only a person can help.
    """

    def __init__(self, cause: str, *, fix: str = "", pause: float = float("inf"), may_be_charged: bool = False) -> None:
        super().__init__(cause, fix=fix)
        self.pause, self.may_be_charged = pause, may_be_charged


class ModelDamaged(ProviderFailed):
    """The files of a local model cannot be loaded."""

    code = ErrorCode.MODEL_DAMAGED


class RequestRefused(ProviderFailed):
    """The request gave no result. That is the fault of its text only if a request with another text works."""


class AnswerCutOff(RequestRefused):
    """The answer, with the model's reasoning, did not fit the tokens that it was allowed."""


class TextRefused(ProviderFailed):
    """The provider works, but not on this input."""
