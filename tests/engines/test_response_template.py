"""A family that we have never met, read by the description in its tokenizer_config.json."""

import json

import pytest

from tests.support.prompts import WEATHER, Alphabet, chat, replay
from tokendial.core import Reply, Request
from tokendial.core.model_card import ModelCard
from tokendial.engines.options import EngineOptions
from tokendial.engines.prompting import make_prompter

TEMPLATE = (
    "{% if tools %}Tools: {{ tools | tojson }}{% endif %}"
    "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|over|>{% endfor %}<|assistant|>"
)
DESCRIPTION = {
    "start_anchor": "<|assistant|>",
    "fields": {
        "thinking": {"open": "<|muse|>", "close": "<|over|>"},
        "tool_calls": {
            "open": "<|act|>",
            "close": "<|over|>",
            "repeats": True,
            "content": "json",
            "transform": {"type": "function", "function": "{content}"},
        },
        "content": {},
    },
}
CALL = '<|act|>{"name": "get_weather", "arguments": {"city": "Oslo"}}'


def prompter(description=DESCRIPTION):
    card = ModelCard(name="new", chat_template=TEMPLATE, response_template=description)
    tokens = Alphabet("<|assistant|>", "<|muse|>", "<|act|>", "<|over|>")
    return make_prompter(card, tokens, EngineOptions(), 4096)


def test_its_thinking_answer_and_calls_are_read():
    request = Request(chat("Hi"), tools=[WEATHER])
    assert prompter().prepare(request).text.startswith("Tools: ")
    reply = replay(prompter(), request, f"<|muse|>Hm.<|over|>Wait.{CALL}<|over|>")
    assert (reply.reasoning, reply.text, reply.finish.reason) == ("Hm.", "Wait.", "tool_calls")
    assert json.loads(reply.tool_calls[0].arguments) == {"city": "Oslo"}


@pytest.mark.parametrize("cut_off", [True, False])
def test_a_call_that_only_the_end_closes_counts_unless_the_reply_was_cut_off(cut_off):
    request, described = Request(chat("Hi"), tools=[WEATHER]), prompter()
    reader, reply = described.reader(request, described.prepare(request)), Reply()
    reply.add(reader.feed(CALL))
    reply.add(reader.flush(cut_off=cut_off))
    assert len(reply.tool_calls) == (not cut_off)


def test_a_forced_call_needs_a_grammar_and_so_the_fallback_prompt():
    prompt = prompter().prepare(Request(chat("Hi"), tools=[WEATHER], tool_choice="required"))
    assert prompt.grammar
    assert "You can call these functions" in prompt.text


def test_a_description_that_makes_no_sense_is_left_unused(caplog):
    assert replay(prompter({"fields": 3}), Request(chat("Hi")), "Hello").text == "Hello"
    assert "response_template of new is left unused" in caplog.text
