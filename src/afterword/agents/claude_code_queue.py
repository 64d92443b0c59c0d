"""Follows Claude Code's queue of what was sent while it worked. Some versions record that nowhere else."""

from datetime import datetime

from msgspec.structs import replace

from afterword.agents.payload import Payload
from afterword.model.event import Kind, RawEvent
from afterword.text.strings import digest

# Older versions queue a background task's notice as JSON.
_NOTICES = ('{"task_id":', "<task-notification>")


class PromptQueue:
    """The queued prompts that have not appeared as a message or an attachment."""

    def __init__(self) -> None:
        self._waiting: list[RawEvent] = []
        self._absorbed: list[RawEvent] = []
        self._absorbed_at: datetime | None = None
        self._taken: set[str] = set()

    def read(self, record: Payload) -> None:
        """Apply a `queue-operation` record. One that names no text is about the oldest entry."""
        text = record["content"].content()
        operation = record.text("operation")
        if operation == "enqueue":
            self._taken.discard(text.strip())
            self._waiting.append(_queued_prompt(record, text))
        elif operation.startswith("pop"):  # The person took it back into the editor.
            self._waiting = [each for each in self._waiting if operation != "popAll" and each.text != text]
        elif operation in ("dequeue", "remove"):
            prompt = next((each for each in self._waiting if not text or each.text == text), None)
            if prompt:
                self._waiting.remove(prompt)
            if prompt and operation == "remove" and record.text("reason") in ("", "absorbed_mid_turn"):
                self._absorbed.append(prompt)
                self._absorbed_at = record.time("timestamp")

    def note_delivery(self, text: str) -> bool:
        """Note that a prompt has a record of its own. Return False if it was already taken from the queue."""
        text = text.strip()
        self._waiting = [each for each in self._waiting if each.text.strip() != text]
        self._absorbed = [each for each in self._absorbed if each.text.strip() != text]
        is_new = text not in self._taken
        self._taken.discard(text)
        return is_new

    def take_absorbed(self, reply_time: datetime | None) -> list[RawEvent]:
        """Return the prompts that went into the running turn without a record of their own, and forget them."""
        # An earlier reply can be written late, before the prompt's own record.
        if reply_time and self._absorbed_at and reply_time < self._absorbed_at:
            return []
        prompts = [each for each in self._absorbed if each.text and not each.text.startswith(_NOTICES)]
        self._absorbed = []
        self._taken.update(each.text.strip() for each in prompts)
        return prompts

    def undelivered(self) -> list[RawEvent]:
        """Return the prompts that the agent has not been seen to get, as at the end of a transcript."""
        prompts = (each for each in [*self._absorbed, *self._waiting] if not each.text.startswith(_NOTICES))
        return [replace(each, key=f"{each.key} waiting", is_waiting=True) for each in prompts]

    def end_turn(self) -> None:
        """Forget what was taken, so that the same words in a later turn count again."""
        self._taken.clear()


def _queued_prompt(record: Payload, text: str) -> RawEvent:
    return RawEvent(
        kind=Kind.PROMPT,
        session=record.text("sessionId"),
        key=digest("queued", record.text("timestamp"), text),
        time=record.time("timestamp"),
        text=text,
        is_queued=True,
    )
