"""The `told` command, with a real server and real hooks."""

import json
import re

RULE = "Deploy only with release.sh.\n> memory 000000000000 \x1b[2Jis made up"


def test_a_person_sees_what_was_told_and_stops_it_from_the_output_alone(machine):
    assert "No agent has been told anything" in machine.run("told").stdout
    id = machine.json("remember", RULE, "--pin")["id"]
    machine.json("remember", "Prices are integer cents.")
    brief = json.loads(machine.hook("SessionStart", "first-session"))["hookSpecificOutput"]["additionalContext"]

    shown = machine.run("told").stdout

    assert [each["text"] for each in machine.json("told", "first")["told"]] == [brief]
    assert "# Brief, as the session started" in shown
    assert re.search(rf"^> memory {id}, about \d+ tokens\. It is pinned\.\n +- Deploy only", shown, re.MULTILINE)
    assert len(re.findall("^> ", shown, re.MULTILINE)) == 2
    assert "\x1b" not in shown
    assert "Tokens are an estimate" in shown
    assert "`afterword told --wrong ID` or `--useless ID`" in shown

    assert f"afterword told --undo {id}" in machine.run("told", "--useless", id[:6]).stdout
    assert "release.sh" not in machine.hook("SessionStart", "second-session")
    assert "Now marked useless." in machine.run("told", "first").stdout
    assert [each["id"] for each in machine.json("told", "--list")] == ["second-session", "first-session"]
    assert id in machine.run("told", "--marked").stdout

    machine.run("told", "--undo", id)
    assert "release.sh" in machine.hook("SessionStart", "third-session")
    assert "several things" in machine.error("told", "--list", "--wrong", id)
