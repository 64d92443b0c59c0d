"""The local store's part of a purge."""

from pathlib import Path

from afterword.store.local.journal import Journal
from afterword.store.purge import wiki
from afterword.store.purge.plan import PurgePlan
from afterword.store.purge.records import erased_file
from afterword.store.purge.scan import Scanner


def purge_wiki(root: Path, plan: PurgePlan) -> None:
    """Purge git's history and the wiki's files. Do it before the journal, which alone says whose each file was."""
    plan.traces.git_commits = wiki.purge_history(root, plan)
    if plan.traces.git_commits or plan.traces.memories or Scanner(plan.samples).finds_in_history(root):
        wiki.forget_unreachable(root)
    plan.traces.wiki_files = wiki.purge_files(root, plan)


def purge_history_again(root: Path, plan: PurgePlan) -> None:
    """Purge git's history of what has come back since an earlier purge."""
    if wiki.purge_history(root, plan):
        wiki.forget_unreachable(root)


def purge_journal(journal: Journal, plan: PurgePlan) -> None:
    """Purge the journal's closed segments, the last one first.

    What a crash then leaves can be replayed, and still has a secret's first mention.
    """
    for segment in reversed([each for each in journal.segments() if each < journal.end.segment]):
        journal.rewrite(segment, plan.revised, lambda line: erased_file("", line, plan.eraser))
