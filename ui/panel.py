"""The Gradio controls for the next reply's setup. `static/panel.js` ties them to `settings.js`.

None of their events leaves the browser: if one of those met a cut, Gradio would reload the page.
"""

from collections import Counter
from typing import Any

import gradio as gr

from tokendial.ui import assets
from tokendial.ui.dials import render_dials
from tokendial.ui.i18n import t
from tokendial.ui.options.page import PageOptions

SCRIPT = "static/panel.js"
LONGEST_THOUGHT = 8192
FORMS = {
    "": "JSON schema",
    "regex": "Regular expression",
    "choice": "Choices",
    "grammar": "Grammar",
}


def render_panel(options: PageOptions) -> None:
    controls: dict[str, Any] = {}
    controls["persona"] = gr.Dropdown(
        [(name, at) for at, name in enumerate(_persona_names(options))],
        value=None,
        label=t("Persona"),
        visible=bool(options.personas),
        filterable=False,
        interactive=True,
    )
    controls["system"] = gr.Textbox(
        options.first_prompt,
        label=t("System prompt"),
        placeholder=t("How should the model behave?"),
        lines=2,
        max_lines=8,
        interactive=True,
        elem_id="td-system",
    )
    controls["thinking"] = gr.Checkbox(
        True, label=t("Think before answering"), visible=False, interactive=True
    )
    controls["effort"] = gr.Radio(
        [], label=t("Thinking effort"), visible=False, interactive=True, elem_id="td-effort"
    )
    controls["budget"] = gr.Slider(
        0,
        LONGEST_THOUGHT,
        step=1,
        label=t("Thinking budget"),
        visible=False,
        interactive=True,
        buttons=[],
        elem_classes="td-dial",
        elem_id="td-budget",
    )
    if has_tools := bool(options.tool or options.mcp):  # then they are what the app is about
        controls["own_tools"] = _render_tools()
    assets.widget("static/dial-bar.js")
    controls |= render_dials()
    with gr.Accordion(t("Shape of the reply"), open=False, elem_classes="td-fold"):
        controls["start"] = gr.Textbox(
            label=t("Start the reply with"), interactive=True, elem_id="td-start"
        )
        controls["form"] = gr.Dropdown(
            [(t(label), form) for form, label in FORMS.items()],
            label=t("Hold the reply to"),
            filterable=False,
            interactive=True,
            elem_id="td-form",
        )
        controls["schema"] = gr.Textbox(
            label=t("JSON schema"),
            placeholder='{"type": "object"}',
            lines=4,
            interactive=True,
            elem_id="td-schema",
            elem_classes="td-mono",
        )
    if not has_tools:
        controls["own_tools"] = _render_tools()

    # A Textbox's `input` misses Backspace, pasting and input methods, so the script listens itself.
    texts = [name for name, control in controls.items() if isinstance(control, gr.Textbox)]
    link = assets.widget(SCRIPT, controls=list(controls), texts=texts, elem_classes="td-wire")
    link.submit(None, None, list(controls.values()), **_in_browser("updates"))
    for name, control in controls.items():
        if name in texts:
            continue
        # A slider moves a typed number into its range when it is left, which is no `input`.
        edits = [control.input, *([control.release] if isinstance(control, gr.Slider) else [])]
        gr.on(edits, None, control, **_in_browser("edited", name))


def _render_tools() -> gr.Textbox:
    with gr.Accordion(t("Tools"), open=False, elem_classes="td-fold"):
        assets.widget("chat/static/tool-list.js")
        return gr.Textbox(
            label=t("Tools of your own"),
            placeholder='{"name": "get_weather", "parameters": {…}}',
            lines=3,
            max_lines=16,
            interactive=True,
            elem_id="td-own_tools",
            elem_classes="td-mono",
        )


def _in_browser(function: str, *first: object) -> dict[str, Any]:
    return {
        "js": assets.script(SCRIPT, function, *first),
        "trigger_mode": "multiple",
        "api_visibility": "private",
        "show_progress": "hidden",
    }


def _persona_names(options: PageOptions) -> list[str]:
    """Where two share a name, the later ones are numbered."""
    seen: Counter[str] = Counter()
    names = []
    for persona in options.personas:
        seen[name := persona.name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
