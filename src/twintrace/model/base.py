"""What the shapes have in common, and how JSON becomes one."""

import json
import re
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from twintrace.core.limits import LONGEST_WAIT_MS
from twintrace.model import documents
from twintrace.model.errors import InvalidError, known

Ms = Annotated[int, Meta(ge=0, le=LONGEST_WAIT_MS)]
Name = Annotated[str, Meta(min_length=1, max_length=64)]
Text = Annotated[str, Meta(min_length=1)]
Primitive = Annotated[str, Meta(max_length=64)] | bool | int | float | None
State = dict[Name, Primitive]

Decoded = TypeVar("Decoded")


class Written(msgspec.Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """What a person writes, where an unknown field is most likely a misspelt one."""


class Saved(msgspec.Struct, rename="camel", kw_only=True):
    """What we write. Unknown fields are ignored, so a later release may add some."""


def encode(value: object, indent: int = 2) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=indent) + b"\n"


def decode(content: bytes, shape: type[Decoded], place: str) -> Decoded:
    """Reads JSON as people save it. Any fault becomes an `InvalidError` that starts with `place`."""
    return convert(_parse(content, place), shape, place)


def decode_configuration(content: bytes, shape: type[Decoded], place: str) -> Decoded:
    """For what ends up in commands, paths and variables, none of which can hold a NUL."""
    document = _parse(content, place)
    for path, leaf in documents.leaves(document):
        if isinstance(leaf, str) and "\0" in leaf:
            raise InvalidError(f"{place}: {path or 'it'} has a NUL (\\u0000), which no command or path can hold")
    return convert(document, shape, place)


def _parse(content: bytes, place: str) -> Any:
    try:
        return documents.parse(content)
    except json.JSONDecodeError as error:
        raise InvalidError(f"{place}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}") from None
    except ValueError as error:
        raise InvalidError(f"{place}: {error}") from None
    except MemoryError:
        raise InvalidError(f"{place}: too large for the memory that is free") from None


def convert(document: Any, shape: type[Decoded], place: str) -> Decoded:
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        raise InvalidError(f"{place}: {_explain(str(error), shape, document)}") from None


def _explain(message: str, shape: type, document: Any) -> str:
    """Puts the path first in one of msgspec's messages, and adds the names that would have been right."""
    problem, _, path = message.partition(" - at ")
    path = path.replace("`", "").replace("$.", "").strip("$")
    problem = problem[0].lower() + problem[1:].replace("`", '"').replace(' | null"', '"')
    if problem.startswith(("object contains unknown field", "invalid value", "invalid enum value")):
        try:
            names = _choices(msgspec.inspect.type_info(shape), document, re.findall(r"[^.\[\]]+|(?<=\[)\.\.\.", path))
        except (LookupError, StopIteration):
            names = []
        problem = problem.removeprefix("object contains ") + (f" (known: {known(names)})" if names else "")
    return f"{path}: {problem}" if path else problem


def _choices(info: Any, value: Any, path: list[str]) -> list[str]:
    """The fields, tags or literals that are allowed at `path`."""
    options = getattr(info, "types", [info])
    structs = [option for option in options if isinstance(option, msgspec.inspect.StructType)]
    if structs and isinstance(value, dict):
        if path == [structs[0].tag_field]:
            return [str(struct.tag) for struct in structs]
        struct = next(struct for struct in structs if not struct.tag or value.get(struct.tag_field) == struct.tag)
        fields = {field.encode_name: field.type for field in struct.fields}
        return _choices(fields[path[0]], value[path[0]], path[1:]) if path else list(fields)
    if not path:
        return [str(literal) for option in options for literal in getattr(option, "values", ())]
    if hasattr(info, "item_type"):
        return _choices(info.item_type, value[int(path[0])], path[1:])
    # msgspec does not say which member of a map it means, so any will do to find the fields.
    return _choices(info.value_type, next(iter(value.values())), path[1:]) if hasattr(info, "value_type") else []
