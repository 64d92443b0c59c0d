"""What a new user sees: `afterword` alone, and `setup` with a history to import."""

import json

from afterword.admin.cli.overview import format_overview

SETUP = ("setup", "--agent=claude-code", "--no-service")


def leave_a_transcript(machine):
    common = {"sessionId": "earlier", "cwd": str(machine.repo), "timestamp": "2026-01-05T10:00:00Z"}
    prompt = {**common, "type": "user", "uuid": "1", "message": {"role": "user", "content": "Finish the CSV export"}}
    folder = machine.user_home / ".claude/projects/shop"
    folder.mkdir(parents=True)
    (folder / "earlier.jsonl").write_text(json.dumps(prompt) + "\n")


def test_before_setup_it_says_how_to_start_and_installs_nothing(afterword, tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERWORD_HOME", str(tmp_path / "unused"))

    assert "It is not set up yet." in afterword()
    assert not (tmp_path / "unused").exists()


def test_setup_imports_only_when_asked_and_then_the_project_is_shown(machine, afterword, monkeypatch):
    leave_a_transcript(machine)
    assert "No agent is connected" in afterword()

    unasked = afterword(*SETUP, "--yes")
    assert "whenever you like" in unasked and "Nothing is known of this repository yet." in unasked
    assert json.loads(afterword("status", "--json"))["events"] == 0

    asked = afterword(*SETUP, "--yes", "--import")
    assert "Finish the CSV export" in asked.partition("\nshop: ")[2]

    first = json.loads(afterword("remember", "The refund window is 14 days.", "--json"))
    afterword("remember", "Refunds are taken for 30 days.", f"--link=contradicts:{first['id'][:6]}")
    afterword("pause")
    overview = afterword()
    for shown in ("Refunds are taken for 30 days.", "conflicts or stale memories. Run", "- Capture is paused"):
        assert shown in overview
    assert "No agent is connected" not in overview
    assert "is 14 days" in afterword("why", "is the refund window so short")

    monkeypatch.chdir(machine.user_home)
    outside = afterword()
    assert "in no git repository" in outside and "`afterword --project shop` shows one" in outside
    assert json.loads(afterword("--project", "shop", "--json"))["memories"] == 2


def test_the_overview_says_what_is_still_to_come_and_a_list_shows_titles(afterword):
    memory = json.loads(afterword("remember", "Run release.sh, then tag.", "--json"))
    afterword("edit", memory["id"], "--title", "How to deploy")
    overview = json.loads(afterword("--json"))

    def heading(backlog, vectors_due):
        return format_overview({**overview, "backlog": backlog, "vectors_due": vectors_due}).partition("\n")[0]

    assert heading(0, 0).endswith("1 memory.")
    assert "more may come" in heading(3, 2)
    assert "Search by meaning is still catching up" in heading(2, 2)
    assert "How to deploy\n    Run release.sh" in afterword("list")


def test_an_episode_shows_its_goal_once_and_how_it_ended(machine, afterword):
    link = "https://ci.example/runs/7"
    goal, reply = f"Fix the CSV export, which fails in [{link}]({link})", "The export quotes its fields now."
    said = [("prompt", goal), ("prompt", goal), ("reply", reply)]
    events = [
        {"id": f"event{number}", "project": "shop", "session": "one", "kind": kind, "text": text}
        for number, (kind, text) in enumerate(said)
    ]
    machine.rest().post("/v1/events", events=events)
    [episode] = json.loads(afterword("episodes", "--project=shop", "--json"))["episodes"]

    shown = afterword("episodes", "show", episode["id"], "--project=shop")

    assert f"Goal\n  Fix the CSV export, which fails in {link}\n\nIts last reply\n  {reply}\n" in shown
