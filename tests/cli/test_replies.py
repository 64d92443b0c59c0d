"""The commands' own types of the server's replies agree with the operations' types."""

import ast
import importlib
import inspect
import re

import msgspec.inspect as types

from afterword.cli.command_table import COMMANDS
from afterword.server.operations import OPERATIONS


def typed_calls():
    """Yield the method, a pattern for the path, and the type of each `name: Type = call(...)` in a command."""
    for name in {entry.module for entry in COMMANDS.values()}:
        module = importlib.import_module(f"afterword.{name}")
        for node in ast.walk(ast.parse(inspect.getsource(module))):
            match node:
                case ast.AnnAssign(
                    annotation=ast.Name(id=reply),
                    value=ast.Call(
                        func=ast.Name(id="call"), args=[method, ast.Constant() | ast.JoinedStr() as path, *_]
                    ),
                ):
                    parts = path.values if isinstance(path, ast.JoinedStr) else [path]
                    pattern = "".join(part.value if isinstance(part, ast.Constant) else ".*}" for part in parts)
                    yield method.value, pattern, getattr(module, reply)


def without_metadata(kind):
    return kind.type if isinstance(kind, types.Metadata) else kind


def assert_fits(read, sent, where):
    """Assert that JSON of the type `sent` can be read as the type `read`."""
    sent = without_metadata(sent)
    if isinstance(read, types.TypedDictType):
        fields = {field.encode_name: field for field in sent.fields}
        for field in read.fields:
            assert field.name in fields, f"{where}.{field.name} is not sent"
            may_be_missing = sent.cls.__struct_config__.omit_defaults and not fields[field.name].required
            assert not (field.required and may_be_missing), f"{where}.{field.name} may be missing"
            assert_fits(field.type, fields[field.name].type, f"{where}.{field.name}")
    elif isinstance(read, types.UnionType):
        assert isinstance(sent, types.UnionType), where
        assert_fits(read.types[0], sent.types[0], where)
    elif isinstance(read, types.ListType):
        assert_fits(read.item_type, sent.item_type, where)
    elif isinstance(read, types.DictType):
        assert_fits(read.value_type, sent.value_type, where)
    elif isinstance(read, types.StrType):
        assert isinstance(sent, types.StrType | types.EnumType | types.DateTimeType), where
    else:
        assert type(read) is type(sent), where


def test_each_field_that_a_command_reads_is_in_the_reply():
    calls = list(typed_calls())

    assert len(calls) > 30
    for method, pattern, reply in calls:
        [operation] = [each for each in OPERATIONS if each.method == method and re.fullmatch(pattern, each.path)]
        assert_fits(types.type_info(reply), types.type_info(operation.reply), operation.path)
