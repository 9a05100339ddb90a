"""JSON values as source code. Whatever their text holds, it stays text."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

WIDTH, IDS_PER_LINE = 88, 10
LARGEST_EXACT = 2**53
"""JavaScript rounds whole numbers above this."""
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True, slots=True)
class Notation:
    """How one language writes keys and plain values. Lists and objects look alike in all."""

    key: Callable[[str], str]
    scalar: Callable[[Any], str]
    indent: int
    last_comma: str = ","

    def write(self, value: Any, margin: int = 0, column: int = 0) -> str:
        """On one line if it fits after `column`. Further lines start at `margin`."""
        flat = self._flat(value)
        if column + len(flat) < WIDTH or not (value and isinstance(value, dict | list)):
            return flat
        inner = margin + self.indent
        if isinstance(value, list) and all(isinstance(item, int) for item in value):
            starts = range(0, len(value), IDS_PER_LINE)
            lines = [self._flat(value[at : at + IDS_PER_LINE])[1:-1] for at in starts]
        else:
            lines = [
                label + self.write(item, inner, inner + len(label))
                for label, item in self._entries(value)
            ]
        body = ",\n".join(" " * inner + line for line in lines)
        return f"{flat[0]}\n{body}{self.last_comma}\n{' ' * margin}{flat[-1]}"

    def _flat(self, value: Any) -> str:
        if not isinstance(value, dict | list):
            return self.scalar(value)
        items = ", ".join(label + self._flat(item) for label, item in self._entries(value))
        return f"{{{items}}}" if isinstance(value, dict) else f"[{items}]"

    def _entries(self, value: dict[str, Any] | list[Any]) -> list[tuple[str, Any]]:
        if isinstance(value, list):
            return [("", item) for item in value]
        return [(f"{self.key(key)}: ", item) for key, item in value.items()]


def survives_javascript(value: Any) -> bool:
    """Whether an object literal would keep this value's numbers, keys and order of keys."""
    if isinstance(value, dict):
        special = any(key.isdigit() or key == "__proto__" for key in value)
        return not special and survives_javascript(list(value.values()))
    if isinstance(value, list):
        return all(map(survives_javascript, value))
    return not isinstance(value, int) or abs(value) <= LARGEST_EXACT


def _visible(code: str, escape: Callable[[str], str]) -> str:
    """Escape what a terminal or an editor would obey, hide or change."""
    if code.isprintable():
        return code
    return "".join(char if char.isprintable() else escape(char) for char in code)


def _json(value: Any) -> str:
    return _visible(json.dumps(value, ensure_ascii=False), lambda char: json.dumps(char)[1:-1])


def _python(value: Any) -> str:
    if not isinstance(value, str):
        return repr(value)
    # Python would keep JSON's surrogate pairs as two characters.
    return _visible(json.dumps(value, ensure_ascii=False), lambda char: ascii(char)[1:-1])


def _javascript(value: Any) -> str:
    """In a page, these would end the script or hide its end, even from inside a string."""
    return re.sub(r"<(?=/|!--)", r"\\u003c", _json(value))


def _javascript_key(key: str) -> str:
    return key if _IDENTIFIER.fullmatch(key) else _javascript(key)


JSON = Notation(_json, _json, indent=2, last_comma="")
PYTHON = Notation(_python, _python, indent=4)
JAVASCRIPT = Notation(_javascript_key, _javascript, indent=2)
