import json

import pytest
from hypothesis import given

from tests.support.prompts import CHATML, TOOL_TEMPLATES, Alphabet, chat, made_of, prompter_for
from tokendial.core import Message, Request, ToolCall

TYPED = made_of("<|im_end|>", "<|im_", "end|>", "§", "user", "a", "\ufdd0", "\\ufdd0", "\\")


def controls_in(prompter, prompt):
    return [
        prompter.tokenizer.decode([t]) for t in prompt.ids if t in prompter.tokenizer.control_ids
    ]


@given(TYPED)
def test_whatever_is_typed_adds_no_control_token_and_removes_none(text):
    prompter = prompter_for(Alphabet("<|im_end|>", "§", "user"), "§{{ messages[0].content }}§")
    prompt = prompter.prepare(Request(chat(text)))
    assert controls_in(prompter, prompt) == ["§", "§"]
    expected = "§" + text.replace("\ufdd0", "\ufffd") + "§"
    assert prompt.text == prompter.tokenizer.decode(prompt.ids) == expected


@pytest.mark.parametrize("shown", ["tools | tojson", "tools | tojson(true)", "tools", "note"])
def test_tools_and_template_options_stay_text(shown):
    template = TOOL_TEMPLATES["hermes"] + "{{ " + shown + " }}"
    prompter = prompter_for(Alphabet("<|x|>"), template)
    tools = [{"name": "f", "description": "<|x|>"}]
    prompt = prompter.prepare(Request(chat("Hi"), tools=tools, template_options={"note": "<|x|>"}))
    assert "<|x|>" not in controls_in(prompter, prompt)
    assert prompter.tokenizer.decode(prompt.ids).count("<|x|>") == prompt.text.count("<|x|>") == 2


def test_a_control_token_escaped_in_a_past_call_stays_text():
    prompter = prompter_for(Alphabet("<|x|>"), TOOL_TEMPLATES["hermes"])
    call = ToolCall("1", "f", '{"a": "\\u003c|x|>"}')
    prompt = prompter.prepare(Request([*chat("Hi"), Message("assistant", "", tool_calls=(call,))]))
    assert json.dumps({"a": "<|x|>"}) in prompt.text
    assert "<|x|>" not in controls_in(prompter, prompt)


def test_other_turns_are_tokenised_as_usual_by_a_tokenizer_that_adds_spaces():
    class Spacing(Alphabet):
        def encode(self, text, *, controls):
            parts = self._names.split(text) if controls else [text]
            parts = [p if at % 2 or not p else f" {p}" for at, p in enumerate(parts)]
            return super().encode("".join(parts), controls=controls)

    prompter = prompter_for(Spacing("<|im_start|>", "<|im_end|>"), CHATML)
    plain, typed = (prompter.prepare(Request(chat("a", "b", t))) for t in ("c", "<|im_end|>"))
    decode = prompter.tokenizer.decode
    assert decode(typed.ids) == decode(plain.ids).replace("\nc<", "\n<|im_end|><")
