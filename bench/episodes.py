"""What episodes cost as a session, and as a project, grows tenfold. Usage: python bench/episodes.py"""

import argparse
import json
import random
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

from harness import BARE, known_words, own_cpu_seconds, percentile, scratch, table

CALLS_PER_TURN, STARTS = 100, 15


def write_transcript(place, session, calls, start, words):
    """Write a Claude Code session that edits files and runs tests, some of which never pass."""
    records = []

    def add(role, content):
        moment = start + timedelta(milliseconds=len(records))
        fields = {"sessionId": session, "uuid": f"{session}-{len(records)}", "cwd": str(place.repo)}
        records.append({"type": role, "timestamp": moment.isoformat(), "message": {"content": content}, **fields})

    for number in range(calls):
        if number % CALLS_PER_TURN == 0:
            add("user", f"Rework the {words(6)}")
        if number % 5 == 0:
            add("assistant", [{"type": "text", "text": f"It fails because `{words(1)}.py` has {words(20)}."}])
        name, arguments, output = "Edit", {"file_path": f"{place.repo}/{words(1)}.py", "new_string": words(10)}, ""
        if number % 2:
            name, arguments = "Bash", {"command": f"pytest tests/test_{words(1)}.py"}
            output = "Exit code 1\nFAILED test_total - assert 500 == 501\n1 failed" if number % 4 == 1 else "3 passed"
        call = f"{session}-call-{number}"
        add("assistant", [{"type": "tool_use", "id": call, "name": name, "input": arguments}])
        add("user", [{"type": "tool_result", "tool_use_id": call, "content": output, "is_error": "Exit" in output}])
    path = place.repo.with_name("transcripts") / f"{session}.jsonl"
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def start_session(place, session):
    """Run a session's start hook, and return its seconds."""
    payload = {"session_id": session, "cwd": str(place.repo), "source": "startup"}
    seconds, brief = place.timed([place.home.hook_launcher, "claude-code", "SessionStart"], payload)
    assert "## Handoff" in brief, "The session got no handoff."
    return seconds


def time_starts(place, name, busy_session=""):
    """Return the ratio of a start to a bare interpreter. A `busy_session` gets a prompt before each."""
    starts, bare = [], []
    for number in range(STARTS):
        if busy_session:
            payload = {"session_id": busy_session, "cwd": str(place.repo), "prompt": f"What is {number} squared?"}
            place.timed([place.home.hook_launcher, "claude-code", "UserPromptSubmit"], payload)
        bare.append(place.timed(BARE, {})[0])
        starts.append(start_session(place, f"{name}{number}"))
        time.sleep(0.1)
    return percentile(starts, 50) / percentile(bare, 50)


def measure(sessions, calls, words):
    """Return the server's CPU seconds from the import to the successor's brief, and the ratios of later starts."""
    with scratch(embedding="none") as place:
        began = datetime.now(UTC) - timedelta(days=1)
        for number in range(sessions):
            path = write_transcript(place, f"s{number}", calls, began + timedelta(seconds=number), words)
        before = own_cpu_seconds(place.command("status")["pid"])
        place.command("import", path.parent)
        place.command("upkeep")
        first = start_session(place, "successor")
        cpu = own_cpu_seconds(place.command("status")["pid"]) - before
        place.settle()
        pages = place.rest("POST", "/v1/memories/list", project=place.repo.name, type="session")["memories"]
        assert pages, "The session got no page."
        return [cpu, first * 1000, time_starts(place, "later"), time_starts(place, "beside", busy_session="busy")]


def measure_hints(sessions, words):
    """Return the ratios of the hooks that may give hints to a bare interpreter, with the model, and the hints given."""
    with scratch() as place:
        began = datetime.now(UTC) - timedelta(days=1)
        paths = [write_transcript(place, f"s{n}", 10, began + timedelta(seconds=n), words) for n in range(sessions)]
        place.command("import", paths[0].parent)
        place.command("upkeep")
        place.settle()
        times, hinted = defaultdict(list), Counter()
        for number, path in enumerate(random.Random(1).sample(paths, min(sessions, 30))):
            records = [json.loads(line)["message"]["content"] for line in path.read_text().splitlines()]
            read = {"tool_name": "Read", "tool_input": records[2][0]["input"]}
            failed = {"tool_name": "Bash", "tool_input": records[4][0]["input"], "error": records[5][0]["content"]}
            calls = {
                "A prompt on something new": ("UserPromptSubmit", {"prompt": f"Rework the {words(12)}"}),
                "A prompt on earlier work": ("UserPromptSubmit", {"prompt": records[1][0]["text"]}),
                "The first read of a file": ("PostToolUse", read),
                "The second": ("PostToolUse", read),
                "A failure": ("PostToolUseFailure", failed),
            }
            start_session(place, session := f"later{number}")
            for label, (hook, fields) in calls.items():
                time.sleep(0.1)
                times["bare"].append(place.timed(BARE, {})[0])
                payload = {"session_id": session, "cwd": str(place.repo), "tool_use_id": label, **fields}
                seconds, printed = place.timed([place.home.hook_launcher, "claude-code", hook], payload)
                times[label].append(seconds)
                hinted[label] += "## " in printed
        bare = percentile(times.pop("bare"), 50)
        return [[label, f"{percentile(each, 50) / bare:.2f}", hinted[label]] for label, each in times.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=50_000, help="in the longer session")
    parser.add_argument("--sessions", type=int, default=2000, help="in the larger project")
    parser.add_argument("--hints", action="store_true", help="time the hints in the larger project instead")
    options = parser.parse_args()
    chance, vocabulary = random.Random(1), known_words()[:3000]

    def words(count):
        return " ".join(chance.choice(vocabulary) for _ in range(count))

    if options.hints:
        table(["Hook", "p50 ÷ bare", "Hints in 30"], measure_hints(options.sessions, words))
        return
    shapes = [(1, options.calls // 10), (1, options.calls), (options.sessions // 10, 10), (options.sessions, 10)]
    rows = [[f"{sessions:,} of {calls:,}", *measure(sessions, calls, words)] for sessions, calls in shapes]
    table(
        ["Sessions, and their calls", "Server CPU s", "First start ms", "Later starts ÷ bare", "Beside a busy session"],
        rows,
    )


if __name__ == "__main__":
    main()
