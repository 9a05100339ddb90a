"""Reading a list of prompts from a file."""

import csv
import io
import json
from pathlib import PurePath

from tokendial.core.errors import InvalidRequest
from tokendial.core.files import decode_text

MAX_BYTES = 512 * 1024
NAMES = ("prompt", "prompts", "question", "instruction", "input", "text")
"""What the column or key may be called, in order of preference."""


def read_prompts(data: bytes, name: str) -> list[str]:
    """CSV, TSV, JSON or JSON Lines, by the file's ending. Anything else has one prompt a line."""
    if len(data) > MAX_BYTES:
        raise InvalidRequest(f"{name} is over {MAX_BYTES // 1024} KB. Split it.")
    text = decode_text(data, name)
    match PurePath(name).suffix.lower():
        case ".csv" | ".tsv":
            found = _column(text, name)
        case ".json":
            items = _json(text, name)
            items = _named(items) if isinstance(items, dict) else items
            if not isinstance(items, list):
                raise InvalidRequest(f'{name} must hold a list, such as ["Hi", "Why?"].')
            found = [_prompt(item, f"{name}, item {n}") for n, item in enumerate(items, 1)]
        case ".jsonl" | ".ndjson":
            lines = {f"{name}, line {n}": line for n, line in enumerate(text.split("\n"), 1)}
            found = [_prompt(_json(line, at), at) for at, line in lines.items() if line.strip()]
        case _:
            found = text.split("\n")
    prompts = [prompt.strip() for prompt in found if prompt.strip()]
    if not prompts:
        raise InvalidRequest(f"{name} holds no prompts.")
    return prompts


def _column(text: str, name: str) -> list[str]:
    """The cells under the header, which may stand below a title."""
    for wanted in NAMES:
        for delimiter in ",;\t|":
            rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            try:
                for row in rows:
                    header = [cell.strip().lower() for cell in row]
                    if header == [wanted]:  # with one column, people do not quote their commas
                        lines = io.StringIO(text).readlines()[rows.line_num :]
                        return [",".join(row) for row in csv.reader(lines)]
                    if wanted in header:
                        at = header.index(wanted)
                        return [row[at] for row in rows if len(row) > at]
            except csv.Error as error:
                raise InvalidRequest(f"{name}, line {rows.line_num}: {error}.") from None
    raise InvalidRequest(
        f"{name} has no column headed 'prompt'. Add that header, or save it as .txt with one "
        "prompt a line."
    )


def _json(text: str, place: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"{place} is not valid JSON: {error}.") from None


def _named(item: dict[str, object]) -> object:
    keys = {key.strip().lower(): value for key, value in item.items()}
    return next((keys[name] for name in NAMES if name in keys), None)


def _prompt(item: object, place: str) -> str:
    prompt = _named(item) if isinstance(item, dict) else item
    if not isinstance(prompt, str):
        raise InvalidRequest(f'{place} is neither text nor an object with a "prompt".')
    return prompt.encode(errors="replace").decode()  # JSON can spell half a character
