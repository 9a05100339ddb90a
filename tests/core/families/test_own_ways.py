"""What families do that their templates do not show, and what a template lets a caller choose."""

import json

import pytest

from tests.core.families.templates import prompter_of, source_of
from tests.support.prompts import (
    CHATML,
    TOOL_TEMPLATES,
    WEATHER,
    Alphabet,
    chat,
    permits,
    prompter_for,
    replay,
)
from tokendial.core import InvalidRequest, Message, Request, ToolCall
from tokendial.engines.prompting import format_info

GPT_OSS, GEMMA, QWEN = "openai-gpt-oss-120b", "google-gemma-4-31B-it", "Qwen3.5-4B"
GRANITE, MINISTRAL = (
    "ibm-granite-granite-3.3-2B-Instruct",
    "mistralai-Ministral-3-14B-Reasoning-2512",
)
ON = {"enable_thinking": True}
NEXT = "<|end|><|start|>assistant"
vocabularies = pytest.mark.parametrize("special", [True, False], ids=["controls", "added"])


@vocabularies
@pytest.mark.parametrize(
    ("name", "written"),
    [
        (GEMMA, "<|channel>thought\nHm.\n<channel|>Yes."),
        (GRANITE, "<think>Hm.</think><response>Yes.</response>"),
        (MINISTRAL, "[THINK]Hm.[/THINK]Yes."),
        ("HuggingFaceTB-SmolLM3-3B", "<think>\nHm.\n</think>\nYes."),
        ("Kimi-K2-Thinking", "<think>Hm.</think>Yes."),
        (GPT_OSS, f"<|channel|>analysis<|message|>Hm.{NEXT}<|channel|>final<|message|>Yes."),
    ],
)
def test_a_thought_before_a_plain_answer_is_split_off(name, written, special):
    prompter, request = prompter_of(name, special), Request(chat("Hi"), template_options=ON)
    reply = replay(prompter, request, written)
    assert (reply.reasoning, reply.text) == ("Hm.", "Yes.")
    assert permits(prompter, Request(chat("Hi"), template_options=ON, tools=[WEATHER]), written)


def test_tags_within_an_answer_stay_in_it():
    xml = "Send <response>ok</response>, and never <think>."
    assert replay(prompter_of(GRANITE, False), Request(chat("Hi")), xml).text == xml


@vocabularies
def test_gpt_oss_may_speak_and_then_name_the_function_after_the_channel(special):
    prompter = prompter_of("llm-jp-llm-jp-4.1-8b-thinking", special)
    request = Request(chat("Hi"), tools=[WEATHER])
    written = (
        f"<|channel|>analysis<|message|>Hm.{NEXT}<|channel|>commentary<|message|>One moment.{NEXT}"
        '<|channel|>commentary to=functions.get_weather <|constrain|>json<|message|>{"city":"Oslo"}'
    )
    reply = replay(prompter, request, written + "<|call|>")
    assert (reply.reasoning, reply.text, reply.finish.reason) == (
        "Hm.",
        "One moment.",
        "tool_calls",
    )
    assert json.loads(reply.tool_calls[0].arguments) == {"city": "Oslo"}
    assert permits(prompter, request, written)


@pytest.mark.parametrize("cut", ["<|end|>", "<|end|><|start|>", f"{NEXT}<|channel|>final"])
def test_a_reply_that_is_cut_off_within_markup_shows_none(cut):
    reply = replay(
        prompter_of(GPT_OSS), Request(chat("Hi")), f"<|channel|>analysis<|message|>Hm.{cut}"
    )
    assert (reply.reasoning, reply.text) == ("Hm.", "")


@pytest.mark.parametrize(
    ("name", "ends", "goes_on"),
    [
        (GPT_OSS, ["<|return|>", "<|call|>"], "<|end|>"),
        (GEMMA, ["<turn|>", "<|tool_response>"], "<channel|>"),
        ("GLM-4.7-Flash", ["<|user|>", "<|observation|>"], "</tool_call>"),
        ("meta-llama-Llama-3.1-8B-Instruct", ["<|eot_id|>", "<|eom_id|>"], "<|python_tag|>"),
    ],
)
def test_a_turn_ends_where_the_family_ends_it(name, ends, goes_on):
    prompter = prompter_of(name)
    ids, controls = prompter.prepare(Request(chat("Hi"))).end_ids, prompter.tokenizer.controls
    assert {controls[end] for end in ends} <= ids
    assert controls[goes_on] not in ids


@vocabularies
@pytest.mark.parametrize("name", [GPT_OSS, GEMMA, QWEN, MINISTRAL, "deepseek-ai-DeepSeek-V4"])
def test_typed_markers_stay_text(name, special):
    prompter = prompter_of(name, special)
    typed = "".join(prompter.markers)
    plain, hostile = (prompter.prepare(Request(chat(text))) for text in ("Hi", typed))
    assert [id for id in hostile.ids if id > 255] == [id for id in plain.ids if id > 255]
    assert typed in prompter.tokenizer.decode(hostile.ids)


def test_thinking_that_a_client_sends_back_in_a_reply_is_still_cut_out():
    history = chat("Hi", "<think>Hm.</think>Hello", "More")
    assert "Hm." not in prompter_of(QWEN, False).prepare(Request(history)).text


@pytest.mark.parametrize("name", [GPT_OSS, GEMMA, QWEN, MINISTRAL, "LFM2.5-8B-A1B"])
def test_the_thought_behind_a_call_is_given_back_with_its_result(name):
    call = ToolCall("1", "get_weather", '{"city": "Oslo"}')
    asked = Message("assistant", "", reasoning="I should look.", tool_calls=(call,))
    messages = [*chat("Hi"), asked, Message("tool", "Sunny", tool_call_id="1")]
    assert "I should look." in prompter_of(name).prepare(Request(messages, tools=[WEATHER])).text


@pytest.mark.parametrize("name", [QWEN, GPT_OSS, "Kimi-K3", "GLM-4.7-Flash"])
def test_words_to_start_with_begin_the_answer_and_ids_are_replayed_as_they_are(name):
    prompter, request = prompter_of(name), Request(chat("Hi"), reply_start="Well")
    ids = prompter.prepare(request).start_ids
    reply = replay(prompter, request, prompter.tokenizer.decode(ids))
    assert (reply.reasoning, reply.text) == ("", "Well")
    assert prompter.prepare(Request(chat("Hi"), reply_start=ids[:2])).start_ids == ids[:2]


@pytest.mark.parametrize(
    ("name", "switch", "default", "efforts"),
    [
        (QWEN, True, True, ()),
        (GEMMA, True, False, ()),
        (GRANITE, True, False, ()),
        (GPT_OSS, False, True, ("low", "medium", "high")),
        ("Kimi-K3", True, True, ("low", "high", "max")),
        ("NVIDIA-Nemotron-Nano-v2", False, True, ()),  # it names the switch, and overwrites it
    ],
)
def test_the_template_says_which_choices_there_are(name, switch, default, efforts):
    info = format_info(prompter_of(name).format)
    assert (info["thinking_switch"], info["thinks_by_default"]) == (switch, default)
    assert info["efforts"] == efforts


@pytest.mark.parametrize(
    ("name", "fields", "written"),
    [
        (GRANITE, {"template_options": ON}, "between <think></think>"),
        (GPT_OSS, {"template_options": {"reasoning_effort": "low"}}, "Reasoning: low"),
        ("Kimi-K3", {"template_options": {"reasoning_effort": "low"}}, "thinking_effort=low"),
        ("ByteDance-Seed-OSS", {"thinking_budget": 512}, "512 tokens"),
    ],
)
def test_each_choice_reaches_the_template_under_its_own_name(name, fields, written):
    prompter = prompter_of(name)
    assert written in prompter.prepare(Request(chat("Hi"), **fields)).text
    assert written not in prompter.prepare(Request(chat("Hi"))).text


def test_the_template_named_tool_use_serves_only_conversations_with_tools():
    prompter = prompter_for(Alphabet(), CHATML, tool_template=TOOL_TEMPLATES["mistral"])
    assert prompter.prepare(Request(chat("Hi"))).text.startswith("<|im_start|>")
    request = Request(chat("Hi"), tools=[WEATHER])
    assert prompter.prepare(request).text.startswith("Tools: ")
    assert replay(prompter, request, '[TOOL_CALLS]get_weather[ARGS]{"city": "A"}').tool_calls


def test_a_template_that_wants_content_parts_gets_the_question():
    template = "{% for m in messages %}{% for p in m.content %}{{ p.text }}{% endfor %}{% endfor %}"
    assert prompter_for(Alphabet(), template).prepare(Request(chat("Why?"))).text == "Why?"


def test_a_template_that_shows_tools_but_no_calls_has_them_in_the_assistants_words():
    call = ToolCall("1", "get_weather", '{"city": "Oslo"}')
    messages = [*chat("Hi"), Message("assistant", "", tool_calls=(call,)), Message("tool", "Sun")]
    prompter = prompter_for(Alphabet(), source_of("LFM2-8B-A1B"))
    text = prompter.prepare(Request(messages, tools=[WEATHER])).text
    assert "<|tool_call_start|>[get_weather(city='Oslo')]<|tool_call_end|><|im_end|>" in text


def read_back(name, special, parameters, written, **fields):
    """The arguments of the one call in `written`, or `None` if the grammar forbids it."""
    prompter, tool = prompter_of(name, special), {"name": "f", "parameters": parameters}
    request = Request(chat("Hi"), tools=[tool], **fields)
    if not permits(prompter, request, written):
        return None
    [call] = replay(prompter, request, written).tool_calls
    return json.loads(call.arguments)


def as_written(name, values):
    style = prompter_of(name).format.family.calls
    return style.write([ToolCall("", "f", json.dumps(values))])


INTEGER = {"type": "integer"}
NODE = {"type": "object", "properties": {"v": INTEGER, "kid": {"$ref": "#/$defs/Node"}}}
ODD = {"dc:title": "x", "page[size]": "y", "a b": "z"}


@vocabularies
@pytest.mark.parametrize("name", ["Qwen3-Coder", GEMMA, "LFM2.5-8B-A1B", "openbmb-MiniCPM5-1B"])
@pytest.mark.parametrize(
    ("parameters", "valid", "invalid"),
    [
        (
            {"properties": {"a": {"oneOf": [INTEGER, {"type": "boolean"}]}}, "required": ["a"]},
            {"a": 7},
            {"a": 7, "invented": 1},
        ),
        (
            {"properties": {"a": INTEGER}, "additionalProperties": True},
            {"a": 1, "b": "x"},
            {"a": "Paris"},
        ),
        (
            {"$ref": "#/$defs/Node", "$defs": {"Node": NODE | {"required": ["v"]}}},
            {"v": 1, "kid": {"v": 2}},
            {"kid": {"v": 2}},
        ),
        (
            {"properties": {key: {"type": "string", "maxLength": 2} for key in ODD}},
            ODD,
            {"a b": "long"},
        ),
        (
            {"properties": {"d": {"type": "object", "additionalProperties": INTEGER}}},
            {"d": {"New York": 1, "città": 2, "src/a.py": 3}},
            {"d": {"k": "v"}},
        ),
    ],
    ids=["union", "open", "recursive", "odd names", "dictionary"],
)
def test_schemas_as_pydantic_writes_them(name, special, parameters, valid, invalid):
    assert read_back(name, special, parameters, as_written(name, valid)) == valid
    assert read_back(name, special, parameters, as_written(name, invalid)) is None


@vocabularies
@pytest.mark.parametrize(
    ("name", "opening"),
    [
        (QWEN, ""),
        (GEMMA, "<|channel>thought\n"),
        (MINISTRAL, "[THINK]"),
        ("Kimi-K2-Thinking", "<think>"),
    ],
)
def test_a_call_ends_a_thought_that_was_not_closed(name, opening, special):
    written = f"{opening}Hm.\n{as_written(name, {'a': 1})}"
    parameters = {"properties": {"a": INTEGER}}
    assert read_back(name, special, parameters, written, template_options=ON) == {"a": 1}


@vocabularies
@pytest.mark.parametrize(
    ("name", "written"),
    [
        (
            "Qwen3-Coder",
            "So.\n<function=f>\n<parameter=a>\n[\n  1\n]\n</parameter>\n</function>\n</tool_call>",
        ),
        (GPT_OSS, ' to=functions.f<|channel|>analysis<|message|>{"a": [1]}'),
        (
            GPT_OSS,
            f'<|channel|> analysis<|message|> Hm.{NEXT} to=functions.f<|message|>{{"a":[1]}}',
        ),
    ],
)
def test_other_ways_in_which_real_models_write_a_call(name, written, special):
    assert read_back(name, special, {"properties": {"a": {"type": "array"}}}, written) == {"a": [1]}


@pytest.mark.parametrize(
    ("name", "written"),
    [
        (GEMMA, "Yes.<channel|>"),
        (GEMMA, "Yes.<|channel>thought\n<channel|>"),
        (GPT_OSS, "<|channel|>commentary to=assistant<|channel|>final code<|message|>Yes."),
        (GPT_OSS, "<|channel|> final<|message|> Yes."),
    ],
)
def test_stray_markup_stays_out_of_the_answer(name, written):
    assert replay(prompter_of(name), Request(chat("Hi")), written).text == "Yes."


def test_a_past_call_cannot_close_its_own_string_and_one_that_was_cut_off_is_named():
    def prompt(name, arguments):
        called = Message("assistant", "", tool_calls=(ToolCall("1", "f", arguments),))
        return prompter_of(name).prepare(Request([*chat("Hi"), called]))

    quote = prompter_of(GEMMA).tokenizer.controls['<|"|>']
    assert prompt(GEMMA, json.dumps({"a": 'x<|"|>y'})).ids.count(quote) == 2
    with pytest.raises(InvalidRequest, match="past call of f are no JSON object"):
        prompt(QWEN, '{"a": 1')
