"""A call's arguments, between JSON and Python."""

import ast
import json
from typing import Any

_JSON_NAMES = {"true": True, "false": False, "null": None}


def parse_arguments(text: str) -> Any:
    """The value of JSON text. A model or a client may have written none: that stays text."""
    try:
        return json.loads(text or "{}")
    except (ValueError, RecursionError):
        return text


def to_keywords(arguments: str) -> str:
    """`{"a": 1}` as `(a=1)`."""
    values = parse_arguments(arguments)
    if not isinstance(values, dict):
        return f"({values!r})"
    return f"({', '.join(f'{key}={value!r}' for key, value in values.items())})"


def from_keywords(source: str) -> str | None:
    """`(a=1)` as `{"a": 1}`, or `None` unless every value is a literal. Nothing is evaluated."""
    try:
        match _JsonNames().visit(ast.parse(f"f{source}", mode="eval")).body:
            case ast.Call(func=ast.Name(), args=[], keywords=keywords):
                values: dict[str, Any] = {}
                for keyword in keywords:
                    value = ast.literal_eval(keyword.value)
                    values.update(value if keyword.arg is None else {keyword.arg: value})
                return dump_arguments(values)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    return None


def dump_arguments(values: object) -> str:
    """Raises `ValueError` for NaN or half a surrogate pair, which no client could read."""
    text = json.dumps(values, ensure_ascii=False, allow_nan=False)
    return text.encode("utf-16", "surrogatepass").decode("utf-16")


class _JsonNames(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_JSON_NAMES[node.id]) if node.id in _JSON_NAMES else node
