"""Fits the weights of the signs by which rules are proposed, and scores each project with those fitted on the others.

It reads the real sessions without a server. `replay.py --kind standing` scores the product itself.
"""

import argparse
import json
import sys
from collections import Counter
from itertools import count
from typing import NamedTuple

import numpy as np
from learning import cases, overlaps
from msgspec.structs import replace
from replay import GROUPS, carries

from afterword.agents import AGENTS
from afterword.capture.ordering import in_written_order
from afterword.capture.transcripts import convert_events, read_records
from afterword.learning import signs
from afterword.learning.messages import Message, Occasion, messages_in
from afterword.model.event import now
from afterword.projects.past_folders import PastFolders
from afterword.redaction.private_values import PrivateValues

from harness import table, workspace
from real_sessions import ARCHIVE, Transcript, read_labels, unpack

# How much a label that is not sure counts as a rule, and how strongly weights are drawn to 0.
UNSURE, RIDGE = 0.25, 3.0
PROPOSALS_A_SESSION = 0.29
# The sign that marks a model-written example, and how much one counts beside a real message.
WRITTEN, WRITTEN_SHARE = "model-written", 0.15


class Project(NamedTuple):
    sessions: int
    sure: list
    # For each message: its passages, each with how much it is a rule.
    messages: list


def read_events(path, folder):
    """Return the events that an import would store of a transcript."""
    transcript = Transcript.read(path, folder)
    (copy := folder / "copy.jsonl").write_text("".join(json.dumps(each) + "\n" for each in transcript.records))
    agent = AGENTS[transcript.agent]
    raw = [replace(each, session=transcript.id) for each in agent.read_transcript(read_records(agent, copy))]
    private = PrivateValues(folder / f"{transcript.id}.private")
    converted = convert_events(agent, raw, private, PastFolders(), str(folder), now())
    return sorted(in_written_order(event for _, event in converted), key=lambda event: event.order)


def label_project(sessions, labels):
    """Return a project's passages with their labels. `sessions` has each one's events, by id."""
    labels = [each for each in labels if each["kind"] == "standing"]
    messages = []
    for id, events in sessions.items():
        own = [each for each in labels if each["session"] == id]
        for message in messages_in(events):
            passages = [
                (passage, max([1 if each["sure"] else UNSURE for each in own if carries(passage.text, each)] or [0]))
                for passage in signs.passages_of(message)
            ]
            messages += [passages] if passages else []
    return Project(len(sessions), [each for each in labels if each["sure"]], messages)


def written_examples():
    """Return the passages of the model-written prompts, which have forms of rule that the real ones lack."""
    for case in cases("prompts", "dev"):
        for passage in signs.passages_of(Message(None, case["prompt"], Occasion.OPENING, None)):
            is_rule = case["label"] == "preference" and overlaps(passage.text, case["statement"])
            yield signs.Passage(passage.text, passage.signs - {"opens the session"} | {WRITTEN}), float(is_rule)


def fit(projects):
    """Return the weights of a logistic regression, and the lowest threshold that keeps to the rate of proposals."""
    rows = [*(each for project in projects for message in project.messages for each in message), *written_examples()]
    names = sorted({name for passage, _ in rows for name in passage.signs})
    x = np.array([[*(name in passage.signs for name in names), 1] for passage, _ in rows], dtype=float)
    y = np.array([target for _, target in rows])
    counted = x.T * [WRITTEN_SHARE if WRITTEN in passage.signs else 1 for passage, _ in rows]
    penalty = np.diag([0 if name == WRITTEN else RIDGE for name in names] + [0])
    fitted = np.zeros(len(names) + 1)
    for _ in range(15):  # Newton's method.
        p = 1 / (1 + np.exp(-x @ fitted))
        fitted -= np.linalg.solve(counted * (p * (1 - p)) @ x + penalty, counted @ (p - y) + penalty @ fitted)
    weights = {name: round(float(each), 1) for name, each in zip(names, fitted[:-1], strict=True) if name != WRITTEN}
    allowed = PROPOSALS_A_SESSION * sum(project.sessions for project in projects)
    thresholds = (tenths / 10 for tenths in count())
    totals = ((each, sum(len(proposed(project, weights, each)) for project in projects)) for each in thresholds)
    return weights, next(threshold for threshold, total in totals if total <= allowed)


def proposed(project, weights, threshold):
    """Return the best passage, with its label, of each message that has one worth proposing."""
    worthy = (
        [each for each in message if each[0].is_worth_proposing(weights, threshold)] for message in project.messages
    )
    return [max(found, key=lambda each: each[0].score(weights)) for found in worthy if found]


def left_out_in_turn(projects, show=False):
    counts = Counter()
    for name, project in projects.items():
        weights, threshold = fit([other for other in projects.values() if other is not project])
        found = proposed(project, weights, threshold)
        kept = [any(carries(passage.text, label) for passage, _ in found) for label in project.sure]
        counts.update(sessions=project.sessions, proposals=len(found), sure=len(kept), kept=sum(kept))
        counts.update(labelled=sum(target > 0 for _, target in found))
        for passage, target in found if show else ():
            print(name, passage.score(weights), target, repr(passage.text))
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--show", action="store_true", help="print each proposal, with its score and label")
    options = parser.parse_args()
    if not ARCHIVE.exists():
        sys.exit(f"{ARCHIVE.name} is an outside data set. AFTERWORD_DATA_SETS names its folder.")
    projects = {}
    with workspace() as folder:
        data = unpack(folder)
        for name in (project for group in GROUPS.values() for project in group):
            sessions = {path.stem: read_events(path, folder) for path in sorted((data / name).glob("*.jsonl"))}
            projects[name] = label_project(sessions, read_labels(data, name))
    counts = left_out_in_turn(projects, options.show)
    columns = {"Sessions": "sessions", "Proposals": "proposals", "With a label": "labelled", "Sure labels": "sure"}
    table([*columns, "Proposed"], [[*(counts[each] for each in columns.values()), counts["kept"]]])
    print("Fitted on all:", *fit(list(projects.values())))


if __name__ == "__main__":
    main()
