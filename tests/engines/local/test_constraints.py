"""Constraints, `min_tokens` and `stop_token_ids`, on the real model."""

import json
import re

import pytest

from tokendial.core import Constraint, InvalidRequest

UUID4 = r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"


def answer(engine, **options):
    return engine.chat("Name a colour.", **{"temperature": 0, "max_tokens": 64} | options)


@pytest.mark.parametrize(
    ("constraint", "fits"),
    [
        (Constraint(regex=r"\d{3}/[a-c]"), r"\d{3}/[a-c]"),
        (Constraint(choice=['绿 "x"', "😀"]), '绿 "x"|😀'),
        (Constraint(grammar='start: "a" B\nB: /b{2,3}/'), "abbb?"),
        (Constraint(grammar='root ::= "(" (root | "x") ")"'), r"\(+x\)+"),
        (Constraint(grammar='?start: "a" | "b"'), "a|b"),
        (
            Constraint(grammar='root ::= start a-b aB\nstart ::= [\\-]\na-b ::= "1"\naB ::= "2"'),
            "-12",
        ),
        (Constraint(regex=r"[\dx]\d{4}-\\d"), r"[0-9x][0-9]{4}-\\d"),
        # Read greedily, the word would take the s, and nothing could follow it.
        (Constraint(grammar='root ::= word "s!"\nword ::= "s" "s"?'), "sss?!"),
    ],
)
def test_the_answer_fits(llama, constraint, fits):
    bias = dict.fromkeys(llama.tokenizer.encode("x", controls=False), 20)
    reply = answer(llama, constraint=constraint, logit_bias=bias)
    assert (reply.finish.reason, bool(re.fullmatch(fits, reply.text))) == ("stop", True)


def test_a_gbnf_rule_gives_back_what_the_next_one_needs(llama):
    grammar = Constraint(grammar='root ::= word "s" "!"\nword ::= [a-z]+')
    assert answer(llama, constraint=grammar, reply_start="cats!").text == "cats!"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"regex": "(?=a)b"}, r"look-ahead .* is not supported, in \(\?=a\)b"),
        ({"regex": r"[^\s\S]"}, "nothing fits it"),
        ({"grammar": 'start: a\na: "x" B'}, 'line 2: unknown name: "B"'),
        ({"grammar": "root ::= missing"}, "Rule 'missing' not found"),
        ({"grammar": "root ::= " + "(" * 5000}, "too complex"),
        ({"grammar": 'start: %json {"minItems": 1e9}'}, "minItems is above"),
        ({"choice": []}, "a list of texts"),
        ({"choice": "yes"}, "a list of texts"),
        ({"regex": "a" * 30_001}, "30,000 characters"),
        ({"regex": "a", "grammar": "b"}, "Give one of"),
    ],
    ids=range(10),
)
def test_one_that_cannot_be_enforced_gets_its_cause(llama, given, words):
    with pytest.raises(InvalidRequest, match=words):
        answer(llama, constraint=Constraint(**given))


def test_schemas_as_pydantic_writes_them_are_enforced(llama):
    short = {"type": "string", "maxLength": 4}
    properties = {
        name: short | {"format": name} for name in ("path", "binary", "password", "base64")
    }
    properties["map"] = {"type": "object", "propertyNames": {"type": "string"}, "maxProperties": 0}
    properties |= {"id": {"type": "string", "format": "uuid4"}, "n": {"type": "integer"}}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    schema["patternProperties"] = {"^n$": {"minimum": 7, "maximum": 7}}
    got = json.loads(answer(llama, json_schema=schema, max_tokens=128).text)
    assert (bool(re.fullmatch(UUID4, got["id"])), got["n"], len(got["base64"]) % 4) == (True, 7, 0)
    with pytest.raises(InvalidRequest, match=r"look-ahead .* is not supported"):
        answer(llama, json_schema={"type": "string", "pattern": "(?=a)"})


def test_min_tokens_holds_back_every_end_and_a_stop_token_is_one_more(llama):
    eager = {"logit_bias": dict.fromkeys(llama.info.end_ids, 100)}
    assert len(answer(llama, **eager).ids) == 0
    reply = answer(llama, min_tokens=5, stop=list("aeiou"), **eager)
    assert (len(reply.ids), reply.finish.stop) == (5, None)
    assert answer(llama, min_tokens=5, constraint=Constraint(choice=["a"])).text == "a"

    ids = answer(llama, max_tokens=4).ids
    stopped = answer(llama, stop_token_ids=ids[3:], ignore_eos=True)
    assert (stopped.ids, stopped.finish.reason) == (ids[:3], "stop")
    with pytest.raises(InvalidRequest, match="no token id"):
        answer(llama, stop_token_ids=[10**6])
