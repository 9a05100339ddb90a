"""Page text is written in English, and shown in the browser's language where we have it.

A language is every `CODE.json` in a `locales` folder under `ui/`, from English to that language.
The messages of another package are in a folder of its name, such as `locales/engines/`.
`locales/en.json` gives the singular of a text, for when its `{n}` is 1. A sentence with
placeholders also matches a message that the server has filled in: see `static/translator.js`.
"""

import hashlib
import json
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import gradio as gr

_marked: dict[str, str] = {}


def t(english: str) -> Any:
    """Text for the label, help or placeholder of a Gradio component."""
    # Gradio reads dots and braces in a key as syntax, so the sentence cannot be its own key.
    key = "td" + hashlib.sha256(english.encode()).hexdigest()[:10]
    _marked[key] = english
    return gr.I18n()(key)


@cache
def translations() -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for path in sorted(Path(__file__).parent.glob("**/locales/**/*.json")):
        found[path.stem] |= json.loads(path.read_text(encoding="utf-8"))
    return dict(found)


def gradio_translations() -> gr.I18n:
    """Everything marked with `t` so far, as Gradio wants it."""
    languages = {"en": {}, **translations()}
    languages["zh-TW"] = languages.get("zh", {})  # Gradio has it as a language of its own
    return gr.I18n(
        **{
            code: {key: words.get(english, english) for key, english in _marked.items()}
            for code, words in languages.items()
        }
    )
