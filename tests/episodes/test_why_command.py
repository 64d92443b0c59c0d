"""The `why` command, against a real server."""

from tests.helpers.machine import git


def test_a_line_is_traced_as_text_and_as_json(machine):
    (machine.repo / "my cart.py").write_text("a = 1\nb = 2\n")
    git(machine.repo, "add", ".")
    git(machine.repo, "commit", "-qm", "Add the cart")

    assert "by test: Add the cart" in machine.run("why", "my cart.py:2").stdout
    assert machine.json("why", "my cart.py:1-2")["origins"][0]["lines"] == [1, 2]
