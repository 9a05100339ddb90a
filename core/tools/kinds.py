"""The kinds of value that a JSON schema allows, for calls whose arguments are not JSON."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

Schema = Mapping[str, Any]
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", dict: "object"}
_MAX_DEPTH = 32


class Kind(NamedTuple):
    type: str
    """A JSON type, or "any" where the schema names none or is too intricate to take apart."""
    schema: Schema


def type_of(value: object) -> str:
    return "null" if value is None else _TYPES.get(type(value), "array")


def kinds_of(schema: object, root: Schema) -> list[Kind]:
    """One for each alternative, with references followed. A listed value comes as `const`."""
    return list(_kinds(schema, root, set(), 0)) or [Kind("any", {})]


def objects_of(parameters: Schema) -> list[Schema]:
    """The objects that a tool's arguments may be. Its schema may refer to one, or list some."""
    untyped = {key: value for key, value in parameters.items() if key != "type"}
    kinds = kinds_of(parameters if "properties" in parameters else untyped, parameters)
    return [kind.schema for kind in kinds if kind.type == "object"] or [parameters]


def property_names(schema: object) -> set[str]:
    """Those of every object in a schema."""
    names: set[str] = set()
    pending = [schema]
    while pending:
        if isinstance(node := pending.pop(), Mapping):
            pending += node.values()
            names.update(listed if isinstance(listed := node.get("properties"), Mapping) else ())
        elif isinstance(node, list):
            pending += node
    return names


def _kinds(schema: object, root: Schema, seen: set[int], depth: int) -> Iterator[Kind]:
    if not isinstance(schema, Mapping) or depth > _MAX_DEPTH:
        yield Kind("any", {})
        return
    if id(schema) in seen:
        return
    seen.add(id(schema))
    match schema:
        case {"const": value}:
            yield Kind(type_of(value), {"const": value})
        case {"enum": list(values)}:
            yield from (Kind(type_of(value), {"const": value}) for value in values)
        case {"$ref": str(pointer)}:
            yield from _kinds(_target(pointer, root), root, seen, depth + 1)
        case {"type": str(name)}:
            yield Kind(name, schema)
        case {"type": list(names)}:
            yield from (Kind(str(name), schema) for name in names)
        case {"anyOf": list(parts)} | {"oneOf": list(parts)} | {"allOf": [_] as parts}:
            for part in parts:
                yield from _kinds(part, root, seen, depth + 1)
        case {"properties": _}:
            yield Kind("object", schema)
        case _:
            yield Kind("any", schema)


def _target(pointer: str, root: Schema) -> object:
    node: object = root
    for step in pointer.split("/")[1:]:
        key = unquote(step).replace("~1", "/").replace("~0", "~")
        node = node.get(key) if isinstance(node, Mapping) else None
    return node
