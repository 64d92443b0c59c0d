"""Reads the plain-text transcripts that Cursor wrote before JSONL, as records of the JSONL format."""

import re
from collections.abc import Iterator

from afterword.agents.payload import Payload

# A user's line counts only after an empty one and before Cursor's tags, since a reply may quote YAML.
_SPEAKER = re.compile(r"(?:\A|(?<=\n\n))(user):\n(?=<|\[Image)|\A(user):\n|(?<=\n)(?:assistant|A):\n")
_MARK = re.compile(r"^\[(Thinking|Tool call|Tool result)\] ?", re.MULTILINE)
_ARGUMENT = re.compile(r"^  (\w+): ?", re.MULTILINE)


def text_records(text: str) -> Iterator[Payload]:
    """Yield a record for each message. Text that does not begin with the user's gives an empty payload."""
    text = text.replace("\r\n", "\n").lstrip()
    if not _SPEAKER.match(text):
        yield from [Payload(None)] if text else []
        return
    for is_user, said in _messages(text):
        content = said if is_user else list(_blocks(said))
        yield Payload({"role": "user" if is_user else "assistant", "message": {"content": content}})


def _messages(text: str) -> Iterator[tuple[bool, str]]:
    """Yield each message, and whether it is the user's."""
    speaker = _SPEAKER.match(text)
    while speaker:
        is_user = speaker[0].startswith("user")
        following = _SPEAKER.search(text, speaker.end())
        # What the user pasted may hold such a line too.
        if is_user and following and "<user_query>" in text[speaker.end() : following.start()]:
            following = _SPEAKER.search(text, max(speaker.end(), text.find("</user_query>", speaker.end())))
        yield is_user, text[speaker.end() : following.start() if following else None]
        speaker = following


def _blocks(said: str) -> Iterator[dict[str, object]]:
    """Yield a reply's text and tool calls.

    Where a thought or a result ends is not marked. Of a thought, only the first paragraph is left out, since the reply
    may follow. A result is left out whole, since it may hold a file that the capture rules forbid.
    """
    opening, *rest = _MARK.split(said)
    yield {"type": "text", "text": opening.strip()}
    for mark, body in zip(rest[::2], rest[1::2], strict=True):
        if mark == "Thinking":
            yield {"type": "text", "text": body.partition("\n")[2].strip()}
        elif mark == "Tool call":
            name, *arguments = _ARGUMENT.split(body)
            values = (value.strip() for value in arguments[1::2])
            yield {"type": "tool_use", "name": name.strip(), "input": dict(zip(arguments[::2], values, strict=True))}
