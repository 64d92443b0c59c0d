"""`afterword import` of a large history, against only parsing its JSON with the standard library.

The history is made of copies of real Claude Code and Codex transcripts. Each copy has its own ids, and its own
spelling of every identifier in prompts, replies and output, so that no cache is warmer than in real use.
With --real it is the published sessions instead, which have far more output for each byte of JSON.
"""

import argparse
import itertools
import json
import math
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tarfile
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness import ROOT, percentile, scratch, table
from real_sessions import Transcript, unpack

DATA_SETS = Path(os.environ.get("AFTERWORD_DATA_SETS") or ROOT.parent / "shared/data")
REAL_PROJECTS = ("chkit", "agent-swarm", "context-evaluator", "cyspbot", "meow")
HOOKS_AT_REST, HOOK_PAUSE = 20, 0.4
MARK = "QQCOPYQQ"
ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?:toolu|call)_\w+")
IDENTIFIER = re.compile(r"(?<![\w</])[a-z]+(?:_[a-z]+|[A-Z][a-z]+)+\b")


def marked(value):
    if isinstance(value, dict):
        return {key: marked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [marked(item) for item in value]
    if not isinstance(value, str) or value.startswith("{"):
        return value
    return value + MARK if ID.fullmatch(value) else IDENTIFIER.sub(rf"\g<0>{MARK}", value) if " " in value else value


def originals():
    with tarfile.open(DATA_SETS / "transcripts.tar.xz") as tar:
        for member in tar:
            if re.match(r"transcripts/(claude-code|codex)/.*\.jsonl$", member.name) and member.size:
                records = map(json.loads, filter(bytes.strip, tar.extractfile(member)))
                lines = (json.dumps(marked(record), ensure_ascii=False, separators=(",", ":")) for record in records)
                yield "\n".join(lines) + "\n"


def write_history(folder, size):
    texts = list(originals())
    for letters in itertools.product("bcdfghjklmnpqrtvwxz", repeat=3):
        (copy := folder / "".join(letters)).mkdir(parents=True)
        for number, text in enumerate(texts):
            size -= (copy / f"{number:03}.jsonl").write_bytes(text.replace(MARK, copy.name).encode())
        if size <= 0:
            return


def parse_only(paths):
    wall, cpu = time.perf_counter(), time.process_time()
    for path in paths:
        with path.open(encoding="utf-8") as file:
            for line in file:
                json.loads(line)
    return time.perf_counter() - wall, time.process_time() - cpu


def write_real_history(folder, repo, projects):
    """Write the projects' published sessions as they are. Return the transcripts of the first, which is `repo`'s."""
    data = unpack(folder.with_name("published"))
    for project in projects[1:]:
        shutil.copytree(data / project, folder / project)
    return [Transcript.read(path, repo) for path in sorted((data / projects[0]).glob("*.jsonl"))]


def short_session(repo):
    shared = {"sessionId": "current", "cwd": str(repo), "isSidechain": False}
    turns = [("user", "Add a discount field to the cart."), ("assistant", "The field is there. Its tests are next.")]
    times = [datetime.now(UTC) + timedelta(seconds=number) for number in range(len(turns))]
    records = [
        {**shared, "type": kind, "uuid": kind, "timestamp": at.isoformat(), "message": {"content": text}}
        for (kind, text), at in zip(turns, times, strict=True)
    ]
    return Transcript("current", "claude-code", records, times)


def write_current_project(folder, transcripts):
    """Write the transcripts so that the last ended two hours ago, and is still worth a handoff."""
    folder.mkdir(parents=True)
    shift = datetime.now(UTC) - timedelta(hours=2) - max(each.times[-1] for each in transcripts)
    for each in transcripts:
        for record in (record for record in each.records if record.get("timestamp")):
            record["timestamp"] = (datetime.fromisoformat(record["timestamp"]) + shift).isoformat()
        lines = (json.dumps(record, separators=(",", ":")) + "\n" for record in each.records)
        (folder / f"{each.id}.jsonl").write_text("".join(lines))


class Server:
    """Its CPU time, and its and its children's resident memory, from /proc."""

    def __init__(self, pid):
        self.proc = Path(f"/proc/{pid}")
        self.megabytes, self.workers_megabytes = [], []

    def cpu(self):
        """With that of the children that have ended, which are the import's workers and git."""
        ticks = (self.proc / "stat").read_text().rpartition(")")[2].split()[11:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def children(self):
        return [pid for path in self.proc.glob("task/*/children") for pid in path.read_text().split()]

    def watch(self, done):
        while not done.wait(0.25):
            with suppress(OSError):  # A thread or a child has just ended.
                self.megabytes.append(resident_megabytes(self.proc.name))
                self.workers_megabytes.append(sum(map(resident_megabytes, self.children())))


def resident_megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


class Agent:
    """An agent that starts sessions in the current project until one gets a handoff, and then runs tools elsewhere."""

    def __init__(self, place):
        self.place, self.numbers = place, itertools.count()
        self.elsewhere = place.repo.with_name("elsewhere")
        self.elsewhere.mkdir()
        self.seconds_to_handoff = math.nan
        self.hooks_during_import = []

    def hook(self, name, **fields):
        return self.place.timed([self.place.home.hook_launcher, "claude-code", name], fields)

    def run_tool(self):
        """Return the hook's seconds."""
        number = next(self.numbers)
        call = {"tool_name": "Bash", "tool_input": {"command": f"make {number}"}, "tool_response": {"stdout": "Done."}}
        return self.hook("PostToolUse", session_id="tools", cwd=str(self.elsewhere), tool_use_id=str(number), **call)[0]

    def time_hooks(self):
        times = []
        for _ in range(HOOKS_AT_REST):
            time.sleep(HOOK_PAUSE)
            times.append(self.run_tool())
        return times

    def work(self, done):
        began = time.perf_counter()
        start = {"cwd": str(self.place.repo), "source": "startup"}
        while "## Handoff" not in self.hook("SessionStart", session_id=f"start{next(self.numbers)}", **start)[1]:
            if done.wait(HOOK_PAUSE):
                return
        self.seconds_to_handoff = time.perf_counter() - began
        while not done.wait(HOOK_PAUSE):
            self.hooks_during_import.append(self.run_tool())


def run_import(place, server, history):
    """Return wall seconds, the CPU seconds of the command, the server and its workers, and the command's result."""
    wall, cpu = time.perf_counter(), server.cpu()
    line = [sys.executable, "-m", "afterword", "import", history, "--json"]
    with subprocess.Popen(line, cwd=place.repo, env=place.env, stdout=subprocess.PIPE) as command:
        result = json.load(command.stdout)
        usage = os.wait4(command.pid, 0)[2]
    return time.perf_counter() - wall, server.cpu() - cpu + usage.ru_utime + usage.ru_stime, result


def wait_for_pages(place, server):
    wall, cpu = time.perf_counter(), server.cpu()
    place.connect()
    while place.rest("GET", "/v1/status")["backlog"]:
        time.sleep(0.2)
    return time.perf_counter() - wall, server.cpu() - cpu


def assert_no_page_is_missing(place):
    written = set(place.home.wiki.rglob("*.md"))
    place.command("upkeep")
    missing = set(place.home.wiki.rglob("*.md")) - written
    assert not missing, f"The backlog was empty while {len(missing)} pages were still to be written."


def report_hooks(at_rest, during):
    rows = [
        [name, len(times), statistics.median(times) * 1000, percentile(times, 95) * 1000]
        for name, times in (("Without an import", at_rest), ("During the import", during))
        if len(times) > 1
    ]
    table(
        ["A tool's hook", "Calls", "p50 ms", "p95 ms", "p50 ÷ without"],
        [[*row, f"{row[2] / rows[0][2]:.2f}"] for row in rows],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=400, help="of copies")
    parser.add_argument("--real", nargs="*", metavar="PROJECT", help="published sessions, in place of copies")
    options = parser.parse_args()
    # Vectors are made afterwards, at their own pace, and keyword search does not wait for them.
    with scratch(embedding="none") as place:
        history = place.repo.with_name("history")
        if options.real is None:
            write_history(history, options.megabytes * 10**6)
            current = [short_session(place.repo)]
        else:
            current = write_real_history(history, place.repo, options.real or REAL_PROJECTS)
        write_current_project(history / "zzzz", current)
        paths = sorted(history.rglob("*.jsonl"))
        server, agent, done = Server(place.command("status")["pid"]), Agent(place), threading.Event()
        hooks_at_rest = agent.time_hooks()
        before = parse_only(paths)
        threads = [threading.Thread(target=work, args=[done]) for work in (server.watch, agent.work)]
        for thread in threads:
            thread.start()
        try:
            *first, result = run_import(place, server, history)
        finally:
            done.set()
        rest = wait_for_pages(place, server)
        for thread in threads:
            thread.join()
        assert_no_page_is_missing(place)
        *second, repeat = run_import(place, server, history)
        parsing = [(one + other) / 2 for one, other in zip(before, parse_only(paths), strict=True)]
        size = sum(path.stat().st_size for path in paths) / 1e6

    assert not result["skipped"] and not repeat["added"]
    print(f"{size:,.0f} MB in {len(paths):,} files: {result['added']:,} events of {result['sessions']:,} sessions.")
    print(f"On {os.cpu_count()} cores. The first brief with a handoff came after {agent.seconds_to_handoff:.1f} s.\n")
    rows = {
        "Only parsing the JSON": parsing,
        "`afterword import`": first,
        "Then, until every page is written": rest,
        "**Both**": [one + other for one, other in zip(first, rest, strict=True)],
        "`afterword import` again": second,
    }
    table(
        ["", "Wall s", "CPU s", "× parsing, wall", "× parsing, CPU"],
        [[name, wall, cpu, wall / parsing[0], cpu / parsing[1]] for name, (wall, cpu) in rows.items()],
    )
    report_hooks(hooks_at_rest, agent.hooks_during_import)
    peaks = [
        [name, *(max(samples[: max(1, len(samples) * share // 100)]) for share in (10, 25, 50, 75, 100))]
        for name, samples in (("Server's peak MB", server.megabytes), ("Its workers'", server.workers_megabytes))
    ]
    table(["Share of the import's time", "10 %", "25 %", "50 %", "75 %", "100 %"], peaks)


if __name__ == "__main__":
    main()
