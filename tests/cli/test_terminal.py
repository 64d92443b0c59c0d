"""Output fits a terminal, and is plain and whole in a pipe."""

import json
import os
import pty
import sys
import termios
import threading
from contextlib import contextmanager, suppress

import pyte
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.cli.output import print_text
from afterword.cli.terminal import STYLE, abridge, bold, display_width, fit
from afterword.main import main

LONG = "東京の返金は切り上げです。" * 12 + " and " + "x" * 150 + " then `git commit --amend` 🎉 e\u0301"


@contextmanager
def terminal(monkeypatch, columns, **variables):
    """Give this process a terminal for its output, and yield a list that then holds all that was written."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, columns))
    chunks, written = [], []

    def read():
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                chunks.append(chunk)

    reader = threading.Thread(target=read)
    reader.start()
    with open(theirs, "w", encoding="utf-8") as stream, monkeypatch.context() as patch:
        for name, value in {"TERM": "xterm", "NO_COLOR": "", "COLUMNS": "", **variables}.items():
            patch.setenv(name, value)
        patch.setattr(sys, "stdout", stream)
        patch.setattr(sys, "stderr", stream)
        yield written
    reader.join()
    os.close(ours)
    written.append(b"".join(chunks).decode())


def assert_fits(written, columns):
    """An independent terminal has to break no line by itself."""
    lines = written.split("\r\n")
    screen = pyte.Screen(columns, len(lines) + 50)
    pyte.Stream(screen).feed(written)
    assert screen.cursor.y == len(lines) - 1, written


@given(st.text(" \n\t-`.ab東🎉\u0301", max_size=300), st.integers(20, 60))
def test_fitted_text_is_narrow_enough_and_loses_nothing(text, width):
    fitted = fit(text, width)

    assert all(display_width(line) <= width for line in fitted.split("\n"))
    assert "".join(fitted.split()) == "".join(text.split())


def test_a_line_goes_on_under_its_last_column_and_keeps_a_command_and_a_link_whole():
    link = "http://127.0.0.1:7394/#" + "k" * 60

    assert fit("Review  2 wait: run `afterword review` now", 30) == (
        "Review  2 wait: run\n        `afterword review` now"
    )
    assert fit("  - one two three four five six", 20) == "  - one two three\n    four five six"
    assert fit(link, 30) == link


def test_a_terminal_gets_the_start_of_a_long_text_with_no_word_changed(monkeypatch):
    with terminal(monkeypatch, 40):
        short = abridge(LONG, lines=2, indent=4)

    assert short == f"{LONG[:34]}…"


def test_a_pipe_gets_plain_whole_text_without_control_characters(capsys):
    print_text(f"{bold('Note')} {abridge(LONG)} \x1b[1m\x1b]0;title\x07")

    assert capsys.readouterr().out == f"Note {LONG} \\u001b]0;title\\u0007\n"


@pytest.mark.parametrize(
    ("variables", "is_styled"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_a_terminal_gets_styles_unless_it_declines_them(monkeypatch, variables, is_styled):
    with terminal(monkeypatch, 80, **variables) as written:
        main(["--help"])

    assert bool(STYLE.search(written[0])) == is_styled
    assert "\x1b" not in STYLE.sub("", written[0])


def test_the_commands_fit_each_width(machine, afterword, monkeypatch):
    id = json.loads(afterword("remember", LONG, "--json"))["id"]
    machine.hook("UserPromptSubmit", prompt=f"Round refunds. {LONG}")
    commands = ["", "--help", "search --help", "list", "episodes", "search 返金", "status", "brief", "show nothing"]
    commands += [f"{name} {id[:9]}" for name in ("show", "why", "history")]

    for columns in (40, 60, 80, 120):
        with terminal(monkeypatch, columns) as written:
            for command in commands:
                with suppress(SystemExit):
                    main(command.split())
        assert written[0].count("東京") > 20
        assert_fits(written[0], columns)
    assert LONG in afterword("list")
