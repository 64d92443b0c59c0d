"""Binds each command to its arguments and its handler, and runs it.

A module of commands has `commands = Commands()`, and an entry for each of them in `afterword.cli.command_table`.
"""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any, TypeVar

from afterword.cli.arguments import Arguments, Field
from afterword.cli.help import suggest
from afterword.model.errors import Invalid

A = TypeVar("A", bound=Arguments)
Handler = Callable[[A], None]


class Command:
    """A command with one handler, such as `search`, or one verb of a command, such as `task add`."""

    def __init__(self, arguments_type: type[A], handler: Handler[A], usage: str | None = None) -> None:
        self.fields = arguments_type.fields()
        self.handler: Handler[Any] = handler
        self._arguments_type = arguments_type
        self._usage = usage

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare the command's arguments on its parser."""
        parser.usage = self._usage
        for name, field in self.fields.items():
            field.add_to(parser, name)

    def parse(self, parser: ArgumentParser, words: list[str]) -> tuple[Handler[Any], Arguments]:
        """Return the handler to call, and its arguments."""
        return self.handler, self.to_arguments(parser.parse_args(words))

    def to_arguments(self, parsed: Namespace) -> Arguments:
        """Return the parsed values as the handler's own type."""
        arguments = self._arguments_type()
        vars(arguments).update({name: getattr(parsed, name) for name in self.fields})
        return arguments


class CommandGroup:
    """A command with several verbs, such as `task`. A verb's flags may stand before or after it."""

    def __init__(self) -> None:
        self.verbs: dict[str, Command] = {}
        self.default_verb: str | None = None

    def add_arguments(self, parser: ArgumentParser) -> None:
        """Declare a sub-parser for each verb, and the flags of all verbs for the help to list."""
        for field in self._flags().values():
            parser.add_argument(*field.flags, **{**field.options, "default": SUPPRESS})
        subparsers = parser.add_subparsers(
            title="actions", dest="verb", metavar="ACTION", prog=parser.prog, required=self.default_verb is None
        )
        for verb, command in self.verbs.items():
            summary = command.handler.__doc__
            subparser = subparsers.add_parser(verb, help=summary, description=summary)
            command.add_arguments(subparser)
            positionals = [_synopsis(field) for field in command.fields.values() if not field.flags]
            subparser.usage = " ".join(["%(prog)s", *filter(None, positionals), "[options]"])

    def parse(self, parser: ArgumentParser, words: list[str]) -> tuple[Handler[Any], Arguments]:
        """Return the handler of the verb that `words` name, and its arguments."""
        words = self._move_verb_first(parser, words)
        if words and not words[0].startswith("-") and words[0] not in self.verbs:
            actions = f"The actions are: {', '.join(self.verbs)}."
            parser.error(f"There is no action {words[0]!r}. {suggest(words[0], self.verbs) or actions}")
        parsed, unknown = parser.parse_known_args(words)
        for word in unknown:
            flag = word.partition("=")[0]
            if flag in self._flags():
                raise Invalid(f"{flag} does not go with {parsed.verb}.", fix="Leave it out.")
        if unknown:
            parser.error(f"unrecognized arguments: {' '.join(unknown)}")
        command = self.verbs[parsed.verb]
        return command.handler, command.to_arguments(parsed)

    def _flags(self) -> dict[str, Field]:
        """Return the flags of all verbs, each by its long form."""
        fields = (field for command in self.verbs.values() for field in command.fields.values())
        return {field.flags[0]: field for field in fields if field.flags}

    def _move_verb_first(self, parser: ArgumentParser, words: list[str]) -> list[str]:
        """Return `words` with the verb in front, since a sub-parser reads only what follows its verb."""
        flags_with_value = {flag for flag, field in self._flags().items() if "metavar" in field.options}
        position = 0
        while position < len(words) and words[position].partition("=")[0] in parser._option_string_actions:
            position += 2 if words[position] in flags_with_value else 1
        if position < len(words) and not words[position].startswith("-"):
            return [words[position], *words[:position], *words[position + 1 :]]
        if self.default_verb and "-h" not in words and "--help" not in words:
            return [self.default_verb, *words]
        return words


def _synopsis(positional: Field) -> str:
    """Return a positional argument as a usage line shows it."""
    if positional.options["help"] == SUPPRESS:
        return ""
    metavar: str = positional.options["metavar"]
    return f"[{metavar}]" if positional.options.get("nargs") == "?" else metavar


class Commands:
    """The commands of one module, by name."""

    def __init__(self) -> None:
        self._commands: dict[str, Command] = {}
        self._groups: dict[str, CommandGroup] = {}

    def __getitem__(self, name: str) -> Command | CommandGroup:
        return self._groups.get(name) or self._commands[name]

    def add(
        self, name: str, arguments_type: type[A], *, usage: str | None = None
    ) -> Callable[[Handler[A]], Handler[A]]:
        """Make the decorated function the handler of a command."""

        def register(handler: Handler[A]) -> Handler[A]:
            self._commands[name] = Command(arguments_type, handler, usage)
            return handler

        return register

    def add_verb(
        self, name: str, verb: str, arguments_type: type[A], *, is_default: bool = False
    ) -> Callable[[Handler[A]], Handler[A]]:
        """Make the decorated function the handler of one verb of a command. Its docstring is the verb's help."""

        def register(handler: Handler[A]) -> Handler[A]:
            group = self._groups.setdefault(name, CommandGroup())
            group.verbs[verb] = Command(arguments_type, handler)
            if is_default:
                group.default_verb = verb
            return handler

        return register
