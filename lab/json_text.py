"""Reads the JSON in someone's file, or says where it goes wrong."""

import json

from tokendial.core.errors import InvalidRequest
from tokendial.core.unicode import well_formed_json


def read_json(text: str, place: str) -> object:
    """`place` names the file, or the line of it that `text` is."""
    try:
        return json.loads(well_formed_json(text))
    except json.JSONDecodeError as error:
        line, column = error.lineno, error.colno
        if "\n" in text:
            message = f"{place} is not valid JSON at line {line}, column {column}."
        else:
            message = f"{place} is not valid JSON at character {column}."
    except (ValueError, RecursionError):
        message = f"{place} is not valid JSON: it is nested too deeply, or holds a huge number."
    raise InvalidRequest(message)
