"""Vocabularies, templates and replies for model families whose weights no test can have."""

import re

import numpy as np
from hypothesis import strategies as st

from tokendial.core import Finish, Message, Reply, Request
from tokendial.core.model_card import ModelCard
from tokendial.core.prompt.formats import detect_format
from tokendial.core.prompt.prompter import Prompter
from tokendial.core.tokenizer import Tokenizer
from tokendial.core.vocabulary import any_of
from tokendial.engines.local.grammar import Grammar

WEATHER = {
    "name": "get_weather",
    "description": "The weather in a city.",
    "parameters": {
        "type": "object",
        "properties": {
            "city": {"type": "string", "maxLength": 12},
            "unit": {"enum": ["celsius", "fahrenheit"]},
        },
        "required": ["city"],
    },
}
CLOCK = {"name": "get_time", "description": "The time now."}


class Alphabet(Tokenizer):
    """A token for each byte, then these control tokens, and some that are merely `added`."""

    def __init__(self, *names, bos=None, eos="</s>", adds_bos=False, added=()):
        names = list(dict.fromkeys(filter(None, [*names, bos, eos, *added])))
        self.pieces = [bytes([byte]) for byte in range(256)] + [name.encode() for name in names]
        ids = {name: 256 + place for place, name in enumerate(names)}
        self.added = {name: ids[name] for name in added}
        self.controls = {name: id for name, id in ids.items() if name not in added}
        self.bos, self.eos, self.adds_bos = self.controls.get(bos), self.controls[eos], adds_bos
        self._names, self._added = (re.compile(f"({any_of(some)})") for some in (names, added))

    def encode(self, text, *, controls):
        parts = (self._names if controls else self._added).split(text)
        ids = self.controls | self.added
        runs = [[ids[p]] if at % 2 else p.encode() for at, p in enumerate(parts)]
        return [token for run in runs for token in run]


def prompter_for(tokenizer, template=None, *, context=4096, **card):
    card = ModelCard(**{"name": "model", "chat_template": template, **card})
    return Prompter(tokenizer, detect_format(card, tokenizer), card.end_ids, context)


def chat(*texts, system=None):
    """Turns that alternate, the user first."""
    opening = [Message("system", system)] if system else []
    return opening + [Message(("user", "assistant")[at % 2], text) for at, text in enumerate(texts)]


def replay(prompter, request: Request, text: str) -> Reply:
    """What a caller gets if the model writes `text`, a token at a time."""
    prompt = prompter.prepare(request)
    detokenizer, reader = prompter.detokenizer(request), prompter.reader(request, prompt)
    reply = Reply()
    for token in prompter.tokenizer.encode(text, controls=True):
        if token in prompt.end_ids or reader.stop is not None:
            break
        reply.add(reader.feed(detokenizer.feed(token)))
    reply.add(reader.flush())
    reply.add(Finish(reader.reason, stop=reader.stop))
    return reply


def grammar_for(prompter, request):
    prompt = prompter.prepare(request)
    return Grammar(prompt.grammar, prompter.tokenizer, prompt.end_ids), prompt.end_ids


def allowed(grammar, tokens):
    return np.flatnonzero(grammar.restrict(np.zeros(len(tokens.pieces), np.float32)) == 0).tolist()


def permits(prompter, request, text):
    """Whether the request's grammar lets the model write `text`, and end there."""
    grammar, _ = grammar_for(prompter, request)
    tokens = prompter.tokenizer
    zeros = np.zeros(len(tokens.pieces), np.float32)
    for token in tokens.encode(text, controls=True):
        if grammar.restrict(zeros)[token]:
            return False
        grammar.accept(token)
    return tokens.eos in allowed(grammar, tokens)


@st.composite
def in_pieces(draw, text):
    """`text`, cut anywhere."""
    cuts = sorted(draw(st.lists(st.integers(0, len(text)), max_size=12)))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def made_of(*fragments, most=16):
    return st.lists(st.sampled_from(fragments), max_size=most).map("".join)


CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n"
)
_TOOLS = "{% if tools %}Tools: {{ tools | tojson }}{% endif %}"
_NINE = "{% if c.id | length != 9 %}{{ raise_exception('An id has nine characters') }}{% endif %}"


def _with_calls(calls):
    turn = "<|turn|>{{ m.role }}:{{ m.content }}{% if m.tool_calls %}" + calls + "{% endif %}</s>"
    return _TOOLS + "{% for m in messages %}" + turn + "{% endfor %}<|turn|>assistant:"


TOOL_TEMPLATES = {
    "hermes": _with_calls(
        "{% for c in m.tool_calls %}"
        "<tool_call>\n{{ c.function | tojson }}\n</tool_call>{% endfor %}"
    ),
    "llama": _with_calls(
        "{% if m.tool_calls[1] %}{{ raise_exception('One call a turn') }}{% endif %}"
        "{% set f = m.tool_calls[0].function %}"
        "{{ {'name': f.name, 'parameters': f.arguments} | tojson }}"
    ),
    "mistral-list": _with_calls(
        "[TOOL_CALLS][{% for c in m.tool_calls %}"
        + _NINE
        + "{{ c.function | tojson }}{% endfor %}]"
    ),
    "mistral": _with_calls(
        "{% for c in m.tool_calls %}" + _NINE + "[TOOL_CALLS]{{ c.function.name }}"
        "[CALL_ID]{{ c.id }}[ARGS]{{ c.function.arguments | tojson }}{% endfor %}"
    ),
}
