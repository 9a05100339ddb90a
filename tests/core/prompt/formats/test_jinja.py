import pytest

from tests.support.prompts import CHATML, TOOL_TEMPLATES, WEATHER, Alphabet, chat, prompter_for
from tokendial.core import InvalidRequest, Message, ModelError, Request, ToolCall
from tokendial.core.prompt.formats.jinja import ChatTemplate

STRICT = (
    "{% for m in messages %}{% if m.role != loop.cycle('user', 'assistant') %}"
    "{{ raise_exception('Roles must alternate') }}{% endif %}[{{ m.content }}]{% endfor %}"
)
DEAF_TO_SYSTEM = "{% for m in messages if m.role != 'system' %}[{{ m.content }}]{% endfor %}"
TWO_CALLS = [
    Message("user", "Weather?"),
    Message(
        "assistant",
        "",
        tool_calls=tuple(ToolCall(f"call_{c}", "get_weather", f'{{"city": "{c}"}}') for c in "AB"),
    ),
    Message("tool", "Sunny", tool_call_id="call_A"),
    Message("tool", "Rainy", tool_call_id="call_B"),
]


def render(template, messages, **options):
    return ChatTemplate(template).render(messages, (), options)


@pytest.mark.parametrize("template", [STRICT, DEAF_TO_SYSTEM])
def test_a_system_prompt_reaches_a_template_that_refuses_or_drops_the_role(template):
    assert render(template, chat("Hi", system="Be brief.")) == "[Be brief.\n\nHi]"


def test_two_user_turns_in_a_row_are_joined_only_if_the_template_insists():
    twice = [Message("user", "One"), Message("user", "Two")]
    assert render(STRICT, twice) == "[One\n\nTwo]"
    assert render(DEAF_TO_SYSTEM, twice) == "[One][Two]"


def test_a_conversation_may_begin_with_the_assistant():
    assert render(STRICT, [Message("assistant", "Hello"), *chat("Hi")]) == "[][Hello][Hi]"


def test_a_refusal_is_passed_on():
    with pytest.raises(InvalidRequest, match="refused this: Say please"):
        render("{{ raise_exception('Say please') }}", chat("Hi"))


@pytest.mark.parametrize("source", ["\n", "{% for %}", "{% break %}", "{{" + "(" * 5000])
def test_a_broken_template_names_the_fix(source):
    with pytest.raises(ModelError, match=r"(empty|not valid Jinja).*--prompt-format"):
        ChatTemplate(source)


def test_options_reach_the_template_but_cannot_replace_the_conversation():
    template = "{{ messages[0].content }} {{ enable_thinking }}"
    assert render(template, chat("Hi"), enable_thinking=False) == "Hi False"
    assert ChatTemplate(template).render(chat("Hi"), (), {"messages": []}) == "Hi "
    assert ChatTemplate(template).thinking_options.switch
    assert not ChatTemplate(CHATML).thinking_options.switch


def test_the_extensions_of_transformers_are_there():
    template = (
        "{% for m in messages %}{%- generation -%}{{ m | tojson }}{% endgeneration %}{% break %}"
        "{% endfor %}{% set image_generation = 1 %}{% if image_generation %}!{% endif %}"
        "{{ strftime_now('%Y') | int > 2000 }}"
    )
    assert render(template, chat("<好>", "b")) == '{"role": "user", "content": "<好>"}!True'


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("hermes", "Hermes"),
        ("llama", "Llama 3"),
        ("mistral-list", "Mistral Nemo"),
        ("mistral", "Mistral"),
    ],
)
def test_a_template_that_knows_tools_gets_them_and_past_calls_as_they_are(name, family):
    prompter = prompter_for(Alphabet(), TOOL_TEMPLATES[name])
    text = prompter.prepare(Request(TWO_CALLS, tools=[WEATHER])).text
    assert prompter.format.family.name == family
    assert text.startswith('Tools: [{"type": "function", "function": {"name": "get_weather"')
    assert text.index('{"city": "A"}') < text.index("tool:Sunny") < text.index("tool:Rainy")
    assert text.index('{"city": "B"}') < text.index("tool:Rainy")


def test_a_template_that_does_not_know_tools_is_taught_them():
    request = Request([Message("system", "Be brief."), *TWO_CALLS], tools=[WEATHER])
    system, _, assistant, results, _ = (
        prompter_for(Alphabet(), CHATML).prepare(request).text.split("<|im_end|>\n")
    )
    assert system.startswith("<|im_start|>system\nBe brief.\n\nYou can call these functions:\n{")
    assert '<tool_call>\n{"name": "get_weather", "arguments": {"city": "B"}}\n</tool_' in assistant
    assert "user\nget_weather returned: Sunny\nget_weather returned: Rainy\n" in results


def test_tools_that_may_not_be_called_are_not_shown():
    prompt = prompter_for(Alphabet(), CHATML).prepare(
        Request(TWO_CALLS, tools=[WEATHER], tool_choice="none")
    )
    assert WEATHER["description"] not in prompt.text
    assert "<tool_call>" not in prompt.text
    assert prompt.grammar is None
