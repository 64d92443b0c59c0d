"""Decides which tool calls are not captured at all, and how much of the others' output may be."""

import os
import re

from afterword.capture import command_paths, history_files
from afterword.capture.excluded_output import OutputFilter
from afterword.capture.rules import CaptureRules
from afterword.model import shell
from afterword.model.event import Action, RawEvent
from afterword.model.text import keep_ends

_OWN_TOOL = re.compile(r"(?:mcp_+(?:plugin_afterword_)?)?afterword[-_]")
_MAX_FILTERED = 400_000
_GREPS = ("grep", "egrep", "fgrep", "ggrep", "zgrep")
_RECURSIVE_SEARCHES = ("rg", "ag", "ack")
# These print a file's content without its name.
_PRINTERS = ("cat", "head", "tail", "sed", "awk", "cut", "jq", "strings", "base64", "sort")
# After these, each line of a search still begins with its file's name.
_KEEP_NAMES = (*_GREPS, "rg", "head", "tail", "sort", "uniq", "wc", "cat", "tee", "xargs")
_ONLY_NAMES = re.compile(r"-[a-zA-Z]*[lLc][a-zA-Z]*|--files.*|--count")


def is_excluded(raw: RawEvent, rules: CaptureRules) -> bool:
    """Return whether a tool call is Afterword's own, or is about a file that the rules forbid."""
    if _OWN_TOOL.match(raw.tool) or any(rules.forbids(path) for path in raw.files):
        return True
    if any(map(history_files.is_named_in, (raw.subject, raw.folder, *raw.files))):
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
    output = keep_ends(output, _MAX_FILTERED)
    if raw.action is not Action.COMMAND:
        searched = [path for path in (*raw.files, *raw.arguments[:20]) if os.path.isdir(rules.absolute(path))]
        return OutputFilter(rules, ["", *searched]).apply(output)
    command = command_paths.resolved(raw.subject)
    if _hides_file_names(shell.steps(command)):
        return ""
    folders = [os.path.join(raw.workdir, folder) for folder in command_paths.folders_of(command)]
    return OutputFilter(rules, folders).apply(output, is_diff=any(map(_prints_diff, command_paths.all_calls(command))))


def _hides_file_names(steps: tuple[shell.Step, ...]) -> bool:
    """Return whether the command prints from any number of files without saying which line is from which."""
    is_piped_search = False
    for step in steps:
        call = step.call
        if is_piped_search and not _keeps_names(call):
            return True
        if call.program in ("xargs", "find", "fd") and _hands_files_to_a_printer(call):
            return True
        searches = _searches_a_tree(call) and not any(map(_ONLY_NAMES.fullmatch, call.words))
        flag = "I" if call.program == "rg" else "h"
        if searches and ("--no-filename" in call.words or _has_flag(call, flag)):
            return True
        is_piped_search = step.operator == "|" and (searches or is_piped_search)
    return False


def _keeps_names(call: shell.Call) -> bool:
    picks_lines = call.program == "sed" and all(re.fullmatch(r"[\d,$]+[pq]", word) for word in call.operands)
    return call.program in _KEEP_NAMES or picks_lines


def _hands_files_to_a_printer(call: shell.Call) -> bool:
    runs_a_program = call.program == "xargs" or not {"-exec", "-execdir", "-x", "-X", "--exec"}.isdisjoint(call.words)
    if not runs_a_program or "-i" in call.words:
        return False
    # Given one file at a time, grep leaves out its name.
    greps_one_by_one = "grep" in call.words and (_has_flag(call, "h") or call.words[-1] == "{}")
    names_them = _has_flag(call, "H") or "-l" in call.words
    return any(word in _PRINTERS for word in call.words) or (greps_one_by_one and not names_them)


def _searches_a_tree(call: shell.Call) -> bool:
    is_recursive = _has_flag(call, "r") or _has_flag(call, "R") or "--recursive" in call.words
    return (
        call.program in _RECURSIVE_SEARCHES
        or call.words[:2] == ("git", "grep")
        or (call.program in _GREPS and is_recursive)
    )


def _has_flag(call: shell.Call, letter: str) -> bool:
    return any(re.fullmatch(r"-[a-zA-Z]{1,8}", word) and letter in word for word in call.words)


def _prints_diff(call: shell.Call) -> bool:
    if call.program in ("git", "gh", "hg", "svn", "jj"):
        shows_commit = "show" in call.words and not any(":" in word for word in call.operands)
        return shows_commit or not {"diff", "-p", "--patch", "format-patch"}.isdisjoint(call.words)
    return call.program == "diff" and _has_flag(call, "r")
