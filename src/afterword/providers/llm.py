"""What is asked of an LLM and what it answers, whether it is behind an API or an agent's program."""

from enum import Enum, auto
from typing import Any, NamedTuple, Protocol


class Ending(Enum):
    """Why a model stopped."""

    COMPLETE = auto()
    CUT_OFF = auto()
    # By the model or by a content filter.
    DECLINED = auto()
    OTHER = auto()


# In the words of all three APIs, in lower case.
_ENDINGS = {
    **dict.fromkeys(("", "stop", "end_turn", "stop_sequence", "eos", "eos_token"), Ending.COMPLETE),
    **dict.fromkeys(("length", "max_tokens", "model_context_window_exceeded"), Ending.CUT_OFF),
    **dict.fromkeys(
        ("refusal", "content_filter", "safety", "recitation", "language", "blocklist", "prohibited_content", "spii"),
        Ending.DECLINED,
    ),
}


class Question(NamedTuple):
    """A request to a model, in no provider's format."""

    system: str
    text: str
    # Of the JSON that is wanted.
    schema: dict[str, Any]
    # For the answer and the model's reasoning together.
    max_tokens: int


class Answer(NamedTuple):
    """A model's reply, in no provider's format."""

    text: str
    stop_reason: str
    # In and out together; 0 if the server does not say.
    tokens: int

    @property
    def ending(self) -> Ending:
        return _ENDINGS.get(self.stop_reason.lower(), Ending.OTHER)


class Llm(Protocol):
    """A model that answers one question at a time."""

    name: str
    # About how many tokens are sent along with each question.
    overhead_tokens: int

    def ask(self, question: Question) -> Answer:
        """Return the model's answer, or raise ProviderFailed."""


def count_tokens(usage: Any, *names: str) -> int:
    """Return the sum of the named token counts, without those that are missing or absurd."""
    counts = [usage.get(name) for name in names] if isinstance(usage, dict) else []
    return sum(count for count in counts if isinstance(count, int) and 0 < count < 10**9)
