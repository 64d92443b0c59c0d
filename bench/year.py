"""A simulated year of one project, in process, on a fake clock. Usage: python bench/year.py [--sessions N]"""

import argparse
import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from afterword.memories.ops import read
from afterword.model.memory import AGENT
from afterword.text.packing import estimate_tokens

from coding import rows
from harness import ROOT, known_words, model_folder, table

sys.path.append(str(ROOT))
from tests.helpers.inside import Clock, Inside

DAYS, MONTHS = 365, 12
KEYS = (
    "database port",
    "API timeout",
    "batch size",
    "retry limit",
    "cache lifetime",
    "pool size",
    "page size",
    "quota",
)
MANAGERS = ("pnpm", "yarn", "bun")


class Year:
    def __init__(self, inside, clock):
        self.inside, self.clock = inside, clock
        self.chance, self.vocabulary = random.Random(1), known_words()[:3000]
        self.files = [f"src/{self.words(1)}/{self.words(1)}.py" for _ in range(120)]
        self.current, self.outdated = {}, set()
        self.briefs = Counter()
        self.ids = {
            note["id"]: inside.remember(note["text"], type=note["type"], actor=AGENT).id for note in rows("notes")
        }
        asked = [each for each in rows("questions-dev") if each["kind"] in ("paraphrase", "identifier", "error")]
        asked = [each for each in asked if each["answers"][0] in self.ids]
        # Every other question is about a note that stays in use. The rest of the notes are never read.
        self.questions = asked[::2]
        for key in KEYS:
            self.change(key)

    def words(self, count):
        return " ".join(self.chance.choices(self.vocabulary, k=count))

    def state(self, topic, text):
        self.outdated = (self.outdated | {self.current.get(topic, text)}) - {text}
        self.current[topic] = text
        return text

    def change(self, key):
        text = self.state(key, f"The {key} is {self.chance.randrange(10_000, 100_000)}.")
        self.inside.remember(text, key=key, source="explicit")

    def session(self, number):
        chance, player = self.chance, self.inside.session(f"s{number}")
        self.check(player.start())
        player.prompt(f"Rework the {self.words(12)}")
        if number % 300 == 0:
            player.prompt(self.state("manager", f"Always use {MANAGERS[number // 300 % 3]}."))
        for path in chance.sample(self.files, 3):
            player.tool("Read", file_path=str(player.folder / path))
            player.passes(f"rg {self.words(1)} src", "\n".join(f"{path}: {self.words(8)}" for _ in range(20)))
            player.edit(path, self.words(20))
        failure = "\n".join(self.words(10) for _ in range(40))
        player.fails("uv run pytest", f"{failure}\nFAILED tests/test_{self.words(1)}.py - AssertionError\n1 failed")
        player.edit(path, self.words(20))
        player.passes("uv run pytest", f"{failure}\n40 passed")
        player.passes("uv run ruff check", "All checks passed!")
        if chance.random() < 0.05:
            tool = f"tool{chance.randrange(12)}"
            player.fails(f"{tool} sync", f"bash: {tool}: command not found")
            player.passes(f"uv run {tool} sync")
        if chance.random() < 0.25:
            self.inside.remember(f"The {self.words(14)}.", actor=AGENT)
        if chance.random() < 0.03:
            self.change(chance.choice(KEYS[2:]))  # The first two never change, and are never read.
        if chance.random() < 0.1:
            self.inside.do(read.read, id=self.ids[chance.choice(self.questions)["answers"][0]], actor=AGENT)
        player.reply(self.words(60))
        player.send("SessionEnd")
        self.inside.consolidate()

    def check(self, brief):
        self.briefs["largest"] = max(self.briefs["largest"], estimate_tokens(brief))
        self.briefs["lacking"] += any(text not in self.memories_in(brief) for text in self.current.values())
        self.briefs["outdated"] += any(f"- {text}" in self.memories_in(brief) for text in self.outdated)

    @staticmethod
    def memories_in(brief):
        """A handoff rightly quotes what the last session was told to do."""
        return "\n".join(line for line in brief.splitlines() if ", id " in line)

    def recall(self):
        found = (
            {result.id for result in self.inside.search(each["query"], limit=5)}
            & set(map(self.ids.get, each["answers"]))
            for each in self.questions
        )
        return f"{sum(map(bool, found))} of {len(self.questions)}"

    def row(self, label):
        self.inside.settle()
        home, briefs = self.inside.home, self.briefs
        entries = (
            json.loads(line)["data"] for path in home.journal.iterdir() for line in path.read_bytes().splitlines()
        )
        output = sum(len(entry.get("text", "")) for entry in entries if entry.get("kind") == "tool")
        [project] = self.inside.store.projects()
        statuses = Counter(each.status for each in self.inside.store.memories(project.id) if each.type != "session")
        self.briefs = Counter()
        return [
            label,
            *(briefs[name] for name in ("largest", "lacking", "outdated")),
            self.recall(),
            " / ".join(str(statuses[name]) for name in ("active", "stale", "archived", "superseded")),
            output / 1e6,
            *(size(folder) / 1e6 for folder in (home.journal, home.index, home.wiki)),
        ]


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file() and not path.name.endswith("-wal"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=2000)
    count = parser.parse_args().sessions
    with tempfile.TemporaryDirectory(prefix="afterword-bench-") as folder, Clock() as clock:
        inside = Inside(Path(folder))
        inside.reopen(embedding="local", embedding_model=str(model_folder()))
        year = Year(inside, clock)
        lines = [year.row(0)]
        for number in range(count):
            clock.advance(days=DAYS / count)
            year.session(number)
            inside.services.schedule.work()
            if number % 20 == 0:
                inside.settle()
            if (number + 1) * MONTHS % count < MONTHS:
                lines.append(year.row(len(lines)))
                print(lines[-1], file=sys.stderr, flush=True)
        inside.store.close()
    header = ["Month", "Largest brief", "Briefs that lack a current fact", "With an outdated one", "Recall"]
    table(
        [*header, "Active / stale / archived / superseded", "Raw output MB", "Journal MB", "Index MB", "Wiki MB"], lines
    )
    for column, name in ((-3, "journal"), (-2, "index")):
        growth = (lines[-1][column] - lines[MONTHS // 2][column]) * 1000 / (count / 2)
        print(f"Each session of the second half-year adds {growth:.1f} KB to the {name}.")
    # It shrinks whenever git packs its objects.
    print(f"The wiki with its history ends at {lines[-1][-1] * 1000 / count:.1f} KB a session.")


if __name__ == "__main__":
    main()
