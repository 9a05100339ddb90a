import asyncio

import gradio as gr
import pytest

from tokendial.core.dials import DIALS, Sampling
from tokendial.core.errors import InvalidRequest
from tokendial.engines import EngineInfo
from tokendial.ui.dials import DialPanel

PLAIN = EngineInfo(id="llama.cpp:plain")


@pytest.fixture(scope="module")
def panel():
    async def build():  # outside an event loop, Gradio opens one and never closes it
        with gr.Blocks(analytics_enabled=False):
            return DialPanel()

    return asyncio.run(build())


def fitted(panel, info, dials=None, values=None):
    """The controls' values once the browser has applied the updates."""
    values = values or {component: component.value for component in panel.inputs}
    for component, update in panel.fit(values, info, dials).items():
        if component is panel.fitted:
            values[component] = update
        elif "value" in update:
            values[component] = update["value"]
    return values


def test_every_dial_has_a_control(panel):
    assert set(panel.controls) == set(DIALS)


def test_any_settings_come_back_from_the_controls_unchanged(panel):
    dials = Sampling(
        temperature=1.0,
        top_p=1.0,
        top_k=100_000,
        max_tokens=7,
        seed=2**64 - 1,
        stop=("a\nb", "\\n", " ", "\t"),
        logit_bias={198: -2.5},
        ignore_eos=True,
        samplers=("min_p", "temperature"),
        dry_sequence_breakers=(),
    )
    assert panel.read(fitted(panel, PLAIN, dials), PLAIN).model_dump() == dials.model_dump()


def test_untouched_dials_follow_the_model_and_moved_ones_stay(panel):
    values = fitted(panel, PLAIN)
    assert panel.read(values, PLAIN).given() == {"temperature": 0.7, "top_p": 0.9}
    values[panel.controls["top_k"]] = 5
    opinionated = EngineInfo(id="llama.cpp:other", defaults=Sampling(temperature=0.2, top_k=20))
    expected = {"temperature": 0.2, "top_k": 5}
    assert panel.read(values, opinionated).given() == expected  # sent while it was loading
    assert panel.read(fitted(panel, opinionated, None, values), opinionated).given() == expected


@pytest.mark.parametrize(
    ("name", "typed"), [("logit_bias", "198"), ("logit_bias", "a: 1"), ("temperature", -1)]
)
def test_a_wrong_value_is_named(panel, name, typed):
    with pytest.raises(InvalidRequest) as refusal:
        panel.read(fitted(panel, PLAIN) | {panel.controls[name]: typed}, PLAIN)
    assert refusal.value.field == name
