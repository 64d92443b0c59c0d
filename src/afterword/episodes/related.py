"""Finds the earlier episodes that each episode is related to. Only earlier ones, so new work changes no old page."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from afterword.episodes.episode import Episode
from afterword.sessions.subjects import distinctive_files, is_feature_branch

MAX_RELATED = 3
# Of the episodes that changed a file or were on a branch, only the last few are compared.
_LAST_COMPARED = 5
_MIN_SHARE = 0.25


def related_episodes(episodes: Iterable[Episode]) -> dict[str, list[Episode]]:
    """Return by episode id the earlier ones that were on its feature branch or changed many of its files."""
    ordered = sorted(episodes, key=lambda each: (each.started, each.id))
    on_branch: defaultdict[str, list[int]] = defaultdict(list)
    changed_file: defaultdict[str, list[int]] = defaultdict(list)
    related = {}
    for position, episode in enumerate(ordered):
        files = distinctive_files(path for segment in episode.segments for path in segment.files)
        shared = Counter(earlier for path in files for earlier in changed_file[path][-_LAST_COMPARED:])
        scores = {earlier: count / len(files) for earlier, count in shared.items()}
        for branch in {segment.branch for segment in episode.segments if is_feature_branch(segment.branch)}:
            scores |= {earlier: scores.get(earlier, 0) + 1 for earlier in on_branch[branch][-_LAST_COMPARED:]}
            on_branch[branch].append(position)
        for path in files:
            changed_file[path].append(position)
        ranked = sorted(((score, earlier) for earlier, score in scores.items() if score >= _MIN_SHARE), reverse=True)
        related[episode.id] = [ordered[earlier] for _, earlier in ranked[:MAX_RELATED]]
    return related
