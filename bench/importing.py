"""`afterword import` of a large history, against only parsing its JSON with the standard library.

The history is made of copies of real Claude Code and Codex transcripts. Each copy has its own ids, and its own
spelling of every identifier in prompts, replies and output, so that no cache is warmer than in real use.
"""

import argparse
import itertools
import json
import os
import re
import resource
import tarfile
import threading
import time
from pathlib import Path

from harness import ROOT, scratch, table

DATA_SETS = Path(os.environ.get("AFTERWORD_DATA_SETS") or ROOT.parent / "shared/data")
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


class Server:
    """Its CPU time and its resident memory, from /proc."""

    def __init__(self, pid):
        self.proc, self.megabytes = Path(f"/proc/{pid}"), []

    def cpu(self):
        """With its children, which are git."""
        ticks = (self.proc / "stat").read_text().rpartition(")")[2].split()[11:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def watch(self, done):
        while not done.wait(0.1):
            self.megabytes.append(int((self.proc / "statm").read_text().split()[1]) * resource.getpagesize() / 1e6)


def measured(server, work):
    """Wall seconds, CPU seconds of the server and the command together, and the result."""

    def cpu():
        return server.cpu() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    wall, before = time.perf_counter(), cpu()
    result = work()
    return time.perf_counter() - wall, cpu() - before, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    with scratch() as place:
        # Vectors are made afterwards, at their own pace, and keyword search does not wait for them.
        place.command("stop")
        place.env["AFTERWORD_EMBEDDING"] = "none"
        write_history(history := place.repo.with_name("history"), parser.parse_args().megabytes * 10**6)
        paths = sorted(history.rglob("*.jsonl"))
        server, done = Server(place.command("status")["pid"]), threading.Event()
        before = parse_only(paths)
        threading.Thread(target=server.watch, args=[done]).start()
        try:
            *first, result = measured(server, lambda: place.command("import", history))
        finally:
            done.set()
        *rest, _ = measured(server, place.settle)
        *second, repeat = measured(server, lambda: place.command("import", history))
        parsing = [(one + other) / 2 for one, other in zip(before, parse_only(paths), strict=True)]
        size = sum(path.stat().st_size for path in paths) / 1e6

    assert not result["skipped"] and not repeat["added"]
    print(f"{size:,.0f} MB in {len(paths):,} files: {result['added']:,} events of {result['sessions']:,} sessions.\n")
    rows = {
        "Only parsing the JSON": parsing,
        "`afterword import`": first,
        "Then, until every session has its page": rest,
        "`afterword import` again": second,
    }
    table(
        ["", "Wall s", "CPU s", "× parsing, wall", "× parsing, CPU"],
        [[name, wall, cpu, wall / parsing[0], cpu / parsing[1]] for name, (wall, cpu) in rows.items()],
    )
    peaks = [max(server.megabytes[: max(1, len(server.megabytes) * share // 100)]) for share in (10, 25, 50, 75, 100)]
    table(["Share of the import's time", "10 %", "25 %", "50 %", "75 %", "100 %"], [["Server's peak MB", *peaks]])


if __name__ == "__main__":
    main()
