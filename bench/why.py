"""How often `why PATH:LINE` names the session that wrote a line, on the published sessions.

They come without their repositories. So the files that Claude Code created are rebuilt from its edits, which tells who
wrote each line, and committed whenever their session committed. No hash is the recorded one, as after a rebase.
"""

import argparse
import difflib
import json
import random
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from afterword.model.commits import reported_commits

from harness import scratch, table, workspace
from real_sessions import Transcript, unpack

LINES = 150


def calls(transcript):
    """Yield the time, id, session, tool, arguments and output of each call that succeeded."""
    asked = {}
    for time, record in zip(transcript.times, transcript.records, strict=True):
        content = record.get("message", {}).get("content")
        for block in content if isinstance(content, list) else ():
            if block.get("type") == "tool_use":
                asked[block["id"]] = block
            elif (call := asked.get(block.get("tool_use_id"))) and not block.get("is_error"):
                yield time, call["id"], transcript.id, call["name"], call["input"], str(block.get("content"))


def edited(text, tool, given):
    """Return a file's text after a call, or None if the call does not apply to it."""
    if tool == "Write":
        return given["content"]
    if text is None or given.get("old_string", "\0") not in text:
        return None
    return text.replace(given["old_string"], given["new_string"], -1 if given.get("replace_all") else 1)


def rebuild(place, transcripts, by_hand):
    """Write and commit the files. Return each one's lines, each with the sessions that have its call."""
    texts, lines, uncommitted = {}, defaultdict(list), defaultdict(set)
    sessions = defaultdict(set)
    for time, id, session, tool, given, output in sorted(
        (c for t in transcripts for c in calls(t)), key=lambda c: c[0]
    ):
        sessions[id].add(session)
        if len(sessions[id]) > 1:  # A resumed session starts with a copy of another.
            continue
        path = Path(given.get("file_path", "/"))
        if tool in ("Write", "Edit") and path.is_relative_to(place.repo) and ".." not in path.parts:
            if (text := edited(texts.get(path), tool, given)) is None:
                continue
            new = [(line, sessions[id]) for line in text.removesuffix("\n").split("\n")]
            squeezed = (["".join(line.split()) for line, _ in each] for each in (lines[path], new))
            for old_start, start, size in difflib.SequenceMatcher(None, *squeezed, False).get_matching_blocks():
                new[start : start + size] = lines[path][old_start : old_start + size]
            texts[path], lines[path] = text, new
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            uncommitted[session].add(path)
        elif tool == "Bash" and uncommitted[session] and (reports := reported_commits(output)):
            dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), time.isoformat())
            git = ["git", "--literal-pathspecs", "-C", place.repo, "-c", "user.name=A", "-c", "user.email=a@localhost"]
            subprocess.run([*git, "add", "-f", *uncommitted.pop(session)], env=place.env, check=True)
            message = "By hand" if by_hand else reports[-1][1]
            subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", message], env=place.env | dates, check=True)
    return lines


def measure(data, project, by_hand, show):
    with scratch(embedding="none") as place:
        transcripts = [Transcript.read(path, place.repo) for path in sorted((data / project).glob("*.jsonl"))]
        lines = rebuild(place, transcripts, by_hand)
        (folder := place.repo.with_name("transcripts")).mkdir()
        for each in transcripts:
            (folder / f"{each.id}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in each.records))
        place.command("import", folder)
        # Only a file that several sessions wrote leaves anything to decide.
        shared = {path: own for path, own in lines.items() if len({min(by) for _, by in own}) > 1}
        known = [(path, n, by) for path, own in shared.items() for n, (line, by) in enumerate(own, 1) if line.strip()]
        counts = Counter()
        for path, number, session in random.Random(1).sample(known, min(LINES, len(known))):
            [origin] = place.rest("POST", "/v1/files/history", project="shop", path=str(path), line=number)["origins"]
            verdict = next(((each["is_guess"], each["session"] in session) for each in origin["episodes"]), None)
            counts[verdict] += 1
            if show and (verdict != (False, True) or counts[verdict] <= 3):
                print(verdict, session, lines[path][number - 1][0], place.command("why", f"{path}:{number}")["text"])
        return [counts[each] for each in ((False, True), (False, False), (True, True), (True, False), None)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+")
    parser.add_argument("--data", type=Path, help="the archive, unpacked")
    parser.add_argument("--by-hand", action="store_true", help="give the commits messages that no session wrote")
    parser.add_argument("--show", action="store_true", help="print the answers that are not sure and right")
    options = parser.parse_args()
    with workspace() as temporary:
        data = options.data or unpack(temporary)
        rows = [[name, *measure(data, name, options.by_hand, options.show)] for name in options.projects]
    table(["Project", "Sure, right", "Sure, wrong", "Guess, right", "Guess, wrong", "No answer"], rows)
