"""Search and hints on the model-labelled notes and sessions in bench/coding/, with default settings."""

import argparse
import json
import re
from datetime import datetime, timedelta
from pathlib import Path

from afterword.text.packing import estimate_tokens

from baselines import AgentmemoryLike, MiniLm
from cluster import scratch_on_postgres
from harness import scratch, table

NOW = "2026-06-30T12:00:00Z"
# How far down an answer may stand.
DEPTHS = {"paraphrase": 5, "identifier": 1, "error": 1, "date": 1, "link": 5}


def rows(name):
    text = (Path(__file__).parent / "coding" / f"{name}.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines()]


def load(post, project):
    """The benchmark's id for each of Afterword's. Notes are saved in the file's order, which links need."""
    ids = {}
    for note in rows("notes"):
        links = [{"type": link["type"], "to": ids[link["to"]]} for link in note.get("links", [])]
        fields = {"text": note["text"], "type": note["type"], "files": note.get("files", []), "links": links}
        ids[note["id"]] = post("/v1/memories", project=project, **fields)["id"]
    events = [
        event
        | {"id": f"{session['id']}.{position}", "project": project, "session": session["id"]}
        | {"time": (datetime.fromisoformat(session["time"]) + timedelta(minutes=position)).isoformat()}
        for session in rows("sessions")
        for position, event in enumerate(session["events"])
    ]
    post("/v1/events", events=events)
    return {ours: theirs for theirs, ours in ids.items()}


def rankings(place, names, saved):
    def afterword(mode):
        def rank(query):
            reply = place.rest("POST", "/v1/search", project="shop", query=query, mode=mode, now=NOW, per_session=1)
            return [names.get(result["id"], result["session"]) for result in reply["results"]]

        return rank

    notes = [(note["id"], " ".join([note["text"], *note.get("files", [])])) for note in saved]
    events = [(session["id"], event["text"]) for session in rows("sessions") for event in session["events"]]
    sessions = [
        (session["id"], "\n".join(event["text"] for event in session["events"])) for session in rows("sessions")
    ]

    def baseline(kind, items):
        ranker = kind([text for _, text in items])
        return lambda query: list(dict.fromkeys(items[position][0] for position in ranker.rank(query)))

    return {
        "Afterword, hybrid": afterword("hybrid"),
        "Afterword, keyword": afterword("keyword"),
        "Afterword, semantic": afterword("semantic"),
        "MiniLM alone": baseline(MiniLm, [(note["id"], note["text"]) for note in saved] + events),
        "agentmemory-like": baseline(AgentmemoryLike, notes + sessions),
    }


def report_search(questions, rankers):
    of_kind = {kind: [question for question in questions if question["kind"] == kind] for kind in DEPTHS}
    header = ["Ranking", *(f"{kind} @{DEPTHS[kind]} (n={len(asked)})" for kind, asked in of_kind.items())]

    def found(rank, kind):
        return sum(not set(rank(each["query"])[: DEPTHS[kind]]).isdisjoint(each["answers"]) for each in of_kind[kind])

    table(header, [[name, *(found(rank, kind) for kind in DEPTHS)] for name, rank in rankers.items()])


def report_hints(place, names, prompts, unanswerable):
    def told(number, prompt):
        """Each prompt opens a session. What its brief showed is not hinted again, so the two are judged together."""
        session = {"session_id": f"hints{number}", "cwd": str(place.repo)}
        texts = []
        for hook, fields in (("SessionStart", {"source": "startup"}), ("UserPromptSubmit", {"prompt": prompt})):
            printed = place.timed([place.home.hook_launcher, "claude-code", hook], session | fields)[1]
            texts.append(printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"])
        return [(text, {names[id] for id in re.findall(r"id (\w{12})\)", text) if id in names}) for text in texts]

    right = related = silent = unrelated = spent = in_briefs = 0
    for number, prompt in enumerate(prompts):
        (brief, in_brief), (hint, in_hint) = told(number, prompt["prompt"])
        spent, in_briefs = spent + estimate_tokens(hint), in_briefs + estimate_tokens(brief)
        if not prompt["answers"]:
            unrelated, silent = unrelated + 1, silent + (not hint)
        elif in_hint.intersection(prompt["answers"]) or in_brief.isdisjoint(prompt["answers"]):
            related, right = related + 1, right + bool(in_hint.intersection(prompt["answers"]))
    quiet = sum(not told(f"q{number}", query)[1][0] for number, query in enumerate(unanswerable))
    every_note = estimate_tokens("\n".join(f"- {note['text']}" for note in rows("notes")))
    print(f"Hints: right on {right} of {related} related prompts (those that the brief had answered left out);")
    print(
        f"silent on {silent} of {unrelated} unrelated ones, and {quiet} of {len(unanswerable)} unanswerable questions."
    )
    print(f"Tokens: {spent / len(prompts):.0f} a prompt and {in_briefs / len(prompts):.0f} a brief.")
    print(f"Loading every note would take {every_note:,}.\n")


def report_paraphrases(place, names):
    """Add notes that were written without sight of the ranking, and look for each by its paraphrase."""
    fresh = rows("paraphrases")
    for note in fresh:
        names[place.rest("POST", "/v1/memories", project="shop", text=note["text"], type=note["type"])["id"]] = note[
            "id"
        ]
    place.settle()
    ranks = {
        name: [(rank(note["query"]), note["id"]) for note in fresh]
        for name, rank in rankings(place, names, rows("notes") + fresh).items()
    }
    found = [
        [name, *(sum(id in ranked[:depth] for ranked, id in each) for depth in (1, 5))] for name, each in ranks.items()
    ]
    table(["Ranking", f"First, of {len(fresh)}", "In the top five"], found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["dev", "frozen", "paraphrases"], help="tune on dev only")
    parser.add_argument("--postgres", action="store_true", help="write to PostgreSQL, and search there")
    part, on_postgres = (options := parser.parse_args()).part, options.postgres
    with scratch_on_postgres() if on_postgres else scratch() as place:
        names = load(lambda path, **body: place.rest("POST", path, **body), "shop")
        place.command("project", "join", "shop")
        place.settle()
        if part == "paraphrases":
            report_paraphrases(place, names)
            return
        questions = rows(f"questions-{part}")
        report_search(questions, rankings(place, names, rows("notes")))
        report_hints(
            place, names, rows(f"prompts-{part}"), [each["query"] for each in questions if each["kind"] == "none"]
        )


if __name__ == "__main__":
    main()
