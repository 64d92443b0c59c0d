"""How many planted secrets are kept out of the data dir, and how many events of real sessions redaction changes.

A set of planted secrets is a file, or a folder of files, with one case on each line: {"id", "place", "secret",
"events": [...]}. The events are one session, and each is one of:

    {"kind": "prompt" or "reply", "text"}
    {"kind": "command", "command", "output", "exit"}
    {"kind": "edit", "path", "text"}
    {"kind": "tool", "name", "input": {...}, "output"}
"""

import argparse
import difflib
import gzip
import json
import time
from collections import defaultdict
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from unittest.mock import patch
from urllib.parse import quote

import msgspec

from afterword.agents.transcript_files import file_records
from afterword.capture import events
from afterword.capture.delivery import HookCall, read_call
from afterword.cli.client import stop_server
from afterword.hook.transport import send_hook_call
from afterword.importers.recognition import recognise_agent
from afterword.projects.checkout import examine_folder
from afterword.redaction import cleaning, event_secrets
from afterword.redaction.private_values import PrivateValues
from afterword.redaction.session_secrets import SessionSecrets

from harness import ROOT, scratch, table, workspace
from real_sessions import ARCHIVE, unpack

SETS = (ROOT / "bench/planted/regression", ROOT / "bench/planted/sealed.jsonl.gz")


@contextmanager
def without_redaction():
    events.clean_name.cache_clear()
    with (
        patch.object(cleaning, "redact", str),
        patch.object(event_secrets, "_find_in_event", lambda *_: ([], [])),
        patch.object(SessionSecrets, "learn", lambda *_: None),
    ):
        yield
    events.clean_name.cache_clear()


def all_text(value):
    """Return every string in plain data, one on each line."""
    if isinstance(value, dict):
        return all_text(list(value.values()))
    if isinstance(value, list | tuple):
        return "\n".join(map(all_text, value))
    return value if isinstance(value, str) else ""


def hook_payload(event, repo):
    """Return the hook's name and fields with which Claude Code reports a case's event."""
    match event["kind"]:
        case "prompt":
            return "UserPromptSubmit", {"prompt": event["text"]}
        case "reply":
            return "Stop", {"last_assistant_message": event["text"]}
        case "edit":
            edit = {"file_path": str(repo / event["path"]), "old_string": "", "new_string": event["text"]}
            return "PostToolUse", {"tool_name": "Edit", "tool_input": edit}
        case "tool":
            call = {"tool_name": event["name"], "tool_input": event["input"]}
            return "PostToolUse", {**call, "tool_response": event.get("output", "")}
    call = {"tool_name": "Bash", "tool_input": {"command": event["command"]}}
    if event.get("exit"):
        return "PostToolUseFailure", {**call, "error": f"Exit code {event['exit']}\n{event.get('output', '')}"}
    return "PostToolUse", {**call, "tool_response": {"stdout": event.get("output", "")}}


def hook_calls(case, number, repo):
    """Yield the hook client's fields and payload for each event of a case."""
    for step, event in enumerate(case["events"]):
        hook, fields = hook_payload(event, repo)
        payload = json.dumps({"session_id": f"case-{number}", "cwd": str(repo), **fields}).encode()
        yield ["claude-code", hook, f"{number:012}{step:04}", repr(time.time()), str(repo), "", ""], payload


def traces(case):
    """Return the pieces of a secret that must not be stored: any 8 characters in a row, or 6 of a short secret.

    A piece that the case also has outside the secret, such as a product's name, gives nothing away.
    """
    secret, rest = case["secret"], all_text(case["events"])
    spellings = {secret, quote(secret, safe=""), json.dumps(secret)[1:-1]}
    for spelling in spellings:
        rest = rest.replace(spelling, "\0")
    width = min(len(secret), 6 if len(secret) < 24 else 8)
    pieces = {each[start : start + width] for each in spellings for start in range(len(each) - width + 1)}
    return {piece for piece in pieces if piece not in rest} | spellings


def journal_by_session(home):
    stored = defaultdict(str)
    for segment in sorted(home.journal.glob("*.jsonl")):
        for line in segment.read_bytes().split(b"\n")[:-1]:
            data = json.loads(line)["data"]
            if data["record"] == "event":
                stored[data["session"]] += all_text(data) + "\n"
    return stored


def read_cases(path):
    """Return the cases of a file, or of a folder's own files. A sealed file is read only where it is named."""
    if path.is_dir():
        files = sorted(file for file in path.glob("*.jsonl*") if "sealed" not in file.name)
        return [case for file in files for case in read_cases(file)]
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file if line.strip()]


def measure_catching(path, show):
    """Send each case to a real server's hook socket, and search what the server has stored."""
    cases = read_cases(path)
    if not cases:
        raise SystemExit(f"{path} has no cases.")
    counted = {}
    with scratch(embedding="none") as place:
        for number, case in enumerate(cases):
            calls = list(hook_calls(case, number, place.repo))
            with without_redaction():
                private = PrivateValues(place.repo / "private-values")
                unredacted = all_text(
                    msgspec.to_builtins([read_call(HookCall.parse(*call), place.home, private) for call in calls])
                )
            if any(piece in unredacted for piece in traces(case)):
                counted[f"case-{number}"] = case
                for fields, payload in calls:
                    assert send_hook_call(str(place.home), [*fields, "off"], payload, 60)[0] == 200
        place.settle()
        place.command("upkeep")
        stop_server(place.home)
        sessions = journal_by_session(place.home)
        everything = b"\n".join(file.read_bytes() for file in place.home.root.rglob("*") if file.is_file())
    assert all(sessions[session] for session in counted)
    # Pieces are sought in the case's own session, since another case may share some. The whole is sought in every file.
    missed = {
        session: case
        for session, case in counted.items()
        if any(piece in sessions[session] for piece in traces(case)) or case["secret"].encode() in everything
    }
    caught = f"{100 - 100 * len(missed) / len(counted):.1f}"
    table(
        ["Cases", "Not stored even unredacted", "Counted", "Missed", "Caught %"],
        [[len(cases), len(cases) - len(counted), len(counted), len(missed), caught]],
    )
    # A sealed set stays a fair test only while nobody sees what it holds.
    if show and "sealed" not in path.name:
        for session, case in missed.items():
            lines = [line for line in sessions[session].split("\n") if any(piece in line for piece in traces(case))]
            print(f"{case['id']}, {case['place']}: {case['secret']!r}", *(line[:300] for line in lines), sep="\n  ")


def real_events(project):
    """Yield each event of a project's transcripts once, with its agent's name."""
    seen = set()
    for path in sorted(path for path in project.rglob("*") if path.is_file()):
        agent = recognise_agent(path)
        for raw in agent.read_transcript(file_records(path)) if agent else ():
            if (sameness := (raw.kind, raw.key, raw.subject, raw.text)) not in seen:
                seen.add(sameness)
                yield agent.name, raw


def capture(raws, folder):
    """Return the events as they would be stored, and the CPU seconds that this took."""
    checkout, rules = examine_folder(str(folder))
    given = {"minted_id": "0", "at": datetime(2026, 1, 1, tzinfo=UTC), "checkout": checkout, "rules": rules}
    started = time.process_time()
    private = PrivateValues(folder / "private-values")
    captured = [private.capture(raw, partial(events.to_event, agent=agent, **given)) for agent, raw in raws]
    return captured, time.process_time() - started


def measure_changes(show):
    """Capture real sessions with and without redaction, and count the stored events that differ."""
    if not ARCHIVE.exists():
        print(f"Skipped: {ARCHIVE.name} is an outside data set. AFTERWORD_DATA_SETS names its folder.")
        return
    pairs, seconds = {}, 0.0
    with workspace() as folder:
        data = unpack(folder)
        for labels in sorted(data.glob("labels/*.jsonl")):
            raws = list(real_events(data / labels.stem))
            with without_redaction():
                before, plain_seconds = capture(raws, folder)
            after, redacting_seconds = capture(raws, folder)
            pairs[labels.stem] = [pair for pair in zip(before, after, strict=True) if pair[0]]
            seconds += redacting_seconds - plain_seconds
    differs = [before != after for of_project in pairs.values() for before, after in of_project]
    table(["Stored events", "Changed", "%"], [[len(differs), sum(differs), f"{100 * sum(differs) / len(differs):.3f}"]])
    print(f"Redaction took {seconds:.1f} CPU seconds, or {1e6 * seconds / len(differs):.0f} µs an event.\n")
    for project in pairs if show else ():
        for before, after in (pair for pair in pairs[project] if pair[0] != pair[1]):
            lines = [all_text(msgspec.to_builtins(event)).split("\n") for event in (before, after)]
            changes = [line[:300] for line in difflib.unified_diff(*lines, n=0) if not line.startswith("@@")]
            print(project, *changes[2:], sep="\n  ")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="a set's file or folder, or `real`; by default, all")
    parser.add_argument("--show", action="store_true", help="print each change, and each miss unless the set is sealed")
    arguments = parser.parse_args()
    for part in arguments.parts or [*map(str, SETS), "real"]:
        print(f"## {Path(part).name}\n")
        if part == "real":
            measure_changes(arguments.show)
        else:
            measure_catching(Path(part), arguments.show)


if __name__ == "__main__":
    main()
