"""Finds what a request is about: its terms, which tell subjects apart, and a title."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from afterword.text import prose
from afterword.text.lazy_regex import lazy_regex
from afterword.text.strings import clip, sentences
from afterword.text.terms import content_terms

MAX_TITLE_CHARS = 80
_MAX_TERMS = 40
# Every piece of work has these words, so they name none.
_ROUTINE = frozenset(
    content_terms(
        """action add again already attached back binary branch carry change changelog check ci code commit continue
        create current data do done dont error everything fail failure file finish first fix following get go good
        great help implement implementation issue let lets like log look make merge need new next ok okay one open
        pass pasted plan please pls pr pull push really request retry review run see start still sure test thank
        thing think try update use verify want work yes
        コミット プッシュ レビュー エラー 修正 確認 作成 実行 実装"""
    )
)
_URL = lazy_regex(r"\bhttps?://\S+")
_FOLDERS = lazy_regex(r"(?<![\w./-])[@~]?/?(?:[\w.-]+/){2,}(?=[\w.-])|(?<![\w./-])@?[\w.-]+/(?=[\w-]+\.\w)", re.ASCII)
_DOCUMENT_NAME = lazy_regex(r"(?<![\w.-])(?:\d{4}-\d\d-\d\d-)?([\w-]+)\.md\b", re.ASCII)
_TICKET = lazy_regex(r"(?<![\w&/])#\d{1,7}\b")
_SLASH_COMMAND = lazy_regex(r"/[\w:.-]+(?:\s+|$)")
# Japanese writes its grammar in hiragana.
_HIRAGANA = lazy_regex("[\u3040-\u309f]")
_PLAN_LABEL = lazy_regex(r"(?i)^(?:implementation )?plan\s*[:：—–-]\s*")
_HEADING = lazy_regex(r"^#{1,3} +(.+)", re.MULTILINE)
_LASTING_BRANCH = lazy_regex(
    r"|HEAD|main|master|trunk|dev(?:elop(?:ment)?)?|next|stable|staging|prod(?:uction)?|hotfix|release(?:[/-]v?\d.*)?"
)
_GENERIC_HEADINGS = ("plan", "context", "summary", "overview", "steps", "goal", "implementation plan")
# Nearly any work may change these.
_COMMON_FILE = lazy_regex(
    r"(?i)(?:^|/)(?:change(?:log|s)|readme|agents|claude|package(?:-lock)?|pnpm-lock|pyproject|cargo|go|\.gitignore)"
    r"(?:\.(?:md|json|ya?ml|toml|mod|sum))?$|\.lockb?$"
)


def subject_terms(text: str, limit: int = _MAX_TERMS) -> list[str]:
    """Return the first distinct terms of a text that may name its subject."""
    terms = dict.fromkeys([*_TICKET.findall(text), *content_terms(_without_locations(_URL.sub(" ", text)))])
    return [term for term in terms if _may_name_a_subject(term)][:limit]


def _without_locations(request: str) -> str:
    """Return a request without what many share: a slash command, and the folders of the files that it names."""
    if command := _SLASH_COMMAND.match(request):
        request = request[command.end() :]
    # The patterns are slow, and most requests have neither.
    if "/" in request:
        request = _FOLDERS.sub("", request)
    return _DOCUMENT_NAME.sub(r"\1", request) if ".md" in request else request


def _may_name_a_subject(term: str) -> bool:
    is_grammar = not term.isascii() and _HIRAGANA.search(term)
    return len(term) > 1 and term not in _ROUTINE and not term.isdigit() and not is_grammar


def name_other_tickets(terms: Iterable[str], other_terms: Iterable[str]) -> bool:
    """Return whether both name tickets, such as #412, and none of the same."""
    ours, theirs = ({term for term in each if term.startswith("#")} for each in (terms, other_terms))
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def is_feature_branch(branch: str) -> bool:
    """Return whether a branch is likely to be for one piece of work."""
    return not _LASTING_BRANCH.fullmatch(branch)


def file_terms(paths: Iterable[str]) -> set[str]:
    """Return the terms in the files' names, by which a request may refer to them."""
    return {term for path in paths for term in subject_terms(PurePosixPath(path).stem)}


def distinctive_files(paths: Iterable[str]) -> set[str]:
    """Return the paths that say something about which work changed them."""
    return {path for path in paths if not _COMMON_FILE.search(path)}


def plan_title(plan: str) -> str:
    """Return a plan's first heading as a title, or an empty string if that could head any plan."""
    heading = _HEADING.search(plan, 0, 500)
    title = _PLAN_LABEL.sub("", heading[1].strip("*# ")) if heading else ""
    return "" if title.lower() in _GENERIC_HEADINGS else clip(title, MAX_TITLE_CHARS)


def request_title(request: str) -> str:
    """Return the first sentence of a request that names a subject, without links, folders or a slash command."""
    text = _URL.sub(lambda url: " ".join(url[0].rstrip("/").split("/")[-2:]), prose.without_paste_note(request))
    if len(text) > MAX_TITLE_CHARS or text.startswith(("/", "@")):
        text = _without_locations(text)
    if len(text) <= MAX_TITLE_CHARS:
        return text
    named = (each for each in sentences(text) if len(subject_terms(each, 2)) == 2)
    return clip(next(named, text).rstrip(":"), MAX_TITLE_CHARS)
