"""Redacts an event as a whole, since one part can give away a secret in another."""

from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

from msgspec.structs import replace

from afterword.model.event import Action, Kind, RawEvent
from afterword.redaction.cleaning import clean_captured, readable, without_base64
from afterword.redaction.redact import Secret, find_secrets, masked, searchable, with_marks, without_escaped_colours
from afterword.redaction.rules import command_output, unlabelled
from afterword.redaction.rules.command_output import SecretRequest
from afterword.redaction.rules.rule import EncodedText
from afterword.redaction.rules.shapes import Shape, is_passphrase, shape_of
from afterword.redaction.rules.values import is_random
from afterword.redaction.vocabulary import is_common
from afterword.text.numbering import item_spans

# How many different secrets of one event are looked for in the rest of it.
MAX_REPEATED = 200
_MIN_REPEATED_CHARS = 7
_MAX_REPEATED_CHARS = 2000
_UNLABELLED = (
    (unlabelled.WORD, unlabelled.in_word),
    (unlabelled.GROUPS, unlabelled.in_groups),
)


def secret_values(raw: RawEvent) -> set[str]:
    """Return the secrets in an event that are distinctive enough to be replaced wherever else they occur."""
    texts = readable(raw.subject), readable(raw.text)
    values = _mark_names_by_value(texts, _find_in_event(raw, *texts))
    return {value for value in values if shape_of(value) > Shape.PLAIN or is_passphrase(value) or is_random(value)}


def clean_event(raw: RawEvent) -> RawEvent:
    """Return the event with its subject and text cleaned for storage, and its secrets replaced in its plan too."""
    texts = readable(raw.subject), readable(raw.text)
    found = _find_in_event(raw, *texts)
    if not any(found):
        return replace(raw, subject=without_base64(texts[0]), text=without_base64(texts[1]))
    values = _mark_names_by_value(texts, found)

    def clean_part(text: str, secrets: Iterable[Secret] = ()) -> str:
        text = without_escaped_colours(text)
        return clean_captured(with_marks(text, [*secrets, *_find_repeats(text, values)]))

    plan = tuple(replace(step, text=clean_part(step.text)) for step in raw.plan)
    return replace(raw, subject=clean_part(texts[0], found[0]), text=clean_part(texts[1], found[1]), plan=plan)


def _find_in_event(raw: RawEvent, subject: str, text: str) -> tuple[list[Secret], list[Secret]]:
    """Return the secrets in the subject and in the text."""
    subject, text = without_escaped_colours(subject), without_escaped_colours(text)
    in_subject, in_text = _find_in_part(subject), _find_in_part(text)
    request = _classify_call(raw, subject) if raw.kind is Kind.TOOL else SecretRequest.UNRELATED
    if request is not SecretRequest.UNRELATED:
        in_subject += [Secret(*span, "secret") for span in command_output.in_request(searchable(subject), request)]
        in_text += [Secret(*span, "secret") for span in command_output.in_output(searchable(text), request, subject)]
    if raw.kind is Kind.PROMPT:
        in_text += _find_in_typed(text, [(0, len(text))])
    elif raw.action is Action.QUESTION:
        in_text += _find_in_typed(text, item_spans(text))
    return in_subject, in_text


def _find_in_typed(text: str, messages: list[tuple[int, int]]) -> list[Secret]:
    """Return the secrets that the person gave as a short message. `messages` has the start and end of each."""
    view = masked(text)
    return [
        Secret(offset + start, offset + end, "secret")
        for offset, stop in messages
        for start, end in unlabelled.in_short_message(view[offset:stop])
    ]


def _classify_call(raw: RawEvent, subject: str) -> SecretRequest:
    """Return whether a tool call asks for a secret, mentions one, or has nothing to do with any."""
    if raw.action is Action.COMMAND:
        return command_output.classify_command(subject)
    if raw.action in (Action.READ, Action.EDIT):
        return command_output.classify_file(raw.files[0]) if raw.files else SecretRequest.UNRELATED
    if raw.tool:
        return command_output.classify_tool(raw.tool, subject)
    # Where a call came as one text, its first line is likely to be the command.
    return command_output.classify_command(raw.text[:2000].partition("\n")[0])


def _find_in_part(text: str) -> list[Secret]:
    """Return the secrets that a subject or a text gives away, and those that are recognised by their look alone."""
    if not text:
        return []
    secrets = find_secrets(text)
    view = EncodedText(searchable(text))
    for pattern, find in _UNLABELLED:
        for match_start, _, _, match_end in view.matches(pattern):
            for start, end in find(view.text, match_start, match_end):
                secrets.append(Secret(start, end, "secret"))
    return secrets


def _mark_names_by_value(texts: tuple[str, str], found: tuple[list[Secret], list[Secret]]) -> dict[str, str]:
    """Return each secret's text, also as a URL spells it, with the name for its mark."""
    values: dict[str, str] = {}
    for text, secrets in zip(map(without_escaped_colours, texts), found, strict=True):
        for start, end, name in secrets:
            if _MIN_REPEATED_CHARS <= end - start <= _MAX_REPEATED_CHARS and len(values) < MAX_REPEATED:
                value = text[start:end]
                spellings = (value,) if " " in value else (value, unquote(value), quote(value, safe=""))
                for spelling in spellings:
                    values.setdefault(spelling, name)
    # With `POSTGRES_PASSWORD=postgres`, the word's other uses are no leak.
    return {value: name for value, name in values.items() if len(value) >= _MIN_REPEATED_CHARS and not is_common(value)}


def _find_repeats(text: str, values: dict[str, str]) -> Iterator[Secret]:
    """Yield each place where one of the values stands. A plain word counts only where it is a whole word."""
    view = masked(text)
    for value, name in values.items():
        start = view.find(value)
        while start >= 0:
            end = start + len(value)
            if not value.isalpha() or not (view[start - 1 : start].isalpha() or view[end : end + 1].isalpha()):
                yield Secret(start, end, name)
            start = view.find(value, end)
