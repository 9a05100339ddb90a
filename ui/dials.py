"""A Gradio control for each dial in `core.dials`: the common ones in front, the rest folded."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, get_args

import gradio as gr
from gradio.components import Component

from tokendial.core.dials import DIALS, Group, Sampling, Stage, neutral
from tokendial.core.errors import InvalidRequest
from tokendial.engines import EngineInfo
from tokendial.ui.i18n import t

Values = Mapping[Component, Any]
FOLDS: Mapping[Group, str] = {
    "truncation": "Trimming",
    "repetition": "Repetition",
    "adaptive": "Adaptive",
    "control": "Stops and bias",
}
CALM = Sampling(temperature=0.7, top_p=0.9)
"""Where the dials start for a model that recommends nothing. Neutral ones make it ramble."""
_HINTS = {
    "phrases": "One a line. Write a line break as \\n.",
    "bias": "One a line, such as 198: -100",
    "seed": "Random",
}
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\\\": "\\"}


class DialPanel:
    """Renders the controls where it is made. Give `inputs` to any event that calls `read`."""

    def __init__(self, names: Iterable[str] | None = None) -> None:
        chosen = list(names or DIALS)
        start = _shown(starting_dials(None))
        self.controls: dict[str, Component] = {}
        front = [name for name in chosen if DIALS[name].group == "common" or name == "seed"]
        self._render(front, start)
        for group, title in FOLDS.items():
            if folded := [n for n in chosen if DIALS[n].group == group and n not in front]:
                with gr.Accordion(t(title), open=False, elem_classes="td-fold"):
                    self._render(folded, start)
        self.fitted = gr.JSON({"start": start, "off": {}}, visible=False)
        """Where each control started and which are off, for the model it was last fitted to."""
        self.inputs = self.outputs = [*self.controls.values(), self.fitted]

    def read(self, values: Values, info: EngineInfo | None) -> Sampling:
        """The dials that were moved, over the starting ones, as far as the engine honours them."""
        moved = {name: _parse(name, shown) for name, shown in self._moved(values).items()}
        dials = starting_dials(info).given() | moved
        return Sampling.parse({n: v for n, v in dials.items() if not info or n in info.dials})

    def fit(
        self, values: Values, info: EngineInfo | None, dials: Sampling | None = None
    ) -> dict[Component, Any]:
        """Updates that suit the panel to an engine. Moved dials stay, unless `dials` are given."""
        start = _shown(starting_dials(info))
        if dials is None:
            wanted = start | self._moved(values)
        else:
            wanted = _shown(dials.over(info.defaults) if info else dials)
        off = {name: reason for name in DIALS if info and (reason := info.why_not(name))}
        updates: dict[Component, Any] = {self.fitted: {"start": start, "off": off}}
        for name, control in self.controls.items():
            # Only what changes is sent, so that a slider in someone's hand is left alone.
            changes = {"value": wanted[name]} if wanted[name] != values[control] else {}
            if off.get(name) != values[self.fitted]["off"].get(name):
                changes |= {"interactive": name not in off, "info": off.get(name) or t(_help(name))}
            if changes:
                updates[control] = gr.update(**changes)
        return updates

    def _moved(self, values: Values) -> dict[str, Any]:
        start = values[self.fitted]["start"]
        shown = {name: values[control] for name, control in self.controls.items()}
        return {name: value for name, value in shown.items() if value not in (start[name], None)}

    def _render(self, names: list[str], start: Mapping[str, Any]) -> None:
        for name in names:
            self.controls[name] = _control(name, start[name])


def starting_dials(info: EngineInfo | None) -> Sampling:
    return info.defaults if info and info.defaults.given() else CALM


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


def _control(name: str, value: Any) -> Component:
    dial, kind = DIALS[name], _kind(name)
    options: dict[str, Any] = {
        "value": value,
        "label": t(dial.label),
        "info": t(_help(name)),
        "interactive": True,
        "elem_classes": ["td-dial", f"td-dial-{name}"],
    }
    if dial.slider:
        low, high, step = dial.slider
        return gr.Slider(0 if kind == "limit" else low, high, step=step, buttons=[], **options)
    if kind == "switch":
        return gr.Checkbox(**options)
    if kind == "order":
        return gr.Dropdown(list(get_args(Stage)), multiselect=True, **options)
    # A seed is text because a JavaScript number cannot hold 64 bits.
    lines, most = (1, 1) if kind == "seed" else (2, 8)
    return gr.Textbox(placeholder=t(_HINTS[kind]), lines=lines, max_lines=most, **options)


def _shown(sampling: Sampling) -> dict[str, Any]:
    return {name: _show(name, getattr(sampling, name)) for name in DIALS}


def _show(name: str, value: Any) -> Any:
    match _kind(name):
        case "limit":
            return value or 0
        case "seed":
            return "" if value is None else str(value)
        case "order":
            return list(value)
        case "bias":
            return "\n".join(f"{token}: {bias:g}" for token, bias in value.items())
        case "phrases":
            escapes = str.maketrans({char: escape for escape, char in _ESCAPES.items()})
            return "\n".join(phrase.translate(escapes) for phrase in value)
    return value


def _parse(name: str, shown: Any) -> Any:
    lines = [line for line in str(shown).split("\n") if line]
    match _kind(name):
        case "limit":
            return shown or None
        case "seed":
            return None if str(shown).strip() in ("", "-1") else str(shown).strip()
        case "bias":
            lines = [line for line in lines if line.strip()]
            if wrong := [line for line in lines if ":" not in line]:
                fix = "Write a token id, a colon and a bias, such as 198: -100."
                raise InvalidRequest(f"Logit bias: {wrong[0]!r:.40} is not understood. {fix}", name)
            pairs = (line.partition(":") for line in lines)
            return {token.strip(): bias.strip() for token, _, bias in pairs}
        case "phrases":
            return [re.sub(r"\\[nt\\]", lambda match: _ESCAPES[match[0]], line) for line in lines]
    return shown
