"""Replays real sessions through the commands and hooks, and scores what an agent would be told against their labels.

A text carries a label if it holds any of the label's keys, in any letter case. Keys are a rough check, so read the
output too: `--show` prints it for each probe. It refuses to for the projects that are set aside, which nothing is
tuned on.
"""

import argparse
import json
import random
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

from harness import scratch, table, workspace
from real_sessions import ARCHIVE, Playback, Transcript, read_labels, unpack

GROUPS = {
    "tuning": ("agent-swarm", "chkit", "context-evaluator", "cyspbot", "meow"),
    "set-aside": ("cc-backend", "entire-cli", "session-bridge"),
}
KINDS = ("cut", "prior", "question", "standing")
BRIEF_BYTES, ANSWER_BYTES, TAIL_BYTES = 8000, 4000, (4500, 8000)
RULE_TYPES = ("preference", "decision", "fact")
FENCE = "<afterword-memory>"
_ID = re.compile(r"\bid ([0-9a-f]{12,16})\b")


def carries(text, label):
    return any(key.lower() in text.lower() for key in label["keys"])


def first_bytes(text, count):
    return text.encode(errors="replace")[:count].decode(errors="ignore")


def last_bytes(text, count):
    return text.encode(errors="replace")[-count:].decode(errors="ignore")


class Replay:
    """One project's sessions, played into one scratch data dir."""

    def __init__(self, place, sessions, show, pairs=None):
        self.place, self.show, self.pairs, self.counts = place, show, pairs, Counter()
        (folder := place.repo.with_name("transcripts")).mkdir()
        transcripts = [Transcript.read(path, place.repo) for path in sorted(sessions.glob("*.jsonl"))]
        self.playback = Playback(transcripts, folder)
        # Those of Gemini CLI and OpenCode are single documents, and have no labels.
        self.documents = sorted(sessions.glob("*.json"))

    def run(self, labels):
        """Score the labels, each at its place in the project's history, and return the counts."""
        on_the_way = [each for each in labels if each["kind"] in ("cut", "prior")]
        for label in sorted(on_the_way, key=self.position):
            self.load(self.playback.advance(self.position(label)))
            if label["kind"] == "cut":
                self.probe_cut(label)
            else:
                self.probe_prompt(label)
        self.load(self.playback.advance())
        self.load(self.documents, "--project", self.place.repo.name)
        for label in labels:
            if label["kind"] == "question":
                self.probe_question(label)
        if standing := [each for each in labels if each["kind"] == "standing"]:
            self.probe_rules(standing)
        return self.counts

    def position(self, label):
        return self.playback.position(label["session"], label["line"])

    def load(self, paths, *flags):
        """Import the files, and wait until their pages and vectors are made."""
        for path in paths:
            self.place.command("import", path, *flags)
        if paths:
            self.place.command("upkeep")
            self.place.settle()

    def probe_cut(self, label):
        brief = first_bytes(self.place.command("brief")["context"], BRIEF_BYTES)
        conversation = self.playback.transcripts[label["session"]].conversation_before(label["line"])
        texts = {"brief": brief, **{size: last_bytes(conversation, size) for size in TAIL_BYTES}}
        self.counts.update(cuts=1, facts=len(label["facts"]))
        for name, text in texts.items():
            carried = [carries(text, fact) for fact in label["facts"]]
            self.counts[name, "facts"] += sum(carried)
            self.counts[name, "whole cuts"] += 1 if all(carried) else 0
            self.counts[name, "bytes"] += len(text.encode())
        if self.pairs:
            self.write_pair(label, brief, conversation)
        marks = [f"{'+' if carries(brief, fact) else '-'} {fact['gist']}" for fact in label["facts"]]
        self.report(f"cut {label['session']}:{label['line']}", *marks, brief)

    def write_pair(self, label, brief, conversation):
        """Write the brief and a tail of its size as A and B, in random order, with the session to judge them by."""
        name = f"{label['session'][:8]}-{label['line']}"
        (folder := self.pairs / "cuts" / name).mkdir(parents=True)
        letters = random.Random(name).sample("AB", 2)
        for letter, text in zip(letters, (brief, last_bytes(conversation, len(brief.encode()))), strict=True):
            (folder / f"{letter}.txt").write_text(text, encoding="utf-8")
        (folder / "conversation.txt").write_text(conversation, encoding="utf-8", errors="replace")
        shutil.copy(self.playback.path(label["session"]), folder / "transcript.jsonl")
        with (self.pairs / "briefs.txt").open("a", encoding="utf-8") as key:
            print(name, letters[0], file=key)

    def probe_prompt(self, label):
        transcript = self.playback.transcripts[label["session"]]
        has_begun = bool(transcript.conversation_before(label["line"]))
        prompt = transcript.prompt_at(label["line"])
        brief = self.hook(transcript, "SessionStart", source="resume" if has_begun else "startup")
        hint = self.hook(transcript, "UserPromptSubmit", prompt=prompt, prompt_id=str(label["line"]))
        self.playback.skip_to_the_present()
        if label.get("earlier"):
            is_told = carries(brief + hint, label)
            is_right = is_told or self.leads_to(hint, label["earlier"])
            self.counts.update(related=1, told=1 if is_told else 0, led=1 if is_right else 0)
        else:
            is_right = FENCE not in hint
            self.counts.update(unrelated=1, silent=1 if is_right else 0)
        wanted = f"{'+' if is_right else '-'} {label['gist'] if label.get('earlier') else 'Nothing is to be recalled.'}"
        self.report(f"prior {label['session']}:{label['line']}", wanted, f"> {prompt[:500]}", brief, hint)

    def leads_to(self, hint, sessions):
        """Return whether one of a hint's first three ids shows something from one of the sessions."""
        shown = (json.dumps(self.place.command("show", id)) for id in _ID.findall(hint)[:3])
        return any(session in item for item in shown for session in sessions)

    def probe_question(self, label):
        results = self.place.command("search", label["question"], "--limit", "5")["results"]
        answer = first_bytes("\n".join(f"{each['title']}\n{each['text']}" for each in results), ANSWER_BYTES)
        is_answered = carries(answer, label)
        has_session = any(each["session"] in label["sessions"] for each in results)
        self.counts.update(questions=1, answered=1 if is_answered else 0, found=1 if has_session else 0)
        self.report("question", f"{'+' if is_answered else '-'} {label['question']}", answer)

    def probe_rules(self, labels):
        sure = [each for each in labels if each["sure"]]
        rules = [memory["text"] for kind in RULE_TYPES for memory in self.memories(kind)]
        proposals = [memory["text"] for kind in RULE_TYPES for memory in self.memories(kind, status="proposed")]
        # Only the person's words count, and not what they answered.
        proposed = [text.partition("\n\n> ")[0] for text in proposals]
        sessions = len(self.playback.transcripts) + len(self.documents)
        self.counts.update(sure=len(sure), rules=len(rules), proposals=len(proposals), sessions=sessions)
        self.counts["offered"] = sum(any(carries(text, label) for text in rules + proposed) for label in sure)
        for text, whole in zip(proposed, proposals, strict=True):
            has_label = any(carries(text, label) for label in labels)
            self.counts.update(labelled_proposals=1 if has_label else 0)
            self.report("proposal", f"{'+' if has_label else '-'} {whole}")
        self.counts["kept"] = sum(any(carries(rule, label) for rule in rules) for label in sure)
        for rule in rules:
            is_sure = any(carries(rule, label) for label in sure)
            has_label = any(carries(rule, label) for label in labels)
            self.counts.update(sure_rules=1 if is_sure else 0, unlabelled_rules=0 if has_label else 1)
            self.report("rule", f"{'+' if is_sure else '?' if has_label else '-'} {rule}")

    def memories(self, kind, status=None):
        """Yield the project's memories of one type: the live ones, or those with a status."""
        asked = {"project": self.place.repo.name, "type": kind, "status": status, "after": ""}
        while page := self.place.rest("POST", "/v1/memories/list", **asked)["memories"]:
            yield from page
            asked["after"] = page[-1]["id"]

    def hook(self, transcript, name, **fields):
        """Run the real hook, and return the text that it gives the agent."""
        path = str(self.playback.path(transcript.id))
        payload = {"session_id": transcript.id, "cwd": str(self.place.repo), "transcript_path": path, **fields}
        _, printed = self.place.timed([self.place.home.hook_launcher, transcript.agent, name], payload)
        return json.loads(printed or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")

    def report(self, heading, *texts):
        if self.show:
            print(f"===== {heading}", *filter(None, texts), "", sep="\n", flush=True)


def print_scores(counts):
    if cuts := counts["cuts"]:
        names = {"brief": "The brief", **{size: f"The conversation's last {size:,} bytes" for size in TAIL_BYTES}}
        rows = [
            [
                label,
                100 * counts[name, "facts"] / counts["facts"],
                counts[name, "whole cuts"],
                counts[name, "bytes"] // cuts,
            ]
            for name, label in names.items()
        ]
        table(["Handoff", f"% of {counts['facts']} facts", f"Cuts with all, of {cuts}", "Mean bytes"], rows)
    shares = {
        "Questions answered": ("answered", "questions"),
        "Questions with a right session among the results": ("found", "questions"),
        "Related prompts told the point": ("told", "related"),
        "Related prompts told it, or led to its session": ("led", "related"),
        "Unrelated prompts left alone": ("silent", "unrelated"),
        "Sure rules in force": ("kept", "sure"),
        "Sure rules in force or proposed": ("offered", "sure"),
        "Proposals, against sessions": ("proposals", "sessions"),
        "Proposals that carry a label": ("labelled_proposals", "proposals"),
        "Learned rules that carry a sure label": ("sure_rules", "rules"),
        "Learned rules that carry no label": ("unlabelled_rules", "rules"),
    }
    rows = [[label, counts[part], counts[whole]] for label, (part, whole) in shares.items() if counts[whole]]
    table(["Measure", "Count", "Of"], rows)


def print_curve(counts_by_threshold):
    """Print how many prompts are led to earlier work, against how many are left alone."""
    shares = (("led", "related"), ("told", "related"), ("silent", "unrelated"))
    rows = [
        [threshold, *(100 * counts[part] / max(counts[whole], 1) for part, whole in shares)]
        for threshold, counts in counts_by_threshold.items()
    ]
    table(["hint_threshold", "Led %", "Told %", "Silent %"], rows)


def score(data, projects, options, **settings):
    counts = Counter()
    for project in projects:
        labels = [each for each in read_labels(data, project) if each["kind"] in (options.kind or KINDS)]
        with scratch(embedding="none" if options.no_model else "local", **settings) as place:
            counts.update(Replay(place, data / project, options.show, options.pairs).run(labels))
        print(f"{project} is done.", file=sys.stderr)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    known = [*GROUPS, *(project for group in GROUPS.values() for project in group)]
    parser.add_argument("projects", nargs="+", choices=known, metavar="PROJECT", help=f"any of: {', '.join(known)}")
    parser.add_argument("--kind", action="append", choices=KINDS, help="score only this kind; may be repeated")
    parser.add_argument("--show", action="store_true", help="print what the agent was told at each probe")
    parser.add_argument("--no-model", action="store_true", help="make no vectors, which is much quicker")
    parser.add_argument(
        "--pairs", type=Path, metavar="FOLDER", help="write each cut's brief and tail there, for a judge"
    )
    parser.add_argument(
        "--threshold", action="append", help="score the hints at this hint_threshold; repeat it to print their curve"
    )
    options = parser.parse_args()
    projects = [project for name in options.projects for project in GROUPS.get(name, [name])]
    if options.show and set(projects) & set(GROUPS["set-aside"]):
        parser.error("--show is not for the projects that are set aside")
    if not ARCHIVE.exists():
        sys.exit(f"{ARCHIVE.name} is an outside data set. AFTERWORD_DATA_SETS names its folder.")
    with workspace() as folder:
        data = unpack(folder)
        if options.threshold:
            options.kind = ["prior"]
            print_curve({each: score(data, projects, options, hint_threshold=each) for each in options.threshold})
        else:
            print_scores(score(data, projects, options))


if __name__ == "__main__":
    main()
