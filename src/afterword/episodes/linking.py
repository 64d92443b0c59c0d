"""Decides which earlier segment a segment goes on with.

Two pieces of work that are wrongly joined get a false goal, so a link needs more than one sign.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from afterword.episodes.episode import has_substance
from afterword.sessions.segments import Segment
from afterword.sessions.subjects import distinctive_files, is_feature_branch, name_other_tickets

_MIN_SCORE = 0.99
_EPISODES_OF_A_COMMON_TERM = 4
_distinctive = lru_cache(maxsize=256)(distinctive_files)


def find_predecessor(
    segment: Segment, candidates: Sequence[Segment], offered: Segment | None, openers: Sequence[Segment]
) -> Segment | None:
    """Return the candidate whose work the segment goes on with, or None if it starts new work.

    `candidates` are earlier segments, the last active first. `offered` is the one whose handoff its session took.
    `openers` are the first segments of recent episodes.
    """
    if segment.given_plan:
        return _planned_predecessor(segment, candidates)
    nearest = offered or next((each for each in candidates if _is_in_reach(segment, each)), None)
    # The words that many of the project's episodes have tell none apart.
    terms = {term for term in segment.terms if sum(term in each.terms for each in openers) < _EPISODES_OF_A_COMMON_TERM}
    has_ticket = any(term.startswith("#") for term in segment.terms)
    best, best_score = None, 0.0
    for candidate in [offered, *candidates] if offered else candidates:
        is_nearest = candidate is nearest
        if has_ticket and name_other_tickets(segment.terms, candidate.terms):
            continue
        if is_nearest or segment.carries_on or _have_anything_in_common(segment, terms, candidate):
            score = _score(segment, terms, candidate, is_nearest=is_nearest, is_offered=candidate is offered)
            if score >= _MIN_SCORE and score > best_score:
                best, best_score = candidate, score
    return best


def _planned_predecessor(segment: Segment, candidates: Sequence[Segment]) -> Segment | None:
    """Return the segment that wrote this one's plan, or that shares its branch and a file. Else it is new work."""
    planning = (each for each in candidates if each.last_plan == segment.given_plan)
    on_its_branch = (each for each in candidates if _share_a_branch(segment, each) and segment.files & each.files)
    return next(planning, None) or next(on_its_branch, None)


def is_unfinished(segment: Segment) -> bool:
    """Return whether a segment left its work open."""
    return segment.has_work_left or bool(segment.failing)


def _is_in_reach(segment: Segment, earlier: Segment) -> bool:
    """Return whether "continue" in the segment could mean the earlier one."""
    return earlier.worktree == segment.worktree and earlier.session != segment.session and has_substance(earlier)


def _have_anything_in_common(segment: Segment, terms: set[str], earlier: Segment) -> bool:
    shares_words = not (terms.isdisjoint(earlier.terms) and terms.isdisjoint(earlier.other_terms))
    return shares_words or not segment.files.isdisjoint(earlier.files) or _share_a_branch(segment, earlier)


def _share_a_branch(segment: Segment, earlier: Segment) -> bool:
    return segment.branch == earlier.branch and is_feature_branch(segment.branch)


def _score(segment: Segment, terms: set[str], earlier: Segment, *, is_nearest: bool, is_offered: bool) -> float:
    """Return how strongly the signs say that the segment goes on with the earlier one."""
    files, earlier_files = _distinctive(segment.files), _distinctive(earlier.files)
    shared_files = _share(files, earlier_files)
    asked_for = _continue_score(segment, earlier, shared_files, is_nearest=is_nearest)
    if segment.names_no_subject:
        # Such as "commit this" or "fix the review's comments".
        is_follow_up = is_nearest and (shared_files >= 0.5 or (not files and (is_offered or bool(segment.commits))))
        return max(asked_for, 1.0 + shared_files / 4 if is_follow_up or _share_a_branch(segment, earlier) else 0.0)
    score = _subject_score(terms, earlier) + 0.5 * shared_files
    if _share_a_branch(segment, earlier):
        score += 0.5
    elif files and earlier_files and not shared_files:
        score -= 0.3
    if is_unfinished(earlier):
        score += 0.2 if is_offered else 0.1
        score += 0.35 if _meets_its_failure(segment, earlier) else 0.0
    else:
        score -= 0.4 if earlier.commits else 0.25
    if not asked_for:
        return score
    # A few words may only qualify "continue". If they name other work, that scores more.
    return max(score + 0.3, asked_for - 0.3 if len(segment.terms) <= 2 or shared_files else 0.0)


def _continue_score(segment: Segment, earlier: Segment, shared_files: float, *, is_nearest: bool) -> float:
    """Return how likely the earlier segment is the one that a request to continue means, or 0 if it is none."""
    if not segment.carries_on:
        return 0.0
    if is_unfinished(earlier) and shared_files:
        return 1.5 + shared_files + (0.1 if is_nearest else 0.0)
    if is_nearest:
        return 1.5 if is_unfinished(earlier) else 1.3
    return 0.0


def _subject_score(terms: set[str], earlier: Segment) -> float:
    """Return from 0 to 1.2 how far a request's terms name the earlier one's subject."""
    shared = (terms & earlier.terms) | (terms & earlier.other_terms)
    # One shared word is often chance.
    weight = 1.2 if len(shared) > 1 else 0.6
    return weight * len(shared) / max(len(terms), 1)


def _share(ours: Iterable[str], theirs: Iterable[str]) -> float:
    """Return the part of the smaller set that the other has too."""
    ours, theirs = set(ours), set(theirs)
    return len(ours & theirs) / min(len(ours), len(theirs)) if ours and theirs else 0.0


def _meets_its_failure(segment: Segment, earlier: Segment) -> bool:
    """Return whether the segment got one of the earlier one's failing commands to pass, or ran into the same error."""
    errors = {error for failure in segment.failing for error in failure.errors[:1]}
    return any(
        failure.is_settled_by(list(segment.passed)) or not errors.isdisjoint(failure.errors[:1])
        for failure in earlier.failing
    )
