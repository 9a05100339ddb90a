"""The page's scripts and styles: every file in a `static` folder under `ui/`.

Styles travel inside the page. Scripts are ES modules, served under a digest of them all, so a
browser keeps them until one changes.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import APIRouter, HTTPException, Response

ROOT = Path(__file__).parent
BOOT = "static/boot.js"


class Assets:
    """The files as they are when it is made."""

    def __init__(self) -> None:
        self._scripts = _sources("js")
        self._boot = self._scripts.pop(BOOT)
        digest = hashlib.sha256(json.dumps(self._scripts).encode()).hexdigest()[:12]
        self._folder = f"/page/{digest}/"
        self.routes = APIRouter(include_in_schema=False)
        self.routes.add_api_route(self._folder + "{path:path}", self._script)

    def head(self, data: Mapping[str, Any]) -> str:
        """HTML for the page's head. Scripts find `data` in `tokendial.data`."""
        styles = "\n".join(_sources("css").values())
        given = {"folder": self._folder, "modules": list(self._scripts), "data": data}
        literal = json.dumps(given, ensure_ascii=False).replace("<", "\\u003c")
        return f"<style>{styles}</style><script>window.tokendial = {literal};{self._boot}</script>"

    async def _script(self, path: str) -> Response:
        if path not in self._scripts:
            raise HTTPException(404)
        lasting = {"Cache-Control": "private, max-age=31536000, immutable"}
        return Response(self._scripts[path], media_type="text/javascript", headers=lasting)


def widget(module: str, html: str = "", **options: Any) -> gr.HTML:
    """A component that a module draws, in its `mount({element, trigger, props})`.

    Gradio evaluates `html` as a template, so it must never hold anyone's text.
    """
    parts = "{element, trigger, props}"
    return gr.HTML(
        html_template=html,
        js_on_load=f"tokendial.load({json.dumps(module)}).then((m) => m.mount({parts}));",
        apply_default_css=False,
        **options,
    )


def script(module: str, function: str, *first: object) -> str:
    """The `js` of a Gradio event that calls a module's function with `first` and its inputs."""
    call = f"m.{function}(...{json.dumps(first)}, ...inputs)"
    return f"(...inputs) => tokendial.load({json.dumps(module)}).then((m) => {call})"


def _sources(suffix: str) -> dict[str, str]:
    paths = sorted(ROOT.glob(f"**/static/*.{suffix}"), key=lambda path: (len(path.parts), path))
    return {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in paths}
