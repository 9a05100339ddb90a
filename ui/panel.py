"""What shapes the next reply: the model selector, the system prompt and the dials."""

import json
from dataclasses import dataclass
from html import escape
from typing import Any

import gradio as gr
from gradio.components import Component

from tokendial.core.dials import Sampling
from tokendial.core.errors import InvalidRequest, TokendialError
from tokendial.engines import EngineInfo
from tokendial.engines.catalog import Catalog
from tokendial.ui import assets
from tokendial.ui.dials import DialPanel, Values, starting_dials
from tokendial.ui.i18n import t
from tokendial.ui.options.page import PageOptions
from tokendial.ui.rpc import QUIET

SCRIPT = "static/settings.js"
START_HELP = "The model carries on from these words."
SCHEMA_HELP = "The reply will be JSON that fits this schema."


@dataclass(frozen=True, slots=True, kw_only=True)
class Choices:
    """The panel's values, checked, and without what the engine would refuse."""

    model: str
    system: str
    sampling: Sampling
    template_options: dict[str, Any]
    json_schema: dict[str, Any] | None
    reply_start: str


class SettingsPanel:
    """Renders where it is made. `static/settings.js` mirrors it for the page's scripts."""

    def __init__(self, catalog: Catalog, options: PageOptions) -> None:
        self._catalog = catalog
        # Its value is the chosen model. Its `submit` asks for the panel to be fitted or set.
        self._link = assets.widget(SCRIPT, value=catalog.default, elem_classes="td-wire")
        self._render_system_prompt(options)
        self._thinking = gr.Checkbox(
            True, label=t("Think before answering"), visible=False, interactive=True
        )
        assets.widget("static/dial-bar.js")
        self.dials = DialPanel()
        with gr.Accordion(t("Shape of the reply"), open=False, elem_classes="td-fold"):
            self._start = gr.Textbox(
                label=t("Start the reply with"),
                info=t(START_HELP),
                interactive=True,
            )
            self._schema = gr.Textbox(
                label=t("JSON schema"),
                info=t(SCHEMA_HELP),
                placeholder='{"type": "object"}',
                lines=4,
                interactive=True,
                elem_classes="td-mono",
            )
        own = [self._link, self._system, self._thinking, self._start, self._schema]
        self.inputs: list[Component] = [*own, *self.dials.inputs]

        mirrored = [self._system, *self.dials.inputs]
        self._link.submit(
            self._apply,
            set(self.inputs),
            self.inputs[1:],
            preprocess=False,
            queue=False,
            trigger_mode="multiple",
            **QUIET,
        ).then(None, mirrored, js=assets.script(SCRIPT, "applied"), **QUIET)
        changes = [component.change for component in mirrored]  # type: ignore[attr-defined]
        gr.on(changes, None, mirrored, js=assets.script(SCRIPT, "mirror"), **QUIET)

    def model(self, values: Values) -> str:
        return self._catalog.resolve(str(values[self._link]))

    def read(self, values: Values) -> Choices:
        """Raises `InvalidRequest`. Until the model is loaded, nothing is left out for it."""
        model = self.model(values)
        info = self._info(model)
        features = info.features if info else {"json_schema", "reply_start"}
        thinks = info and info.thinking_switch
        return Choices(
            model=model,
            system=str(values[self._system] or ""),
            sampling=self.dials.read(values, info),
            template_options={"enable_thinking": bool(values[self._thinking])} if thinks else {},
            json_schema=_schema(values[self._schema]) if "json_schema" in features else None,
            reply_start=str(values[self._start] or "") if "reply_start" in features else "",
        )

    def _render_system_prompt(self, options: PageOptions) -> None:
        prompts = {persona.name: persona.prompt for persona in options.personas}
        first = next(iter(prompts), None) if not options.system_prompt else None
        persona = gr.Dropdown(
            list(prompts), value=first, label=t("Persona"), visible=bool(prompts), interactive=True
        )
        self._system = gr.Textbox(
            next(iter(options.prompts), ""),
            label=t("System prompt"),
            placeholder=t("How should the model behave?"),
            lines=2,
            max_lines=8,
            interactive=True,
            elem_id="td-system",
        )
        persona.input(
            lambda name: prompts.get(name, ""), persona, self._system, queue=False, **QUIET
        )

    def _info(self, model: str) -> EngineInfo | None:
        engine = self._catalog.loaded(model)
        return engine.info if engine else None

    async def _apply(self, values: Values, event: gr.EventData) -> dict[Component, Any]:
        """Fit the panel to the chosen model, and set whatever the script asked for."""
        wanted = event._data
        try:
            info = self._info(self.model(values))
            dials = Sampling.parse(wanted["dials"]) if "dials" in wanted else None
        except TokendialError as error:
            raise gr.Error(escape(str(error)), print_exception=False) from None
        updates = self.dials.fit(values, info, starting_dials(info) if "reset" in wanted else dials)
        changes: dict[Component, dict[str, Any]] = {
            self._system: {},
            self._thinking: {"visible": bool(info and info.thinking_switch)},
            self._start: _availability(info, "reply_start", START_HELP),
            self._schema: _availability(info, "json_schema", SCHEMA_HELP),
        }
        for name, control in zip(("system", "thinking", "start", "schema"), changes, strict=True):
            if name in wanted:
                changes[control]["value"] = wanted[name]
        return updates | {control: gr.update(**change) for control, change in changes.items()}


def _availability(info: EngineInfo | None, feature: str, help_text: str) -> dict[str, Any]:
    reason = info.why_not(feature) if info else None
    return {"interactive": not reason, "info": reason or t(help_text)}


def _schema(text: object) -> dict[str, Any] | None:
    if not isinstance(text, str) or not text.strip():
        return None
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"The JSON schema is not JSON: {error}. Mend or clear it.") from None
    if not isinstance(schema, dict):
        raise InvalidRequest('A JSON schema is an object, such as {"type": "array"}.')
    return schema
