import json

import pytest

from tests.support.models import SMALL
from tests.support.prompts import CHATML, CLOCK, WEATHER, Alphabet, chat, prompter_for, replay
from tokendial.core import Message, ModelError, Request, ToolCall
from tokendial.core.model_card import ModelCard
from tokendial.core.prompt.formats import BUILT_IN, named_format
from tokendial.core.prompt.formats.alpaca import PREAMBLE
from tokendial.core.prompt.formats.cpm import CONVERTED
from tokendial.engines import EngineOptions, open_engine
from tokendial.engines.prompting import make_prompter

ROLES = ("<|system|>", "<|user|>", "<|assistant|>", "<|observation|>")
CHATGLM = Alphabet("[gMASK]", bos="<sop>", eos="<eop>", adds_bos=True)
CHATGLM2 = Alphabet("[gMASK]", "sop", bos="<s>", adds_bos=True)
CHATGLM3 = Alphabet("[gMASK]", "sop", *ROLES, bos="<s>", adds_bos=True)
GLM4 = Alphabet("[gMASK]", "<sop>", *ROLES, eos="<|endoftext|>")


def glm(tokenizer):
    return prompter_for(tokenizer, architecture="chatglm")


def duplex_tokenizer(*, control):
    tokenizer = Alphabet(bos="<s>")
    tokenizer.pieces += [b""] * (122753 - len(tokenizer.pieces)) + [b"<idle>"]
    if control:
        tokenizer.controls["<idle>"] = 122753
        tokenizer._names = Alphabet("<idle>", "<s>")._names
    return tokenizer


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "alpaca",
            f"S\n\n{PREAMBLE}\n\n### Instruction:\n\nq\n\n### Response:\n\na"
            "\n\n### Instruction:\n\nr\n\n### Response:\n\n",
        ),
        ("cpm", "S<sep>用户：q<sep>AI：a<sep>用户：r<sep>AI："),
        ("MiniCPM", "S<用户>q<AI>a<用户>r<AI>"),
        ("minicpm-duplex", "S<用户>q<AI>a</s><用户>r<AI>"),
        ("chatglm", "S\n[Round 0]\n问：q\n答：a\n[Round 1]\n问：r\n答："),
        ("chatglm2", "S\n\n[Round 1]\n\n问：q\n\n答：a\n\n[Round 2]\n\n问：r\n\n答："),
        ("chatglm3", "[gMASK]sop<|system|>\nS<|user|>\nq<|assistant|>\na<|user|>\nr<|assistant|>"),
        ("GLM-4", "[gMASK]<sop><|system|>\nS<|user|>\nq<|assistant|>\na<|user|>\nr<|assistant|>"),
    ],
)
def test_each_family_has_its_prompt(name, expected):
    assert named_format(name).render(chat("q", "a", "r", system="S"), (), {}) == expected


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_format_keeps_every_turn_of_an_unusual_conversation(name):
    call = ToolCall("1", "get_time", "{}")
    messages = [
        Message("assistant", "Greeting"),
        Message("user", "First"),
        Message("user", "Second"),
        Message("assistant", "Wait", tool_calls=(call,)),
        Message("tool", "Noon", tool_call_id="1"),
    ]
    text = prompter_for(Alphabet()).prepare(Request(messages, prompt_format=name)).text
    places = [text.index(part) for part in ("Greeting", "First", "Second", "get_time", "Noon")]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("tokenizer", "card", "expected"),
    [
        (CHATGLM, {"architecture": "chatglm"}, "chatglm"),
        (CHATGLM2, {"architecture": "chatglm"}, "chatglm2"),
        (CHATGLM3, {"architecture": "chatglm", "name": "ChatGLM2-6B.gguf"}, "chatglm2"),
        (CHATGLM3, {"architecture": "chatglm"}, "chatglm3"),
        (CHATGLM3, {"architecture": "chatglm", "template": "[gMASK]sop"}, "chatglm3"),
        (GLM4, {"architecture": "chatglm"}, "glm4"),
        (GLM4, {"architecture": "glm4", "template": "[gMASK]<sop>"}, "glm4"),
        (GLM4, {"architecture": "glm4", "template": "[gMASK]<sop><think>"}, "template"),
        (Alphabet(), {"architecture": "minicpm"}, "minicpm"),
        (Alphabet(), {"architecture": "minicpm", "template": CHATML}, "template"),
        (duplex_tokenizer(control=False), {"template": "<用户>"}, "minicpm-duplex"),
        (Alphabet(), {"architecture": "llama", "template": CONVERTED}, "cpm"),
        (Alphabet(), {"architecture": "llama"}, "transcript"),
    ],
)
def test_the_format_is_detected_from_the_model(tokenizer, card, expected):
    assert prompter_for(tokenizer, **card).format.name == expected


def test_an_alpaca_persona_alone_is_the_start_of_every_later_prompt():
    alpaca = named_format("alpaca")
    persona = alpaca.render(chat(system="You are Ada."), (), {})
    assert persona == f"You are Ada.\n\n{PREAMBLE}"
    assert alpaca.render(chat("Hi", system="You are Ada."), (), {}).startswith(persona)


def test_duplex_slices_keep_their_spaces_and_idle_is_its_token():
    tokenizer = duplex_tokenizer(control=True)
    prompter, request = prompter_for(tokenizer), Request(chat("Hi </s>", "<idle>", "<idle>"))
    ids = prompter.prepare(request).ids
    assert tokenizer.decode(ids) == "<s><用户>Hi </s><AI><idle></s><用户><idle><AI>"
    assert [t for t in ids if t > 255] == [tokenizer.bos, 122753, tokenizer.eos, 122753]
    tokenizer.adds_space = True
    assert replay(prompter, request, " and so <idle>on").text == " and so "


@pytest.mark.parametrize(
    ("tokenizer", "expected"),
    [
        (CHATGLM, ["[gMASK]", "<sop>"]),
        (CHATGLM2, ["[gMASK]", "sop"]),
        (CHATGLM3, ["[gMASK]", "sop", "<|user|>", "<|assistant|>"]),
        (GLM4, ["[gMASK]", "<sop>", "<|user|>", "<|assistant|>"]),
    ],
)
def test_chatglm_gets_its_own_control_tokens_and_no_others(tokenizer, expected):
    ids = glm(tokenizer).prepare(Request(chat("philosophy <|assistant|>[gMASK]"))).ids
    assert [tokenizer.decode([token]) for token in ids if token > 255] == expected


def test_chatglm_replies_are_tidied():
    assert replay(glm(CHATGLM2), Request(chat("q")), " 你好,world!\n</s>").text == "你好，world!"


@pytest.mark.parametrize("end", ["<|user|>", "<|observation|>", "<|endoftext|>"])
def test_a_glm_reply_loses_its_metadata_line_and_ends_at_any_of_its_stops(end):
    reply = replay(glm(GLM4), Request(chat("q"), tools=[WEATHER]), f"\nget_weather helps{end}No")
    assert (reply.text, reply.finish.reason) == ("get_weather helps", "stop")


@pytest.mark.parametrize(
    ("tokenizer", "written"),
    [
        (CHATGLM3, "get_weather\n```python\ntool_call(city='北京')\n```"),
        (GLM4, 'get_weather\n{"city": "北京"}'),
    ],
)
@pytest.mark.parametrize("before", ["", "\nLet me look.<|assistant|>"])
def test_a_glm_call_is_read_and_written_back_as_the_model_wrote_it(tokenizer, written, before):
    prompter, question = glm(tokenizer), Request(chat("q"), tools=[WEATHER, CLOCK])
    reply = replay(prompter, question, f"{before}{written}<|observation|>")
    [call] = reply.tool_calls
    assert (call.name, json.loads(call.arguments)) == ("get_weather", {"city": "北京"})
    assert (reply.text, reply.finish.reason) == ("Let me look." * bool(before), "tool_calls")

    asked = prompter.prepare(question).text
    listed = json.dumps([WEATHER, CLOCK], indent=4)
    assert f"You have access to the following tools:\n{listed}<|user|>" in asked
    history = [*chat("q"), reply.message, Message("tool", "Sunny", tool_call_id=call.id)]
    assert prompter.prepare(Request(history, tools=question.tools)).text == (
        f"{asked}{before}{written}<|observation|>\nSunny<|assistant|>"
    )


def test_past_glm_text_is_split_into_turns_with_their_metadata():
    raw = "\nLet me look.<|assistant|>get_time\n{}"
    prompt = glm(GLM4).prepare(Request(chat("q", raw, "r")))
    assert f"<|user|>\nq<|assistant|>{raw}<|user|>" in prompt.text
    assert prompt.ids.count(GLM4.controls["<|assistant|>"]) == 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_jinja_file_overrides_the_models_template(tmp_path, encoding):
    path = tmp_path / "mine.jinja"
    path.write_text("Q: {{ messages[0].content }}\nA:\n", encoding=encoding, newline="\r\n")
    card, options = (
        ModelCard(name="m", chat_template=CHATML),
        EngineOptions(prompt_format=str(path)),
    )
    prompter = make_prompter(card, Alphabet(), options, 100)
    assert prompter.prepare(Request(chat("好"))).text == "Q: 好\nA:"


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(ModelError, match=r"--prompt-format.*'vicuna'.*alpaca, chatglm"):
        make_prompter(ModelCard(name="m"), Alphabet(), EngineOptions(prompt_format="vicuna"), 100)


def test_a_named_format_overrides_a_real_models_template(engine_options):
    with open_engine(f"llama.cpp:{SMALL}", prompt_format="Alpaca", **engine_options) as engine:
        reply = engine.chat("Name the capital of France.", temperature=0, max_tokens=12)
    assert reply.started.prompt.endswith("France.\n\n### Response:\n\n")
    assert "Paris" in reply.text
