"""Decides which tool calls are not captured at all, and how much of the others' output may be."""

import os
import re
from collections.abc import Iterator, Sequence

from afterword.exclusions import command_paths
from afterword.exclusions.capture_rules import CaptureRules
from afterword.exclusions.output_filter import OutputFilter
from afterword.model.event import Action, RawEvent
from afterword.support import launches
from afterword.text import shell
from afterword.text.lazy_regex import lazy_regex
from afterword.text.strings import keep_ends

_OWN_TOOL = lazy_regex(r"(?:mcp_+(?:plugin_afterword_)?)?afterword[-_]")
_MAX_FILTERED_CHARS = 400_000
_GREPS = ("grep", "egrep", "fgrep", "ggrep", "zgrep")
_RECURSIVE_SEARCHES = ("rg", "ag", "ack")
# These print a file's content without its name.
_PRINTERS = ("cat", "head", "tail", "sed", "awk", "cut", "jq", "strings", "base64", "sort", "nl", "tac", "bat", "xxd")
# After these, each line of a search still begins with its file's name.
_KEEP_NAMES = (*_GREPS, "rg", "head", "tail", "sort", "uniq", "wc", "cat", "tee", "xargs")
_FLAGS = lazy_regex(r"-[a-zA-Z]{1,8}")
_ONLY_NAMES = lazy_regex(r"-[a-zA-Z]*[lLc][a-zA-Z]*|--files.*|--count")
# Their first operand is a pattern or a script, not a file.
_TAKES_A_SCRIPT = (*_GREPS, "rg", "sed", "awk", "jq")
_LISTS_FILES = (*_GREPS, "rg", "find", "fd", "ls", "locate", "git")
_VARIABLE = lazy_regex(r"\$\{?[A-Za-z_]\w*\}?")
_DIFF_SUMMARY = lazy_regex(r"-s|--(?:(?:num|short)?stat(?:=.*)?|name-only|name-status|no-patch)")
# Lines that only a test runner, a linter or a compiler prints.
_CHECK_RESULT = lazy_regex(
    r"""(?x)
    (?:FAILED|ERROR)\ [\w./\-]+(?:::|\.py\b) | FAIL:?\s+(?:test\w*\ \(|\S*/\S) | \s*---\ FAIL:\ \w | not\ ok\ \d+\ -
    | test\ \S+\ \.\.\.\ FAILED$ | test\ result:\  | FAILED\ \(\w+=\d | \s*[●✕]\ \S | E\ {3,}(?:assert\ |\w+Error\b)
    | \s*AssertionError\b | error\[E\d+\]:\  | g?make(?:\[\d+\])?:\ \*\*\*\  | \s+\d+:\d+\s+error\ {2}
    | [\w./\-]+(?:\(\d+,\d+\)|:\d+(?::\d+)?):\ error\b | [\w./\-]+:\d+:\d+:\ [A-Z]+\d+\  | Found\ \d+\ errors?\b
    | (?:Tests:)?[=\s]*(?:\d+\ (?:passed|failed|passing|failing|skipped|errors?|warnings?|total),?\ ?)+
      (?:in\ [\d.]+s|\(\d+m?s\))?[=\ ]*$
    """
)


def is_excluded(raw: RawEvent, rules: CaptureRules) -> bool:
    """Return whether a tool call is Afterword's own, or is about a file that the rules forbid."""
    if _OWN_TOOL.match(raw.tool) or any(rules.forbids(path) for path in raw.files):
        return True
    if any(map(launches.is_named_in, (raw.subject, raw.folder, *raw.files))):
        return True
    if raw.action is Action.COMMAND:
        is_ours = "afterword" in raw.subject and any(call.program == "afterword" for call in shell.calls(raw.subject))
        return is_ours or not raw.subject.strip() or rules.forbids_command(raw.subject, raw.workdir)
    # A search or an unknown tool may name a file in any argument.
    if any((rules.forbids_file if " " in text else rules.forbids_word)(text) for text in raw.arguments):
        return True
    return raw.action is Action.OTHER and raw.subject.startswith("{") and rules.forbids_command(raw.subject)


def permitted_output(raw: RawEvent, output: str, rules: CaptureRules) -> str:
    """Return a tool's output without what comes from forbidden files, or from files that it does not name."""
    if raw.action not in (Action.COMMAND, Action.SEARCH, Action.OTHER):
        return output
    output = keep_ends(output, _MAX_FILTERED_CHARS)
    if raw.action is not Action.COMMAND:
        searched = [path for path in (*raw.files, *raw.arguments[:20]) if os.path.isdir(rules.absolute(path))]
        return OutputFilter(rules, ["", *searched]).apply(output)
    command = command_paths.resolve_command(raw.subject)
    calls = command_paths.all_calls(command)
    lines = [shell.steps(line) for line in command_paths.command_lines(command)]
    if any(map(_hides_file_names, lines)) or _prints_unknown_files(calls):
        # The result lines of a check that ran beside it are still kept.
        ran_a_check = any(map(command_paths.is_check, calls))
        output = "\n".join(filter(_CHECK_RESULT.match, output.split("\n"))) if ran_a_check else ""
    folders = [os.path.join(raw.workdir, folder) for folder in command_paths.folders_of(command)]
    is_cut = any(call.program in ("tail", "sed") for steps in lines for call in _calls_after_diff(steps))
    return OutputFilter(rules, folders).apply(output, is_diff=any(map(_prints_diff, calls)), is_cut=is_cut)


def _hides_file_names(steps: tuple[shell.ShellStep, ...]) -> bool:
    """Return whether the command prints from any number of files without saying which line is from which."""
    is_piped_search = False
    for step in steps:
        call = step.call
        if is_piped_search and _leaves_only_names(call):
            is_piped_search = False
        if is_piped_search and not _keeps_names(call):
            return True
        if call.program in ("xargs", "find", "fd") and _hands_files_to_a_printer(call):
            return True
        searches = _searches_a_tree(call) and not any(map(_ONLY_NAMES.fullmatch, call.words))
        flag = "I" if call.program == "rg" else "h"
        if searches and ("--no-filename" in call.words or _has_flag(call, flag)):
            return True
        is_piped_search = step.operator == "|" and (searches or is_piped_search)
    return not all(map(_keeps_headers, _calls_after_diff(steps)))


def _prints_unknown_files(calls: Sequence[shell.Call]) -> bool:
    """Return whether files are printed whose names another command gave, as in `cat $(find …)` or a loop."""
    has_list = any(call.program in _LISTS_FILES or "read" in call.words for call in calls)
    for call in calls:
        is_search = call.program in (*_GREPS, "rg")
        names_them = is_search and (_has_flag(call, "H") or any(map(_ONLY_NAMES.fullmatch, call.words)))
        if call.outputs or names_them or not (is_search or call.program in _PRINTERS):
            continue
        for file in call.operands[1:] if call.program in _TAKES_A_SCRIPT else call.operands:
            # An unquoted `$(` ends the call at its bracket.
            is_substitution = file == "$" or file.startswith(("$(", "`"))
            if is_substitution or (has_list and _VARIABLE.fullmatch(file.removeprefix("./"))):
                return True
    return False


def _calls_after_diff(steps: tuple[shell.ShellStep, ...]) -> Iterator[shell.Call]:
    """Yield the calls that a diff's changes are piped through."""
    is_piped = False
    for step in steps:
        if is_piped:
            yield step.call
        is_piped = step.operator == "|" and (is_piped or (_prints_diff(step.call) and not _is_summary(step.call)))


def _is_summary(call: shell.Call) -> bool:
    """Return whether a diff command prints only names or counts."""
    return call.program != "diff" and "-p" not in call.words and any(map(_DIFF_SUMMARY.fullmatch, call.words))


def _keeps_headers(call: shell.Call) -> bool:
    """Return whether each change that passes through the call is unaltered, and still below its file's header."""
    options = [word for word in call.words if word.startswith("-")]
    if call.program in _GREPS:
        return options == ["-v"] or "-c" in options
    return call.program in ("head", "tail", "wc", "tee") or call.words == ("cat",) or _picks_lines(call)


def _keeps_names(call: shell.Call) -> bool:
    """Return whether each line of a search still begins with its file's name after the call."""
    return call.program in _KEEP_NAMES or _picks_lines(call)


def _picks_lines(call: shell.Call) -> bool:
    """Return whether the call is a `sed` that only selects lines by number."""
    return call.program == "sed" and all(re.fullmatch(r"[\d,$]+[pq]", word) for word in call.operands)


def _leaves_only_names(call: shell.Call) -> bool:
    """Return whether the call cuts a search's lines down to their file names."""
    return "".join(call.words) in ("cut-d:-f1", "cut-f1-d:", "awk-F:{print $1}")


def _hands_files_to_a_printer(call: shell.Call) -> bool:
    """Return whether `xargs`, `find` or `fd` runs a program that prints files without their names."""
    runs_a_program = call.program == "xargs" or not {"-exec", "-execdir", "-x", "-X", "--exec"}.isdisjoint(call.words)
    if not runs_a_program or "-i" in call.words:
        return False
    # Given one file at a time, grep leaves out its name.
    greps_one_by_one = "grep" in call.words and (_has_flag(call, "h") or call.words[-1] == "{}")
    names_them = _has_flag(call, "H") or "-l" in call.words
    return any(word in _PRINTERS for word in call.words) or (greps_one_by_one and not names_them)


def _searches_a_tree(call: shell.Call) -> bool:
    if call.program in _GREPS:
        return _has_flag(call, "r") or _has_flag(call, "R") or "--recursive" in call.words
    return call.program in _RECURSIVE_SEARCHES or call.words[:2] == ("git", "grep")


def _has_flag(call: shell.Call, letter: str) -> bool:
    return any(letter in word and _FLAGS.fullmatch(word) for word in call.words)


def _prints_diff(call: shell.Call) -> bool:
    if call.program in ("git", "gh", "hg", "svn", "jj"):
        shows_commit = "show" in call.words and not any(":" in word for word in call.operands)
        return shows_commit or not {"diff", "-p", "--patch", "format-patch"}.isdisjoint(call.words)
    return call.program == "diff" and _has_flag(call, "r")
