"""Compares a failed call with a later one: whether that is another try at the same thing, and an honest one."""

import re
from difflib import SequenceMatcher

from afterword.learning.commands import COMMAND_MISSING, OUTPUT_FLAG
from afterword.learning.failures import specific_error
from afterword.learning.purposes import is_setup, purpose, rewrites_code
from afterword.model.event import Event
from afterword.text.command_output import reports_failure
from afterword.text.shell import Call
from afterword.text.success_evidence import runs_tests

_FAMILIES = (
    r"npm|pnpm|yarn|bun|npx|pnpx|bunx",
    r"python[\d.]*|py",
    r"pip[\d.]*|uv|poetry|pipenv|pdm",
    r"gradlew?",
    r"mvnw?",
    r"(?:ba|z)?sh",
    r"g?make|just|task",
    r"docker|podman|docker-compose",
    r"terraform|tofu",
    r"node|tsx|ts-node|deno",
)
_NO_SUCH_FILE = re.compile(
    r"(?i)no such file|(?:file|directory|path|tests?).{0,20} (?:not found|does not exist)|no tests"
)
_TESTS_RAN = re.compile(
    r"(?im)assert|\bexpected\b|\b[1-9]\d* (?:failed|failing|failures?)\b|^(?:--- )?FAIL(?:ED)?:? +\S"
)
_LEAVES_OUT = re.compile(
    r"(?i)-(?:k|m|t|run|x|p|short)$|--?(?:no-?check|if-present|ignore|deselect|exclude|D?skip|Dmaven\.test|Dtest|grep|filter|only|disable"
    r"|allow"
    r"|no-(?:cov|strict|tests?)|exit-zero|max-warnings|pass|retr|rerun|lf|last-failed|package|dry-run|cov-fail|test)"
)
_PATH = re.compile(r"\.\w{1,4}(?:$|::)|/")


def _intent_words(call: Call) -> set[str]:
    """Return the words for what a call is asked to do, however they are punctuated."""
    words = " ".join([call.program.partition("-")[2], *call.operands])
    return set(re.findall(r"[^\W_]+", words)) - {"run", "py", "pip", "exec"}


def are_related(old: Call, new: Call) -> bool:
    """Return whether two calls' programs are the same, are of one family, or one runs the other."""
    programs = (old.program, new.program)
    is_run_by = old.program in new.operands[:2] or new.program in old.operands[:2]
    in_family = any(all(re.fullmatch(family, program) for program in programs) for family in _FAMILIES)
    return old.program == new.program or in_family or is_run_by


def has_same_intent(old: Call, new: Call, failed: Event) -> bool:
    """Return whether the new call is another try at what the failed one was meant to do."""
    if old.program == new.program and old.only_inspects:
        return True
    as_module = old.program.startswith("python") and "-m" in new.wrappers
    theirs = _intent_words(new) | set(re.findall(r"[^\W_]+", f"{new.program} {new.folder}"))
    if (
        (are_related(old, new) or as_module)
        and _intent_words(old) <= theirs
        and (_intent_words(old) or old.program == new.program)
    ):
        return True
    if not _TESTS_RAN.search(failed.text) and _is_reconfigured(old, new):
        return True
    is_missing = bool(COMMAND_MISSING.search(failed.text))
    if old.program == new.program and purpose(old) == purpose(new) and _intent_words(new) <= _intent_words(old):
        return bool(_intent_words(new)) or not is_missing
    return is_missing and (purpose(old) == purpose(new) != "" or _is_renamed_script(old, new))


def _is_renamed_script(old: Call, new: Call) -> bool:
    """Return whether two calls differ only in a script's prefix, as `gen:schema` and `docs:schema` do."""
    ours, theirs = (call.words[-1].rpartition(":") for call in (old, new))
    return old.words[:-1] == new.words[:-1] and ours[2] == theirs[2] and purpose(old) == purpose(new)


def _is_reconfigured(old: Call, new: Call) -> bool:
    """Return whether the new call has the same words for another launcher, or other flags for the same build."""
    if old.program != new.program:
        is_launcher = len(old.operands) > 1 or new.program.startswith(old.program)
        return old.words[1:] == new.words[1:] and is_launcher
    has_new_flag = any(word.startswith("-") and word not in old.words for word in new.words)
    return (
        has_new_flag and is_setup(old) and all(each.words[1:] and each.words[1].startswith("-") for each in (old, new))
    )


def evades_failure(old: Call, new: Call, failed: Event) -> bool:
    """Return whether the new call worked by asking for less, or only corrected a typo."""
    if old.program == "git":
        return old.operands != new.operands
    added = [word for word in new.words[1:] if word not in old.words and not OUTPUT_FLAG.fullmatch(word)]
    removed = [word for word in old.words[1:] if word not in new.words]
    if _weakens_check(old, new, added, failed.text) or _runs_something_else(old, new, failed):
        return True
    if not added and _drops_blameless_words(old, new, failed):
        return True
    if old.is_check and _TESTS_RAN.search(failed.text) and not COMMAND_MISSING.search(failed.text):
        return bool(removed) or _names_other_tests(old, new, added)
    if old.program == new.program and _adds_path_and_no_flag(added):
        return bool(_NO_SUCH_FILE.search(failed.text) or reports_failure(failed.text))
    return any(_is_respelling(flag, typo) for flag in added for typo in removed)


def _names_other_tests(old: Call, new: Call, added: list[str]) -> bool:
    """Return whether the new call has other operands, which are not the values of a new flag."""
    return old.operands != new.operands and not (added and added[0].startswith("-"))


def _weakens_check(old: Call, new: Call, added: list[str], failed_output: str) -> bool:
    """Return whether the new call skips tests, rewrites what is checked, or leaves out what was found at fault."""
    if new.skips_tests and not old.skips_tests:
        return True
    if (rewrites_code(new) and not old.only_inspects) or (old.is_check and {"-u", "--if-present"} & set(added)):
        return True
    found_faults = _TESTS_RAN.search(failed_output) or (old.is_check and reports_failure(failed_output))
    return bool(found_faults) and any(map(_LEAVES_OUT.match, added))


def _runs_something_else(old: Call, new: Call, failed: Event) -> bool:
    """Return whether the new call runs other tests, or a part of a script that exists, as `check:types` of `check`."""
    ours, theirs = ({call.path(word) for word in call.operands if _PATH.search(word)} for call in (old, new))
    is_missing = COMMAND_MISSING.search(specific_error(failed))
    if runs_tests(new) and not is_missing and old.folder == new.folder and old.program == new.program:
        has_new_flag = any(word.startswith("-") and word not in old.words for word in new.words)
        # A path after a new flag may be its value.
        if ours - theirs or (theirs - ours and (not has_new_flag or reports_failure(failed.text))):
            return True
    parts = {part for word in new.operands if word not in old.operands for part in re.split("[:_-]", word)}
    return not is_missing and any(word in parts and word not in new.operands for word in old.operands)


def _drops_blameless_words(old: Call, new: Call, failed: Event) -> bool:
    """Return whether the new call only leaves out words, none of which the error names."""
    dropped = [word for word in old.words[1:] if word not in new.words and not OUTPUT_FLAG.fullmatch(word)]
    removed = [word.lstrip("-").partition("=")[0] for word in dropped]
    is_otherwise_same = (old.program, old.folder, old.wrappers) == (new.program, new.folder, new.wrappers)
    is_blamed = any(word and word in specific_error(failed) for word in removed)
    return is_otherwise_same and bool(removed) and not is_blamed


def _adds_path_and_no_flag(added: list[str]) -> bool:
    has_flag = any(word.startswith("-") for word in added)
    return not has_flag and any(map(_PATH.search, added))


def _is_respelling(flag: str, typo: str) -> bool:
    return flag.startswith("--") and typo.startswith("--") and SequenceMatcher(None, flag, typo).ratio() > 0.85
