"""The page's scripts and styles: every file in a `static` folder under `ui/`.

They travel inside the page, so they need no route, work under any mount path or proxy, and show
no path of the host. `static/loader.js` turns the scripts back into ES modules.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gradio as gr

ROOT = Path(__file__).parent
LOADER = "static/loader.js"


def head(data: Mapping[str, Any]) -> str:
    """HTML for the page's head. Scripts find `data` in `tokendial.data`."""
    modules = _sources("js")
    loader = modules.pop(LOADER)
    styles = "\n".join(_sources("css").values())
    start = f"startTokendial({_literal(modules)}, {_literal(data)});"
    return f"<style>{styles}</style><script>{loader}\n{start}</script>"


def widget(module: str, html: str = "", **options: Any) -> gr.HTML:
    """A component that a module draws, in its `mount({element, trigger, props, watch, server})`.

    Gradio evaluates `html` as a template, so it must never hold anyone's text.
    """
    parts = "{element, trigger, props, watch, server}"
    return gr.HTML(
        html_template=html,
        js_on_load=f"tokendial.load({json.dumps(module)}).then((m) => m.mount({parts}));",
        apply_default_css=False,
        **options,
    )


def script(module: str, function: str) -> str:
    """The `js` of a Gradio event that passes its inputs to a module's function."""
    return f"(...a) => {{ tokendial.load({json.dumps(module)}).then((m) => m.{function}(...a)); }}"


def _sources(suffix: str) -> dict[str, str]:
    paths = sorted(ROOT.glob(f"**/static/*.{suffix}"), key=lambda path: (len(path.parts), path))
    return {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("<", "\\u003c")
