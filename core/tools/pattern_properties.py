"""`patternProperties` that leave no name beside those in `properties`.

llguidance takes an object with such a pattern to be one that nothing fits.
"""

import json
from typing import Any

from llguidance import LLMatcher, LLTokenizer

from tokendial.core.tools.lark import regex_lexeme

_BYTES = LLTokenizer("byte")


def fold_spent_patterns(node: dict[str, Any]) -> None:
    """Move each such pattern's schema to the properties that it matches."""
    listed, patterns = node.get("properties"), node.get("patternProperties")
    if not (listed and isinstance(listed, dict) and isinstance(patterns, dict)):
        return
    names = " | ".join(json.dumps(name, ensure_ascii=False) for name in listed)
    for pattern in [p for p in patterns if p.startswith("^") and p.endswith("$")]:
        lexeme = regex_lexeme(pattern)
        if _is_possible(f"{lexeme} & ({names})") and not _is_possible(f"{lexeme} & ~({names})"):
            schema = patterns.pop(pattern)
            for name in listed:
                if _is_possible(f"{lexeme} & {json.dumps(name, ensure_ascii=False)}"):
                    listed[name] = {"allOf": [listed[name], schema]}


def _is_possible(lexeme: str) -> bool:
    matcher = LLMatcher(_BYTES, f'start: NAME\nNAME: ({lexeme}) "."', log_level=0)
    matcher.compute_bitmask()
    return not matcher.is_error()
