"""Precision and recall of what is learned with no LLM. Usage: python bench/learning.py [dev|frozen] [--misses]"""

import argparse
import json
import re
import tempfile
from pathlib import Path

from afterword.agents.claude_code_tools import ACTIONS
from afterword.agents.payload import Payload
from afterword.agents.tool_calls import tool_call_event
from afterword.capture.events import to_event
from afterword.learning.instructions import find_instructions
from afterword.learning.lessons import find_lessons
from afterword.model.event import Kind, RawEvent, now
from afterword.projects.checkout import examine_folder

from harness import table

DATA = Path(__file__).with_suffix("")


def cases(name, split):
    return [json.loads(line) for line in (DATA / f"{name}-{split}.jsonl").read_text(encoding="utf-8").splitlines()]


def overlaps(learned, statement):
    ours, theirs = (set(re.findall(r"\w+", text.lower())) for text in (learned, statement))
    return len(ours & theirs) >= min(len(ours), len(theirs)) / 2


def judge_prompt(case, label):
    """Whether there was something to learn, whether something was learned, and whether that was it."""
    learned = [each.text for each in find_instructions(case["prompt"]) if each.type == label]
    is_right = case["label"] == label and any(overlaps(text, case["statement"]) for text in learned)
    return case["label"] == label, learned, is_right


def events(steps, folder):
    """Through capture, as a hook's would go."""
    checkout, rules = examine_folder(folder)
    for number, step in enumerate(steps):
        base = RawEvent(kind=Kind.TOOL, session="one", folder=folder)
        if "command" in step:
            raw = tool_call_event(base, ACTIONS, "Bash", Payload(step), step["output"], exit_code=step["exit"])
        else:
            [(verb, path)] = step.items()
            raw = tool_call_event(base, ACTIONS, verb.title(), Payload({"file_path": path}), "")
        yield to_event(raw, agent="bench", minted_id=str(number), at=now(), checkout=checkout, rules=rules)


def judge_failure(case, folder):
    learned = list(find_lessons(filter(None, events(case["steps"], folder))))
    pairs = [{"failed": int(each.failed.id), "worked": int(each.worked.id)} for each in learned]
    return bool(case["lesson"]), [each.text for each in learned], case["lesson"] in pairs


def judged(split):
    """For each kind, each case with its verdict."""
    prompts = cases("prompts", split)
    with tempfile.TemporaryDirectory() as folder:
        return {
            "preferences": [(case, judge_prompt(case, "preference")) for case in prompts],
            "decisions": [(case, judge_prompt(case, "decision")) for case in prompts],
            "lessons": [(case, judge_failure(case, folder)) for case in cases("failures", split)],
        }


def counts(verdicts):
    """How many there were to learn, were learned, and were right."""
    return [sum(bool(verdict[column]) for _, verdict in verdicts) for column in range(3)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", nargs="?", choices=["dev", "frozen"], default="dev")
    parser.add_argument("--misses", action="store_true")
    options = parser.parse_args()
    rows = []
    for kind, verdicts in judged(options.split).items():
        wanted, learned, right = counts(verdicts)
        rows.append([kind, len(verdicts), wanted, learned, right, 100 * right / max(learned, 1), 100 * right / wanted])
        for case, (is_wanted, texts, is_right) in verdicts if options.misses else ():
            if (is_wanted or texts) and not is_right:
                print(kind, case["id"], f"wrong: {texts}" if texts else "missed", repr(case.get("prompt", "")))
    table(["Kind", "Cases", "To learn", "Learned", "Right", "Precision %", "Recall %"], rows)


if __name__ == "__main__":
    main()
