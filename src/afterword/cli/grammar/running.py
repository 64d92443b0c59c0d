"""Starting agents."""

from afterword.cli.grammar.command import AddCommand


def declare(command: AddCommand) -> None:
    pass
