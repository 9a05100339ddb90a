"""Reading a list of prompts from a file."""

import csv
import io
from collections.abc import Iterator
from itertools import product
from pathlib import PurePath

from tokendial.core.errors import InvalidRequest
from tokendial.core.files import Notify, read_saved_text, to_log
from tokendial.lab.json_text import read_json

MAX_BYTES = 512 * 1024
TITLE_LINES = 20
NAMES = ("prompt", "prompts", "question", "instruction", "input", "text")
"""What the column or key may be called, in order of preference."""


def read_prompts(data: bytes, name: str, notify: Notify = to_log) -> list[str]:
    """CSV, TSV, JSON or JSON Lines, by the file's ending. Anything else has one prompt a line."""
    if len(data) > MAX_BYTES:
        raise InvalidRequest(f"{name} is over {MAX_BYTES // 1024} KB. Split it.")
    text = read_saved_text(data, name, notify)
    match PurePath(name).suffix.lower():
        case ".csv" | ".tsv":
            found = _column(text, name)
        case ".json":
            items = read_json(text, name)
            items = _named(items) if isinstance(items, dict) else items
            if not isinstance(items, list):
                raise InvalidRequest(f'{name} must hold a list, such as ["Hi", "Why?"].')
            found = [_prompt(item, f"{name}, item {n}") for n, item in enumerate(items, 1)]
        case ".jsonl" | ".ndjson":
            lines = {f"{name}, line {n}": line for n, line in enumerate(text.split("\n"), 1)}
            found = [_prompt(read_json(line, at), at) for at, line in lines.items() if line.strip()]
        case _:
            found = text.split("\n")
    prompts = [prompt.strip() for prompt in found if prompt.strip()]
    if not prompts:
        raise InvalidRequest(f"{name} holds no prompts.")
    return prompts


def _column(text: str, name: str) -> list[str]:
    """The cells under the header, which may stand below a title."""
    lines = io.StringIO(text).readlines()
    for wanted, delimiter in product(NAMES, ",;\t|"):
        for at, line in enumerate(lines[:TITLE_LINES]):
            header = [cell.strip(' "\t\n').lower() for cell in line.split(delimiter)]
            if wanted in header:
                return list(_cells(lines, at + 1, delimiter, header, wanted, name))
    raise InvalidRequest(
        f"{name} has no column headed 'prompt'. Add that header, or save it as .txt with one "
        "prompt a line."
    )


def _cells(
    lines: list[str], start: int, delimiter: str, header: list[str], wanted: str, name: str
) -> Iterator[str]:
    alone, at = len(header) == 1, header.index(wanted)
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=not alone, strict=True)
    fix = "Put a cell that holds a comma or a quote in quotes, and double its own."
    try:
        for row in rows:
            if alone:  # with one column, people do not quote their commas
                yield delimiter.join(row)
            elif "".join(row[len(header) :]).strip():
                place = f"{name}, line {start + rows.line_num}"
                raise InvalidRequest(f"{place} has more cells than the header. {fix}")
            else:
                yield from row[at : at + 1]
    except csv.Error as error:
        raise InvalidRequest(f"{name}, line {start + rows.line_num}: {error}. {fix}") from None


def _named(item: dict[str, object]) -> object:
    keys = {key.strip().lower(): value for key, value in item.items()}
    return next((keys[name] for name in NAMES if name in keys), None)


def _prompt(item: object, place: str) -> str:
    prompt = _named(item) if isinstance(item, dict) else item
    if not isinstance(prompt, str):
        raise InvalidRequest(f'{place} is neither text nor an object with a "prompt".')
    return prompt
