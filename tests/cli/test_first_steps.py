"""What a new user sees: `afterword` alone, and `setup` with a history to import."""

import json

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
