"""Goes down a ranking, and reads what each result may show: a turn's answer, or the very passage that matched."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np

from afterword.model.event import WRITTEN_BY_AGENT, Event, Kind
from afterword.model.vectors import Mask, Rows
from afterword.search import retractions
from afterword.search.features import RankingFeatures
from afterword.search.filters import RowFilter
from afterword.search.query import Hit, Query
from afterword.search.ranking import Ranking
from afterword.store.corpus import Corpus, Passage, rows_of_turn
from afterword.text import prose

# How many passages are read of the best turns, and of each of the others.
_PASSAGES_OF_THE_BEST, _PASSAGES_OF_THE_REST = (5, 5, 4, 3, 3), 2
# The share of a query from which a passage holds all of it.
_WHOLE = 0.95
_QUESTION = re.compile(r"(?i)[?？]\s*$|^\s*(?:why|how|what|which|when|where|who)\b")
_ASKS_FOR_THE_USERS_WORDS = re.compile(r"(?i)\b(?:I|the user) (?:say|said|ask|tell|told|mention|write|wrote)")


@dataclass
class Candidate:
    """A possible result. Its hit has the passage that matched, which is shown if its turn has no answer."""

    hit: Hit
    # The agent's best passages of the turn, in order and with their scores.
    answers: list[tuple[Passage, float]] = field(default_factory=list)
    prompt: Passage | None = None
    term_shares: Mapping[str, float] = field(default_factory=dict)
    # The project's passages that take something back, and may bear on the query.
    retractions: Sequence[Passage] = ()


class _Choice(NamedTuple):
    """A position in a ranking, and whether its turn's answer stands in for it."""

    position: int
    row: int
    wants_answer: bool


class Selection:
    """Picks one search's candidates from one corpus."""

    def __init__(
        self, corpus: Corpus, row_filter: RowFilter, query: Query, found: RankingFeatures, meaning_weight: float
    ) -> None:
        self._corpus, self._row_filter, self._query, self._found = corpus, row_filter, query, found
        self._meaning_weight = meaning_weight
        self._agent_types = [corpus.code(kind) for kind in WRITTEN_BY_AGENT]

    def best(self, ranked: Ranking, paths: Mapping[int, str], count: int) -> list[Candidate]:
        """Return up to `count` candidates, best first. `paths` says how the graph reached a row."""
        candidates: list[Candidate] = []
        seen: set[tuple[str, str]] = set()
        choices = self._choices(ranked)
        while batch := list(islice(choices, count - len(candidates))):
            for choice, candidate in self._read(batch):
                item, text = candidate.hit.passage
                # An agent says "Now let's run the tests" many times in one session.
                key = (item.session or item.id, text)
                is_filler = isinstance(item, Event) and prose.is_filler(text)
                if candidate.answers or not (key in seen or is_filler):
                    seen.add(key)
                    parts = {name: float(values[choice.position]) for name, values in ranked.parts.items()}
                    candidate.hit.parts, candidate.hit.via = parts, paths[choice.row] if parts.get("graph") else ""
                    candidates.append(candidate)
        if sessions := {each.hit.passage.item.session or "" for each in candidates if each.answers}:
            taken_back = retractions.find(self._corpus, self._query, sessions, self._found.rows)
            for each in candidates:
                each.retractions = taken_back
        return candidates

    def _choices(self, ranked: Ranking) -> Iterator[_Choice]:
        """Yield what to show, best first: each turn's answer, event and memory once, within each session's limit."""
        order = np.lexsort((-ranked.rows, -ranked.scores))
        rows = ranked.rows[order]
        held = self._corpus.passages.take(rows)
        is_page = self._corpus.versions["is_generated"][held["version"]]
        is_wanted = self._is_wanted_itself(rows)
        sources: set[int] = set()
        turns: set[int] = set()
        sessions: Counter[int] = Counter()
        prompt = self._corpus.code(Kind.PROMPT)
        columns = (held[name].tolist() for name in ("source", "turn", "session", "type"))
        for at, (source, turn, session, kind) in enumerate(zip(*columns, strict=True)):
            if session and sessions[session] >= self._query.per_session:
                continue
            row = int(rows[at])
            if is_wanted[at] and source not in sources and not (is_page[at] and self._only_restates(row, rows)):
                sources.add(source)
                sessions[session] += 1
                yield _Choice(int(order[at]), row, wants_answer=False)
            leads_to_answer = not is_wanted[at] or (kind == prompt and not self._query.filters.types)
            if leads_to_answer and turn not in turns and sessions[session] < self._query.per_session:
                turns.add(turn)
                if source not in sources or len(self._agent_rows(turn)):
                    sources.add(source)
                    sessions[session] += 1
                    yield _Choice(int(order[at]), row, wants_answer=True)

    def _is_wanted_itself(self, rows: Rows) -> Mask:
        """Return which rows are shown as they are: memories, and prompts and tool calls that were asked for."""
        held, found, text = self._corpus.passages.take(rows), self._found, self._query.text
        is_of_the_agent = np.isin(held["type"], self._agent_types)
        is_prompt = held["type"] == self._corpus.code(Kind.PROMPT)
        is_wanted: Mask = held["version"] > 0
        if self._query.filters.types or found.asks_for_a_time:
            return is_wanted | ~is_of_the_agent
        if _ASKS_FOR_THE_USERS_WORDS.search(text):
            is_wanted |= is_prompt
        if not _QUESTION.search(text):
            coverage = found.words.coverage[rows]
            is_taken_up = np.isin(held["turn"], held["turn"][is_of_the_agent & (coverage > 0)])
            is_exact = np.isin(rows, found.rows[found.exact >= _WHOLE])
            is_wanted |= ~is_of_the_agent & (is_exact | ((coverage >= _WHOLE) & ~(is_prompt & is_taken_up)))
        return is_wanted

    def _only_restates(self, page: int, ranked_rows: Rows) -> bool:
        """Return whether a session's page, which was not asked for, matches mostly by what its events say too."""
        if self._query.filters.types or self._found.asks_for_a_time:
            return False
        passages, words = self._corpus.passages, self._found.words

        def has_an_event(rows: Rows) -> bool:
            of_the_session = rows[passages["session"][rows] == passages["session"][page]]
            return bool((passages["version"][of_the_session] == 0).any())

        if not has_an_event(ranked_rows):
            return False
        if words.coverage[page] < 1 / 2:
            return True
        own_terms = (term for term, rows in words.holders.items() if page in rows and not has_an_event(rows))
        return sum(words.shares[term] for term in own_terms) < 1 / 2

    def _agent_rows(self, turn: int) -> Rows:
        """Return the rows of a turn that the agent wrote, as far as the filters allow."""
        rows = rows_of_turn(self._corpus, turn)
        rows = rows[np.isin(self._corpus.passages["type"][rows], self._agent_types)]
        return rows[self._row_filter.allows(rows)]

    def _read(self, choices: Sequence[_Choice]) -> Iterator[tuple[_Choice, Candidate]]:
        """Yield each choice with its texts, unless it has been removed meanwhile."""
        passages = self._corpus.passages
        turns = [int(passages["turn"][each.row]) for each in choices if each.wants_answer]
        best, prompts = self._best_rows(turns)
        others = [*prompts.values(), *(row for scores in best.values() for row in scores)]
        texts = self._corpus.read([*(each.row for each in choices), *others])
        for choice in choices:
            if choice.row not in texts:
                continue
            candidate = Candidate(Hit(texts[choice.row], {}), term_shares=self._found.words.shares)
            if choice.wants_answer:
                turn = int(passages["turn"][choice.row])
                scored = ((texts[row], score) for row, score in best[turn].items() if row in texts)
                candidate.answers = [(passage, score) for passage, score in scored if _is_of_the_agent(passage)]
                candidate.prompt = texts.get(prompts.get(turn, -1))
            yield choice, candidate

    def _best_rows(self, turns: Sequence[int]) -> tuple[dict[int, dict[int, float]], dict[int, int]]:
        """Return by turn the scores of the rows that may answer, in the order of time, and the row of its prompt."""
        if not turns:
            return {}, {}
        corpus, words, vector = self._corpus, self._found.words, self._query.vector
        rows = np.concatenate([rows_of_turn(corpus, turn) for turn in turns])
        prompts = rows[(corpus.passages["type"][rows] == corpus.code(Kind.PROMPT)) & corpus.sees(rows)][::-1]
        # A prompt may be a plan of the agent's, which shows only once it is read.
        rows = rows[np.isin(corpus.passages["type"][rows], [*self._agent_types, corpus.code(Kind.PROMPT)])]
        rows = rows[self._row_filter.allows(rows)]
        held = corpus.passages.take(rows)
        scores = words.coverage[rows]
        if vector:
            scores += self._meaning_weight * corpus.similarity(vector, rows)
        best = {}
        for turn, count in zip(turns, chain(_PASSAGES_OF_THE_BEST, repeat(_PASSAGES_OF_THE_REST)), strict=False):
            own = np.flatnonzero(held["turn"] == turn)
            own = own[np.lexsort((-held["length"][own], -scores[own]))[:count]]
            own = own[np.lexsort((own, held["time"][own]))]
            best[turn] = dict(zip(rows[own].tolist(), scores[own].tolist(), strict=True))
        return best, dict(zip(corpus.passages["turn"][prompts].tolist(), prompts.tolist(), strict=True))


def _is_of_the_agent(passage: Passage) -> bool:
    """Return whether an agent wrote the passage. It did write a plan that a program sent as a prompt."""
    event = passage.item
    if not isinstance(event, Event):
        return False
    return event.kind in WRITTEN_BY_AGENT or (event.by_machine and bool(prose.plan_in(event.text)))
