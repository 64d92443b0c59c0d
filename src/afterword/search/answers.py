"""Makes hits of a search's candidates: each with the paragraphs that answer, none a repeat, the last word first."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from afterword.model.event import Event
from afterword.search import excerpts, retractions
from afterword.search.excerpts import Paragraph
from afterword.search.query import EpisodeName, Hit
from afterword.search.selection import Candidate
from afterword.store.corpus import Passage
from afterword.text import prose
from afterword.text.strings import clip, headline

# Results share their space: this much for each one's title and text, and at most that much for one text.
BYTES_PER_RESULT, MAX_ANSWER_BYTES = 800, 2000
_MIN_TITLE_BYTES, _MAX_TITLE_BYTES = 16, 70
# A later result with this share of an earlier one's score is as good.
NEAR_EQUAL = 0.9
# Paragraphs with this share of their terms in common are on one subject.
_SAME_SUBJECT = 0.4


@dataclass
class _Answer:
    """A turn's hit while its text is put together. The first of the paragraphs `shown` is its point."""

    candidate: Candidate
    event: Event
    shown: list[Paragraph]
    spare: list[Paragraph]

    @property
    def hit(self) -> Hit:
        return self.candidate.hit

    def is_same_work(self, other: "_Answer") -> bool:
        is_same_episode = self.hit.episode is not None and self.hit.episode == other.hit.episode
        return is_same_episode or self.event.session == other.event.session

    def repeats(self, paragraph: Paragraph) -> bool:
        return any(excerpts.repeats(paragraph.terms, each.terms) for each in self.shown)

    def is_later_word_than(self, other: "_Answer") -> bool:
        """Return whether it is later than the other, on the same subject, and nearly as good."""
        ours, theirs = self.shown[0].terms, other.shown[0].terms
        is_same_subject = len(ours & theirs) >= _SAME_SUBJECT * max(len(ours), len(theirs))
        is_later = self.event.order > other.event.order
        return is_later and is_same_subject and self.hit.score >= NEAR_EQUAL * other.hit.score


def choose(
    candidates: Iterable[Candidate],
    limit: int,
    episode_of: Callable[[Event], EpisodeName | None],
    is_wrong: Callable[[Event], bool],
) -> list[Hit]:
    """Return up to `limit` hits, best first. The candidates come in that order too."""
    others: list[Hit] = []
    answers: list[_Answer] = []
    for candidate in candidates:
        if len(others) + len(answers) == limit:
            break
        hit = candidate.hit
        if answer := _answer(candidate):
            hit.episode = episode_of(answer.event)
            _add(answer, answers)
        elif _is_worth_showing(hit.passage, others):
            hit.episode = episode_of(item) if isinstance(item := hit.passage.item, Event) else None
            hit.warnings += _marked_wrong([hit.passage], is_wrong)
            others.append(hit)
    _fill(answers)
    for answer in answers:
        _finish(answer)
    _put_last_word_first(answers)
    for answer in answers:
        answer.hit.warnings += _marked_wrong((each.passage for each in answer.shown), is_wrong)
    return sorted([*others, *(each.hit for each in answers)], key=lambda hit: -hit.score)


def _answer(candidate: Candidate) -> _Answer | None:
    """Return a candidate's answer with its best paragraph, or None if the agent said nothing of substance."""
    paragraphs = excerpts.paragraphs(candidate.answers, candidate.term_shares)
    for at, paragraph in enumerate(paragraphs):
        if paragraph.says_something and isinstance(event := paragraph.passage.item, Event):
            candidate.hit.asked = _what_was_asked(candidate.prompt)
            return _Answer(candidate, event, [paragraph], paragraphs[at + 1 :])
    return None


def _is_worth_showing(passage: Passage, hits: Iterable[Hit]) -> bool:
    if not isinstance(passage.item, Event):
        return True
    shown = ((hit.passage.item.session, hit.passage.text) for hit in hits)
    return not prose.is_filler(passage.text) and (passage.item.session, passage.text) not in shown


def _add(answer: _Answer, answers: list[_Answer]) -> None:
    """Add an answer, unless it repeats another's point. Then the later of the two stays, if it is as good."""
    for at, other in enumerate(answers):
        if answer.is_same_work(other) and other.repeats(answer.shown[0]):
            if answer.is_later_word_than(other):
                answer.hit.parts["last word"] = other.hit.score - answer.hit.score
                answers[at] = answer
            return
    answers.append(answer)


def _fill(answers: list[_Answer]) -> None:
    """Add the best further paragraphs to the answers, as far as their shared space goes."""
    bytes_left = sum(BYTES_PER_RESULT - len(each.hit.asked.encode()) - each.shown[0].size for each in answers)
    spare = [(paragraph, answer) for answer in answers for paragraph in answer.spare]
    spare.sort(key=lambda pair: -(pair[0].score + pair[1].hit.score))
    for paragraph, answer in spare:
        if paragraph.size > bytes_left or paragraph.size + sum(each.size for each in answer.shown) > MAX_ANSWER_BYTES:
            continue
        is_repeat = any(other.repeats(paragraph) for other in answers if answer.is_same_work(other))
        if not is_repeat and paragraph.says_something:
            answer.shown.append(paragraph)
            bytes_left -= paragraph.size


def _finish(answer: _Answer) -> None:
    """Give an answer's hit its text, and a warning for what was taken back."""
    answer.hit.passage = Passage(answer.event, excerpts.join(answer.shown))
    admissions = answer.candidate.retractions
    warnings = (
        retractions.warning(event, each.text, admissions)
        for each in answer.shown
        if isinstance(event := each.passage.item, Event)
    )
    answer.hit.warnings = list(dict.fromkeys(filter(None, warnings)))


def _marked_wrong(passages: Iterable[Passage], is_wrong: Callable[[Event], bool]) -> list[str]:
    """Return a warning for each of the passages' events that has been marked as wrong."""
    ids = dict.fromkeys(item.id for item, _ in passages if isinstance(item, Event) and is_wrong(item))
    return [f"Marked as wrong: do not rely on what {id} says." for id in ids]


def _put_last_word_first(answers: list[_Answer]) -> None:
    """Raise each answer's score just above those of the earlier ones that it follows up or takes back."""
    for answer in sorted(answers, key=lambda each: each.event.order):
        ids = {paragraph.passage.item.id for paragraph in answer.shown}
        earlier = [
            other.hit.score
            for other in answers
            if other is not answer
            and (answer.is_later_word_than(other) or any(id in text for id in ids for text in other.hit.warnings))
        ]
        if earlier and max(earlier) >= answer.hit.score:
            gain = max(earlier) * 1.001 - answer.hit.score
            answer.hit.parts["last word"] = answer.hit.parts.get("last word", 0) + gain


def _what_was_asked(prompt: Passage | None) -> str:
    """Return a prompt as a title, or an empty string if it names no subject."""
    if prompt is None or not isinstance(prompt.item, Event):
        return ""
    text = headline(prose.plan_in(prompt.item.text)) if prompt.item.by_machine else prompt.text
    if len(text.encode()) < _MIN_TITLE_BYTES or prose.is_filler(text) or prose.is_answer(text):
        return ""
    return clip(text, len(text.encode()[:_MAX_TITLE_BYTES].decode(errors="ignore")))
