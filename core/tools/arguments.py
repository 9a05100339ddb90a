"""A call's arguments, between text and values."""

import ast
import json
from typing import Any

from tokendial.core.json_size import require_modest

_JSON_NAMES = {"true": True, "false": False, "null": None}


def parse_arguments(text: str) -> Any:
    """The value of JSON text. A model or a client may have written none: that stays text."""
    require_modest(text)
    try:
        return json.loads(text or "{}")
    except (ValueError, RecursionError):
        return text


def parse_literal(text: str) -> Any:
    """The value of JSON or of a Python literal, or else the text. Nothing is evaluated."""
    for parse in (json.loads, _python_literal):
        try:
            return json.loads(dump_arguments(parse(text.strip())))
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            continue
    return text


def dump_arguments(values: object) -> str:
    """Raises `ValueError` for NaN or half a surrogate pair, which no client could read."""
    text = json.dumps(values, ensure_ascii=False, allow_nan=False)
    return text.encode("utf-16", "surrogatepass").decode("utf-16")


def _python_literal(text: str) -> Any:
    return ast.literal_eval(_JsonNames().visit(ast.parse(text, mode="eval")))


class _JsonNames(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_JSON_NAMES[node.id]) if node.id in _JSON_NAMES else node
