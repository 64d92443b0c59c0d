"""The help, its examples, and what a mistyped command is told."""

import shlex

import pytest

from afterword import main as entry_point
from afterword.cli.command_table import COMMANDS, EVERYDAY, GROUPS, SYNONYMS
from afterword.cli.help import CommandParser
from afterword.main import main


def exits(capsys, *words):
    with pytest.raises(SystemExit) as stop:
        main(words)
    printed = capsys.readouterr()
    return stop.value.code, printed.out + printed.err


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_has_examples_that_its_parser_takes(name, capsys):
    status, printed = exits(capsys, name, "--help")
    examples = printed.partition("\nexamples:\n")[2].splitlines()

    assert (status, bool(examples)) == (0, True)
    for example in examples:
        assert shlex.split(example)[:3] == ["$", "afterword", name]
        command, parser = entry_point._load_command(name), CommandParser()
        command.add_arguments(parser)
        command.parse(parser, shlex.split(example)[3:])


def test_the_help_starts_with_the_everyday_commands_and_their_examples(capsys):
    assert main(["--help"]) == 0
    printed = capsys.readouterr().out
    first_group = printed.split("\n\n")[2]

    assert first_group.startswith(f"{EVERYDAY}\n")
    assert all(f"$ afterword {name}" in first_group for name in GROUPS[EVERYDAY])
    assert all(f"\n  {name} " in printed for name in COMMANDS)


def test_a_verbs_help_has_its_own_examples(capsys):
    _, printed = exits(capsys, "help", "task", "finish")

    assert printed.endswith('examples:\n  $ afterword task finish t-3f --result "Merged."\n')


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("serach cents", "There is no command 'serach'. Did you mean `search`?"),
        ("Episode", "Did you mean `episodes`?"),
        ("rm 3f9a", "Did you mean `forget`?"),
        ("xyzzy", "There is no command 'xyzzy'. `afterword --help` lists the commands."),
        ("--limit 3 search cents", "A command comes before --limit."),
        ("task finsh 3f9a", "Did you mean `finish`?"),
        ("episodes yesterday", "The actions are: list, show, close"),
        ("episodes --sinse 7d", "Did you mean `--since`?"),
        ("search cents --limt=3", "Did you mean `--limit`?"),
        ("search", "For example: afterword search "),
    ],
)
def test_a_mistake_is_told_the_nearest_right_thing(typed, advice, capsys):
    status, printed = exits(capsys, *typed.split())

    assert status == 2
    assert advice in printed


def test_an_unknown_flag_is_not_taken_as_text_when_its_value_has_a_space(capsys):
    status, printed = exits(capsys, "remember", "Use cents.", "--titel=About prices")

    assert status == 2
    assert "unrecognized arguments: --titel=About prices" in printed


@pytest.mark.parametrize("text", [["--force=true is needed"], ["--", "Deploy with", "--force=true or not"]])
def test_text_that_looks_like_a_flag_is_kept_if_it_stands_alone_or_after_two_dashes(text):
    command, parser = entry_point._load_command("remember"), CommandParser()
    command.add_arguments(parser)

    _, arguments = command.parse(parser, ["--pin", *text])

    assert arguments.text == [word for word in text if word != "--"]


def test_a_synonym_is_no_command_and_leads_to_one():
    assert not set(SYNONYMS) & set(COMMANDS)
    assert set(SYNONYMS.values()) <= {*COMMANDS, "--version"}
