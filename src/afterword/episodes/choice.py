"""Chooses the episode that a new session is told of."""

import os
from bisect import bisect
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from afterword.capture.ordering import MAX_TIME_AHEAD
from afterword.episodes.episode import Episode
from afterword.episodes.git_checks import local_branches
from afterword.model.project import Checkout
from afterword.sessions.subjects import is_feature_branch


class Location(NamedTuple):
    """Where a session works. All is empty for a caller that names a project, and works nowhere."""

    worktree: str = ""
    branch: str = ""
    # The folder at the repository's top that it is in, if it is not at the root.
    folder: str = ""

    @classmethod
    def of(cls, checkout: Checkout) -> "Location":
        return cls(checkout.root, checkout.branch, checkout.top_folder)


class Closeness(NamedTuple):
    """How close an episode is to a location. The first field counts most."""

    is_on_the_branch: bool
    is_in_the_worktree: bool
    is_in_the_folder: bool


def choose_episode(episodes: Sequence[Episode], location: Location, at: datetime) -> Episode | None:
    """Return the latest of the closest episodes. A mere question does not hide the work before it.

    `episodes` come with the last active first.
    """
    branches = cache(lambda: local_branches(location.worktree))
    has_own_work = is_feature_branch(location.branch) and any(e.latest.branch == location.branch for e in episodes)
    best, best_closeness = None, None
    # One that is dated far ahead had a wrong clock, and would hide all others until then.
    ahead = bisect(episodes, False, key=lambda each: each.last_active <= at + MAX_TIME_AHEAD)
    episodes = [*episodes[ahead:], *episodes[:ahead]]
    are_all_slight = all(each.is_slight for each in episodes)
    for episode in (each for each in episodes if are_all_slight or not each.is_slight):
        closeness = _closeness(episode, location, (lambda: None) if has_own_work else branches)
        if all(closeness):
            return episode
        if best_closeness is None or closeness > best_closeness:
            best, best_closeness = episode, closeness
    return best


def describe_choice(episode: Episode, location: Location) -> str:
    """Return why `choose_episode` chose this one, for the person."""
    closeness = _closeness(episode, location, lambda: None)
    facts = []
    if location.branch and episode.latest.branch:
        facts.append("on the same branch" if closeness.is_on_the_branch else "on another branch")
    if location.worktree:
        facts.append("in the same checkout" if location.worktree == episode.latest.worktree else "in another checkout")
    if any(location.folder in segment.folders for segment in episode.segments):
        facts.append("in the same folder")
    where = f": {', '.join(facts)}" if facts else ""
    state = "It was still open." if episode.is_open else "It was over, so it got only a few lines."
    return f"It was the latest of the work closest to this session{where}. {state}"


def is_parallel_work(episode: Episode, location: Location) -> bool:
    """Return whether the episode is on another branch in another worktree, and so may be somebody else's to finish."""
    closeness = _closeness(episode, location, lambda: None)
    return not (closeness.is_on_the_branch or closeness.is_in_the_worktree)


def _closeness(episode: Episode, location: Location, branches: Callable[[], set[str] | None]) -> Closeness:
    """Return how close the episode is. `branches` gives the checkout's branches, or None if they do not matter."""
    latest = episode.latest
    # A worktree that is not on this machine is no other place to go on with the work.
    is_in_the_worktree = location.worktree in ("", latest.worktree) or not os.path.isdir(latest.worktree)
    if not (location.branch and latest.branch):
        is_on_the_branch = is_in_the_worktree
    elif location.branch == latest.branch:
        is_on_the_branch = True
    else:
        # The person has only left a branch that they could go back to.
        known = branches() if is_in_the_worktree else None
        is_on_the_branch = known is not None and latest.branch not in known
    folders = {folder for segment in episode.segments for folder in segment.folders}
    return Closeness(
        is_on_the_branch, is_in_the_worktree, not (location.folder and folders) or location.folder in folders
    )
