"""How time and memory change with ten times the sessions, the calls in one session, the projects or the files.

Five stores have a server each: a usual one, and one for each thing that is ten times as many. They take turns.
"""

import argparse
import random
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from episodes import write_transcript

from harness import known_words, scratch, table

IDLE_PERIODS, IDLE_SECONDS = 7, 3
chance, vocabulary = random.Random(1), known_words()[:3000]


class Size(NamedTuple):
    sessions: int
    calls: int
    projects: int
    files: int


def words(count):
    return " ".join(chance.choice(vocabulary) for _ in range(count))


def git(repo, *arguments):
    options = ["-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"]
    subprocess.run(["git", *options, *arguments], cwd=repo, check=True, capture_output=True)


def fill(place, size):
    """Give the measured project its files and sessions, the last of them long, and each other project two sessions."""
    for number in range(size.files):
        path = place.repo / f"part{number // 100}/module{number % 100}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"value = {number % 100}\n")
    git(place.repo, "add", ".")
    git(place.repo, "commit", "-qm", "Start")
    began = datetime.now(UTC) - timedelta(days=1)
    for number in range(size.projects - 1):
        other = SimpleNamespace(repo=place.repo.with_name(f"other{number}"))
        git(place.repo, "init", "-q", other.repo)
        for session in "ab":
            write_transcript(other, f"other{number}{session}", 10, began, words)
    for number in range(size.sessions):
        write_transcript(place, f"s{number}", 10, began + timedelta(seconds=number), words)
    path = write_transcript(place, "long", size.calls, began + timedelta(hours=12), words)
    place.command("import", path.parent)
    for number in range(10):
        place.rest("POST", "/v1/memories", project=place.repo.name, text=words(20), files=[f"part0/module{number}.py"])
    place.command("upkeep")
    place.settle()


def hook(place, name, session, **fields):
    payload = {"session_id": session, "cwd": str(place.repo), "tool_use_id": str(chance.random()), **fields}
    seconds, printed = place.timed([place.home.hook_launcher, "claude-code", name], payload)
    assert name != "SessionStart" or "## Handoff" in printed, "The session got no handoff."
    return seconds * 1000


def command(place, *arguments):
    return place.timed([sys.executable, "-m", "afterword", *arguments, "--json"], {})[0] * 1000


def one_round(place, number):
    """Return the milliseconds of each call. The prompts and tool calls go on with the long session."""
    edit = {"tool_name": "Edit", "tool_input": {"file_path": f"part0/module{number}.py"}}
    return {
        "Start hook ms": hook(place, "SessionStart", f"later{number}", source="startup"),
        "Prompt hook ms": hook(place, "UserPromptSubmit", "long", prompt=f"Rework the {words(12)}"),
        "Tool hook ms": hook(place, "PostToolUse", "long", **edit),
        "Search ms": command(place, "search", words(4)),
        "Status ms": command(place, "status"),
    }


def cpu_seconds(pid):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def resident_megabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1024


def measure(places, rounds):
    """Return each measure's samples, for each of the places."""
    samples = [defaultdict(list) for _ in places]
    for number in range(3):
        for place, own in zip(places, samples, strict=True):
            place.command("stop")
            own["Start with no server ms"].append(hook(place, "SessionStart", f"cold{number}", source="startup"))
            place.settle()
    for number in range(rounds):
        for place, own in zip(places, samples, strict=True):
            for label, value in one_round(place, number).items():
                own[label].append(value)
    for place in places:
        place.settle()
    pids = [place.command("status")["pid"] for place in places]
    # In several periods, so that the median leaves out the work that was still to do, and the wiki's rescan.
    for _ in range(IDLE_PERIODS):
        before = list(map(cpu_seconds, pids))
        time.sleep(IDLE_SECONDS)
        for pid, used, own in zip(pids, before, samples, strict=True):
            own["Idle CPU ms a second"].append((cpu_seconds(pid) - used) * 1000 / IDLE_SECONDS)
    for pid, own in zip(pids, samples, strict=True):
        own["Memory MB"].append(resident_megabytes(pid))
    return samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=50, help="of 10 calls each, in the usual store")
    parser.add_argument("--calls", type=int, default=500, help="in its longest session")
    parser.add_argument("--projects", type=int, default=5)
    parser.add_argument("--files", type=int, default=2000, help="in its repository")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    usual = Size(*(getattr(options, name) for name in Size._fields))
    sizes = [usual, *(usual._replace(**{name: 10 * getattr(usual, name)}) for name in Size._fields)]
    with ExitStack() as stack:
        # The model would add the same to each, and hide the growth.
        places = [stack.enter_context(scratch(embedding="none")) for _ in sizes]
        for place, size in zip(places, sizes, strict=True):
            fill(place, size)
        base, *larger = measure(places, options.rounds)
    rows = []
    for label, values in base.items():
        median = statistics.median(values)
        rows.append([label, median, *(f"{statistics.median(each[label]) / median:.2f}" for each in larger)])
    print(f"The usual store: {', '.join(f'{count:,} {name}' for name, count in usual._asdict().items())}\n")
    table(["Measure", "Usual", *(f"10 × {name} ÷ usual" for name in Size._fields)], rows)


if __name__ == "__main__":
    main()
