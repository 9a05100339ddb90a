"""JSON schemas, made ready for llguidance."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from llguidance import LLMatcher

from tokendial.core.errors import InvalidRequest
from tokendial.core.tools.pattern_properties import fold_spent_patterns
from tokendial.core.tools.stack import on_deep_stack

MAX_SCHEMA = 100_000
"""Characters in one schema."""
MAX_OBJECTS = 2_000
MAX_PATTERN = 1_000
MAX_COUNT = 10_000
"""The highest number of items or properties that a schema may ask for."""

# One optional space after a separator is all the white space there is: given the freedom, a
# small model can write line breaks until it runs out of tokens.
_COMPACT = {"whitespace_flexible": False, "item_separator": ", ?", "key_separator": ": ?"}
# Some models were taught their calls in ASCII, and would be led astray in mid-escape.
_IN_CALLS = _COMPACT | {"json_allow_general_unicode_escapes": True}
_LENIENT = {"lenient": True, "coerce_one_of": True}
_NAMED = ("properties", "patternProperties", "$defs", "definitions")
_NESTED = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_ANNOTATIONS = ("title", "description", "default", "examples")
_COUNTS = ("minItems", "maxItems", "minProperties", "maxProperties")
_FORMATS = {
    *("date-time", "date", "time", "duration", "email", "hostname"),
    *("ipv4", "ipv6", "uri", "uuid"),
}
"""Those that llguidance knows. To JSON Schema, one that is unknown is only a remark."""
_HEX = "[0-9a-f]"
_FORMAT_PATTERNS = {
    "base64": "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$",
    **{
        f"uuid{version}": f"^{_HEX}{{8}}-{_HEX}{{4}}-{version}{_HEX}{{3}}"
        f"-[89ab]{_HEX}{{3}}-{_HEX}{{12}}$"
        for version in range(1, 9)
    },
}
_PLACE = re.compile(r"(?:at )?(\d+)\(\d+\): ")


def answer_rule(schema: Mapping[str, Any]) -> str:
    """A Lark expression for JSON that fits. A keyword that cannot be enforced is an error."""
    return _checked(_as_text(schema, "json_schema"), "json_schema")


def arguments_rule(tool: Mapping[str, Any]) -> str:
    """The same for a tool. Unless it is `strict`, what cannot be enforced is left to the model."""
    schema = {"properties": {}} if tool.get("parameters") is None else tool["parameters"]
    if not isinstance(schema, Mapping):
        raise InvalidRequest(f"The parameters of {tool['name']} must be a JSON schema.", "tools")
    text = _as_text({**(schema or {"properties": {}}), "type": "object"}, "tools")
    return _checked(text, "tools") if tool.get("strict") else _best_effort(text)


def enforced_schema(tool: Mapping[str, Any]) -> dict[str, Any]:
    """As much of a tool's schema as `arguments_rule` enforces. It is known to be sound."""
    schema: dict[str, Any] = json.loads(arguments_rule(tool).removeprefix("%json "))
    return schema


def part_rule(part: Mapping[str, Any], root: Mapping[str, Any]) -> str:
    """A Lark expression for JSON that fits one part of an enforced schema."""
    schema = {key: value for key, value in part.items() if key not in _ANNOTATIONS}
    if '"$ref"' in json.dumps(schema):
        schema |= {key: root[key] for key in ("$defs", "definitions") if key in root}
    return f"%json {json.dumps(schema | {'x-guidance': root['x-guidance']})}"


def problem_in(message: str, *, with_line: bool = False) -> str:
    """The part of llguidance's report that means something to the schema's author."""
    if message.startswith("NoExtension"):
        return "nothing fits it."
    first, _, rest = message.strip().partition("\n")
    place = _PLACE.match(first)
    problem = first[place.end() if place else 0 :].rpartition("JSON schema: ")[2]
    if problem.endswith("regex parse error:") and (cause := re.search(r"(?m)^error: (.*)", rest)):
        problem = f"{cause[1]}, in {rest.strip().splitlines()[0]}"
    line = f"line {place[1]}: " if place and with_line else ""
    return line + problem[:300] or "it is too complex"


def _as_text(schema: Mapping[str, Any], field: str) -> str:
    try:
        text = json.dumps(dict(schema), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidRequest(f"This schema is not JSON: {error}.", field) from None
    if len(text) > MAX_SCHEMA:
        raise InvalidRequest(f"A schema may have {MAX_SCHEMA:,} characters at most.", field)
    return text


@lru_cache(maxsize=256)
def _checked(text: str, field: str) -> str:
    rule, problem = _compile(json.loads(text), _IN_CALLS if field == "tools" else _COMPACT)
    if problem:
        raise InvalidRequest(f"This schema cannot be enforced: {problem}", field)
    return rule


@lru_cache(maxsize=256)
def _best_effort(text: str) -> str:
    loose = json.loads(text)
    for node in _nodes(loose):
        for keyword in ("pattern", "format", *_COUNTS):
            node.pop(keyword, None)
    for schema in (json.loads(text), loose):
        rule, problem = _compile(schema, _IN_CALLS | _LENIENT)
        if not problem:
            return rule
    return _compile({"type": "object"}, _IN_CALLS)[0]


def _compile(schema: dict[str, Any], options: Mapping[str, Any]) -> tuple[str, str]:
    """The rule, and what is wrong with it, if anything."""
    nodes = list(_nodes(schema))
    if problem := beyond_limits(schema):
        return "", problem
    _close_objects(nodes)
    for node in nodes:
        _drop_annotations(node)
    if by_pattern := [node for node in nodes if "patternProperties" in node]:
        on_deep_stack(lambda: list(map(fold_spent_patterns, by_pattern)))
    rule = f"%json {json.dumps(schema | {'x-guidance': options})}"
    error = on_deep_stack(lambda: LLMatcher.validate_grammar(f"start: {rule}"))
    return rule, error and problem_in(error)


def beyond_limits(schema: dict[str, Any]) -> str:
    """What would cost llguidance too much stack, memory or time before its own limits apply."""
    objects, pending = 0, [schema]
    while pending:  # a reference can point anywhere, so every object counts as a schema
        node: Any = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            objects += 1
            pending += node.values()
            for key in _COUNTS:
                if isinstance(count := node.get(key), int | float) and count > MAX_COUNT:
                    return f"{key} is above {MAX_COUNT:,}."
            by_pattern = node.get("patternProperties")
            patterns = [node.get("pattern"), *(by_pattern if isinstance(by_pattern, dict) else ())]
            if any(isinstance(text, str) and len(text) > MAX_PATTERN for text in patterns):
                return f"a pattern has more than {MAX_PATTERN:,} characters."
    return f"it has more than {MAX_OBJECTS:,} objects." if objects > MAX_OBJECTS else ""


def _drop_annotations(node: dict[str, Any]) -> None:
    """What llguidance would refuse, although it rules nothing out."""
    if isinstance(format := node.get("format"), str) and format not in _FORMATS:
        del node["format"]
        if format in _FORMAT_PATTERNS:
            node.setdefault("pattern", _FORMAT_PATTERNS[format])
    names = node.get("propertyNames")
    if isinstance(names, dict):
        names = all(key in _ANNOTATIONS or (key, names[key]) == ("type", "string") for key in names)
    if names is True:
        del node["propertyNames"]


def _close_objects(nodes: list[dict[str, Any]]) -> None:
    """Allow only the listed properties, as the author will have meant: small models invent more.

    Where schemas are combined, each part must stay open to the others' properties.
    """
    objects = [node for node in nodes if isinstance(node.get("properties"), dict)]
    if any({"allOf", "oneOf"} & node.keys() for node in nodes) or any(
        {"anyOf", "$ref"} & node.keys() for node in objects
    ):
        return
    for node in objects:
        required = node.get("required")
        names = map(str, required) if isinstance(required, list) else ()
        if "minProperties" not in node and all(name in node["properties"] for name in names):
            node.setdefault("additionalProperties", False)


def _nodes(schema: object) -> Iterator[dict[str, Any]]:
    """A schema and every schema in it."""
    pending = [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            yield node
            pending += [node.get(key) for key in _NESTED]
            pending += [[*node[key].values()] for key in _NAMED if isinstance(node.get(key), dict)]
