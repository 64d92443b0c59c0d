"""LongMemEval-S and LoCoMo as haystacks. Only text, roles and dates get past this file: ids are replaced by numbers."""

import json
import lzma
import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple


class Session(NamedTuple):
    time: datetime
    # Each a kind and a text.
    turns: list[tuple[str, str]]


class Question(NamedTuple):
    text: str
    time: datetime
    # Positions in the haystack's sessions.
    answers: set[int]


class Haystack(NamedTuple):
    sessions: list[Session]
    questions: list[Question]

    def events(self, project):
        return [
            {
                "id": f"{number}.{position}",
                "project": project,
                "session": str(number),
                "agent": "chat",
                "kind": kind,
                "time": (session.time + timedelta(seconds=position)).isoformat(),
                "text": text,
            }
            for number, session in enumerate(self.sessions)
            for position, (kind, text) in enumerate(session.turns)
        ]


def rows(folder, name):
    with lzma.open(folder / f"{name}.jsonl.xz", "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def longmemeval(folder):
    def moment(text):
        return datetime.strptime(re.sub(r" \(\w+\)", "", text), "%Y/%m/%d %H:%M").replace(tzinfo=UTC)

    turns = {
        row["session_id"]: [("prompt" if turn["role"] == "user" else "reply", turn["content"]) for turn in row["turns"]]
        for row in rows(folder, "longmemeval_s_sessions")
    }
    for row in rows(folder, "longmemeval_s_questions"):
        dates = dict(zip(row["haystack_session_ids"], row["haystack_dates"], strict=True))
        answers = {number for number, id in enumerate(dates) if id in row["answer_session_ids"]}
        sessions = [Session(moment(date), turns[id]) for id, date in dates.items()]
        yield Haystack(sessions, [Question(row["question"], moment(row["question_date"]), answers)])


def locomo(folder):
    """Both speakers are people, so every turn is a prompt. Category 5 is adversarial, and is left out."""

    def said(turn):
        picture = f" [image: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
        return "prompt", f"{turn['speaker']}: {turn['text']}{picture}"

    for row in rows(folder, "locomo"):
        talk = row["conversation"]
        names = [name for name in talk if re.fullmatch(r"session_\d+", name)]
        times = [
            datetime.strptime(talk[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC) for name in names
        ]
        sessions = [Session(time, [said(turn) for turn in talk[name]]) for name, time in zip(names, times, strict=True)]
        questions = []
        for asked in row["qa"]:
            cited = {f"session_{number}" for number in re.findall(r"D:?(\d+):", " ".join(asked["evidence"]))}
            if asked["category"] != 5 and (answers := {names.index(name) for name in cited if name in names}):
                questions.append(Question(asked["question"], max(times), answers))
        yield Haystack(sessions, questions)
