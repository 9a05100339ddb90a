import tracemalloc

import pytest
from jinja2 import TemplateError

from tests.support.prompts import Alphabet, chat, prompter_for
from tokendial.core import InvalidRequest, ModelError, Request
from tokendial.core.prompt.formats import sandbox
from tokendial.core.prompt.formats.jinja import ChatTemplate
from tokendial.core.prompt.formats.sandbox import Runaway, SandboxedTemplate

FOR_EVER = "{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}"
BIG = "{% set big = 'a' * 1000000 %}"


def grown(step, start="'a'"):
    loop = "{% for _ in range(200) %}{% set n.x = " + step + " %}{% endfor %}"
    return "{% set n = namespace(x=" + start + ") %}" + loop + "{{ n.x }}"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.05)


@pytest.mark.parametrize(
    "source",
    [
        FOR_EVER,
        "{% macro f(n) %}{% if n %}{% set a = f(n - 1) %}{% set b = f(n - 1) %}{% endif %}"
        "{% endmacro %}{{ f(60) }}",
        "{% set r = range(99999) | list %}{{ r | select('in', r) | list }}",
    ],
)
def test_a_template_that_runs_for_ever_is_stopped(impatient, source):
    with pytest.raises(Runaway, match="seconds"):
        SandboxedTemplate(source).render({})


@pytest.mark.parametrize(
    "source",
    [
        "{{ 'a' * 10**10 }}",
        "{{ 10**10 * [0] }}",
        "{{ 9 ** (9 ** 9) }}",
        grown("n.x * n.x", "3"),
        grown("n.x + n.x"),
        grown("n.x ~ n.x"),
        grown("[n.x, n.x]"),
        grown("dict(a=n.x, b=n.x)"),
        grown("[n.x] | tojson"),
        grown("[{'a': n.x}.values(), {'a': n.x}.items()]"),
        BIG + "{{ ([namespace(x=big)] * 9999) | join(attribute='x') }}",
        BIG + "{{ ('{0.x}' * 1000).format(namespace(x=big)) }}",
        BIG + "{{ big.replace('a', big) }}",
        BIG + "{{ big | replace(new=big, old='') }}",
        BIG + "{{ big.join(big) }}",
        BIG + "{{ big[:9999] | map('upper') | join(big) }}",
        BIG + "{{ ('{0}' * 9999).format(big) }}",
        BIG + "{{ big.replace('a', '\n') | indent(9999, blank=true) }}",
        BIG + "{% set x %}{% for _ in range(9999) %}{{ big }}{% endfor %}{% endset %}",
        BIG + "{% for _ in range(9999) %}{{ big }}{% endfor %}",
        "{{ '%9999999999d' % 1 }}",
        "{{ '%*d' | format(9999999999, 1) }}",
        "{{ '{:>9999999999}'.format(1) }}",
        "{{ '{:>{}}'.format(1, 9999999999) }}",
        "{{ [1] | tojson(indent=9999999999) }}",
    ],
)
def test_a_template_that_allocates_for_ever_is_stopped_before_it_does(source):
    tracemalloc.start()
    try:
        with pytest.raises(Runaway):
            SandboxedTemplate(source).render({})
        assert tracemalloc.get_traced_memory()[1] < 100 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "source",
    [
        "{{ ''.__class__.__mro__ }}",
        "{{ raise_exception.__globals__.json }}",
        "{{ messages.append(1) }}",
        "{{ 'a'.ljust(9999999999) }}",
        "{{ 'a' | center(9999999999) }}",
        "{{ lipsum(9999999999) }}",
    ],
)
def test_python_and_padding_are_out_of_reach(source):
    with pytest.raises(TemplateError):
        SandboxedTemplate(source).render({"messages": []})


def test_metered_operations_give_what_jinja_gives():
    source = (
        "{% for k, v in {'a': (1, 2)}.items() %}{{ k ~ v ~ loop.length ~ loop.last }}{% endfor %} "
        "{{ '%s-%d' % ('a', 7 % 4) }} {{ '{}!'.format(2 ** 3 * 2) }} {{ 'abc'[::-1] + '=' * 2 }} "
        "{{ ', '.join(['a', 'b'] | map('upper')) }} {{ 'a\nb' | indent(1) | replace('a', 'c') }}"
    )
    assert SandboxedTemplate(source).render({}) == "a(1, 2)1True a-3 16! cba== A, B c\n b"


def test_a_model_whose_template_never_ends_does_not_load(impatient):
    with pytest.raises(ModelError, match=r"was stopped.*--prompt-format"):
        ChatTemplate(FOR_EVER)


def test_a_template_that_runs_away_on_one_message_fails_only_that_request(impatient):
    template = "{% if 'go' in messages[0].content %}" + FOR_EVER + "{% endif %}Fine"
    prompter = prompter_for(Alphabet(), template)
    with pytest.raises(InvalidRequest, match="was stopped"):
        prompter.prepare(Request(chat("go")))
    assert prompter.prepare(Request(chat("Hi"))).text == "Fine"
