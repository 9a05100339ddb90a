"""A model with no tools of its own, left to decide for itself. The 135M one cannot."""

import json

import pytest

from tests.support.models import LARGER
from tests.support.prompts import CLOCK, WEATHER
from tokendial.core import Message
from tokendial.engines import open_engine


@pytest.mark.slow
def test_smollm2_calls_a_tool_and_then_answers_from_its_result(engine_options):
    asked = [Message("user", "What is the weather in Oslo right now?")]
    fields = {"tools": [WEATHER, CLOCK], "tool_choice": "auto", "temperature": 0, "max_tokens": 50}
    with open_engine(f"llama.cpp:{LARGER}", **engine_options | {"parallel": 1}) as engine:
        first = engine.chat(asked, **fields)
        [call] = first.tool_calls
        result = Message("tool", '{"celsius": 17, "sky": "cloudy"}', tool_call_id=call.id)
        second = engine.chat([*asked, first.message, result], **fields)
    assert (call.name, json.loads(call.arguments)["city"]) == ("get_weather", "Oslo")
    assert (first.finish.reason, second.tool_calls) == ("tool_calls", ())
    assert "17" in second.text
