"""A Gradio control for each dial in `core.dials`: the common ones in front, the rest folded.

`static/dial-values.js` turns a dial's value into what its control shows, and back.
"""

from collections.abc import Mapping
from typing import Any, get_args

import gradio as gr
from gradio.components import Component

from tokendial.core.dials import DIALS, Group, Sampling, Stage, neutral
from tokendial.ui.i18n import t
from tokendial.ui.setup import CALM

FOLDS: Mapping[Group, str] = {
    "truncation": "Trimming",
    "repetition": "Repetition",
    "adaptive": "Adaptive",
    "control": "Stops and bias",
}
_HINTS = {
    "phrases": "One a line. Write a line break as \\n.",
    "bias": "One a line, such as 198: -100",
    "seed": "Random",
}


def render_dials() -> dict[str, Component]:
    front = [name for name, dial in DIALS.items() if dial.group == "common" or name == "seed"]
    controls = {name: _control(name) for name in front}
    for group, title in FOLDS.items():
        folded = [name for name in DIALS if DIALS[name].group == group and name not in front]
        with gr.Accordion(t(title), open=False, elem_classes="td-fold"):
            controls |= {name: _control(name) for name in folded}
    return controls


def describe_dials() -> list[dict[str, Any]]:
    """The dials, for the page's scripts."""
    return [
        {
            "name": name,
            "label": dial.label,
            "help": _help(name),
            "group": dial.group,
            "slider": dial.slider,
            "needs": dial.needs,
            "neutral": neutral(name),
            "kind": _kind(name),
        }
        for name, dial in DIALS.items()
    ]


def _kind(name: str) -> str:
    if DIALS[name].slider:
        return "limit" if neutral(name) is None else "slider"
    special = {"seed": "seed", "samplers": "order", "logit_bias": "bias"}
    return special.get(name, "switch" if isinstance(neutral(name), bool) else "phrases")


def _help(name: str) -> str:
    if _kind(name) == "limit":
        return "The longest reply. At 0 it may fill the context."
    return Sampling.model_fields[name].description or ""


def _control(name: str) -> Component:
    dial, kind = DIALS[name], _kind(name)
    options: dict[str, Any] = {
        "label": t(dial.label),
        "info": t(_help(name)),
        "interactive": True,
        "elem_id": f"td-{name}",
        "elem_classes": ["td-dial", f"td-dial-{name}"],
    }
    if dial.slider:
        low, high, step = dial.slider
        low, value = 0 if kind == "limit" else low, getattr(CALM, name) or 0
        return gr.Slider(low, high, value, step=step, buttons=[], **options)
    if kind == "switch":
        return gr.Checkbox(**options)
    if kind == "order":
        return gr.Dropdown(list(get_args(Stage)), multiselect=True, **options)
    # A seed is text because a JavaScript number cannot hold 64 bits.
    lines, most = (1, 1) if kind == "seed" else (2, 8)
    return gr.Textbox(placeholder=t(_HINTS[kind]), lines=lines, max_lines=most, **options)
