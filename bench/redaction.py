"""How many planted secrets are kept out of the journal, and how many events of real transcripts redaction changes."""

import argparse
import difflib
import json
import os
import random
import tarfile
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import msgspec

from afterword.agents.transcript_files import file_records
from afterword.capture import cleaning, events
from afterword.capture.checkout import examine
from afterword.capture.delivery import HookCall, read_call
from afterword.capture.redaction import redact
from afterword.capture.transcripts import recognise
from afterword.hook.transport import deliver
from afterword.model.errors import Invalid

from harness import ROOT, scratch, table, workspace
from planted import fifth, first, fourth, second, third

DATA_SETS = Path(os.environ.get("AFTERWORD_DATA_SETS") or ROOT.parent / "shared/data")
SETS = {"first": first, "second": second, "third": third, "fourth": fourth, "fifth": fifth}
# A pair that only goes together is planted this often, and every other pair once.
SPECIAL_TIMES = 10


def plantings(module, seed):
    generator = random.Random(seed)
    pairs = [(kind, place) for kind in module.KINDS for place in module.PLACES if kind.family in place.families]
    for kind, place in pairs + module.SPECIAL * SPECIAL_TIMES:
        secret = kind.make(generator)
        yield kind, place, secret, hook_payload(place.carrier, place.holding(kind, secret), generator)


def hook_payload(carrier, text, generator):
    """As Claude Code sends it. Output is also pasted into prompts, of which far more is kept."""
    run = {"tool_name": "Bash", "tool_input": {"command": "./run"}}
    prompt = ("UserPromptSubmit", {"prompt": text})
    match carrier:
        case "command":
            return "PostToolUse", {**run, "tool_input": {"command": text}, "tool_response": {"stdout": "done"}}
        case "arguments":
            return "PostToolUse", {"tool_name": "mcp__cloud__deploy", "tool_input": json.loads(text)}
        case "said":
            return generator.choice([prompt, ("Stop", {"last_assistant_message": text})])
    passed = ("PostToolUse", {**run, "tool_response": {"stdout": text}})
    return generator.choice([prompt, passed, ("PostToolUseFailure", {**run, "error": f"Exit code 1\n{text}"})])


def without_redaction():
    events.clean_name.cache_clear()
    return patch.object(cleaning, "redact", lambda text: text)


def texts(event):
    return "\n".join(value for value in event.values() if isinstance(value, str))


def measure_catching(module, seed, show):
    """Each payload goes to a real server's hook socket. What it would drop even unredacted is not counted."""
    counted, uncounted = [], 0
    with scratch(embedding="none") as place, without_redaction():
        for number, (kind, where, secret, (hook, fields)) in enumerate(plantings(module, seed)):
            # In one session, two payloads that differ only in their secret would be one event, delivered twice.
            session = f"session-{number}"
            payload = json.dumps({"session_id": session, "cwd": str(place.repo), **fields}).encode()
            call = ["claude-code", hook, f"{number:016}", repr(time.time()), str(place.repo), "", ""]
            unredacted = read_call(HookCall.parse(call, payload))
            if not unredacted or not secret.is_left_in(texts(msgspec.to_builtins(unredacted.events[0]))):
                uncounted += 1
                continue
            assert deliver(str(place.home), [*call, "off"], payload, 60)[0] == 200
            counted.append((session, kind, where, secret))
        stored = defaultdict(str)
        for segment in sorted(place.home.journal.glob("*.jsonl")):
            for line in segment.read_bytes().split(b"\n")[:-1]:
                if (data := json.loads(line)["data"])["record"] == "event":
                    stored[data["session"]] += texts(data)
    assert all(stored[session] for session, *_ in counted)
    missed = [
        (kind, where, stored[session]) for session, kind, where, secret in counted if secret.is_left_in(stored[session])
    ]
    kinds, places = ({each[column].name for each in counted} for column in (1, 2))
    print(f"{len(kinds)} kinds in {len(places)} places. {uncounted} more plantings are not stored even unredacted.\n")
    planted, lost = Counter(kind.family for _, kind, *_ in counted), Counter(kind.family for kind, *_ in missed)
    rows = [(family, planted[family], lost[family]) for family in planted] + [("all", len(counted), len(missed))]
    table(["Family", "Planted", "Missed", "Caught %"], [[*row, f"{100 - 100 * row[2] / row[1]:.2f}"] for row in rows])
    for column, title in enumerate(("Kind", "Place") if missed else ()):
        table([title, "Missed"], Counter(each[column].name for each in missed).most_common(30))
    for kind, where, text in missed if show else ():
        print(f"{kind.name}, {where.name}: {text[-300:]!r}")


def real_events(folder):
    """Each event as its agent reported it, once."""
    with tarfile.open(DATA_SETS / "transcripts.tar.xz") as tar:
        tar.extractall(folder, filter="data")
    seen = set()
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        try:
            agent = recognise(path)
        except Invalid:
            continue
        for raw in agent.read_transcript(file_records(path)) if agent else ():
            if (sameness := (raw.kind, raw.key, raw.subject, raw.text)) not in seen:
                seen.add(sameness)
                yield agent.name, raw


def measure_changes(show):
    with workspace() as folder:
        raws, (checkout, rules) = list(real_events(folder)), examine(str(folder))
    given = {"minted_id": "0", "at": datetime.now(UTC), "checkout": checkout, "rules": rules}

    def captured():
        return [events.to_event(raw, agent=agent, **given) for agent, raw in raws]

    with without_redaction():
        before = captured()
        whole = [cleaning.clean_captured(f"{raw.subject}\n{raw.text}") for _, raw in raws]
    events.clean_name.cache_clear()
    kept = [(one, other) for one, other in zip(before, captured(), strict=True) if one]
    started = time.process_time()
    redacted = [redact(text) for text in whole]
    seconds, size = time.process_time() - started, sum(map(len, whole)) / 1e6
    rows = {"As stored": kept, "Whole, before anything is cut": list(zip(whole, redacted, strict=True))}
    changed = {name: [(one, other) for one, other in pairs if one != other] for name, pairs in rows.items()}
    table(
        ["Real events", "Events", "Changed", "%"],
        [
            [name, len(rows[name]), len(pairs), f"{100 * len(pairs) / len(rows[name]):.3f}"]
            for name, pairs in changed.items()
        ],
    )
    print(f"Redacting {size:.1f} MB took {seconds:.2f} CPU seconds.\n")
    for name, pairs in changed.items() if show else ():
        for pair in pairs:
            lines = [(each if isinstance(each, str) else texts(msgspec.to_builtins(each))).split("\n") for each in pair]
            print(
                name,
                *(line[:300] for line in difflib.unified_diff(*lines, n=0) if line[:2] not in "--@@++"),
                sep="\n  ",
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(SETS)} and real; all by default")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show", action="store_true", help="print each miss and each change")
    arguments = parser.parse_args()
    for part in arguments.parts or [*SETS, "real"]:
        print(f"## {part}\n")
        if part == "real" and not (DATA_SETS / "transcripts.tar.xz").exists():
            print("transcripts.tar.xz is an outside data set; AFTERWORD_DATA_SETS names its folder.")
        elif part == "real":
            measure_changes(arguments.show)
        else:
            measure_catching(SETS[part], arguments.seed, arguments.show)


if __name__ == "__main__":
    main()
