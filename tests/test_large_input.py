"""Input that is small enough to be let in, and holds a great many things."""

import base64
import importlib
import json
import pkgutil

import pytest
import requests
from pydantic import BaseModel, ValidationError

from tests.support.app import running
from tests.support.page_client import PageClient, Refused
from tokendial.core import Sampling
from tokendial.servers import json_codec
from tokendial.servers.protocols.common.shapes import Shape
from tokendial.storage.conversations.tree import Node

CHAT = "/v1/chat/completions"
HELLO = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
NOT_FROM_CLIENTS = (".options", ".openapi")


@pytest.fixture(scope="module")
def app(data_dir):
    with running(data_dir) as app:
        yield app


def models_of_input():
    for package in map(importlib.import_module, ("tokendial.servers", "tokendial.ui")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            for value in vars(importlib.import_module(module.name)).values():
                is_model = isinstance(value, type) and BaseModel in value.__mro__[1:]
                is_ours = is_model and value.__module__.startswith(package.__name__)
                if is_ours and not issubclass(value, Shape):  # which describes a response
                    yield value
    yield from (Node, Sampling)


def unbounded(schema, checked_first=False):
    """The parts of a pydantic schema that would build an error for each of many things."""
    if isinstance(schema, list | tuple):
        for part in schema:
            yield from unbounded(part)
    elif isinstance(schema, dict):
        kind = schema.get("type")
        many = kind in ("list", "set", "frozenset") or "variadic_item_index" in schema
        if many and not schema.get("fail_fast"):
            yield schema
        if kind == "dict" and schema["values_schema"]["type"] != "any" and not checked_first:
            yield schema
        closed = kind == "model" and schema["cls"].model_config.get("extra") == "forbid"
        if closed and schema["schema"]["type"] != "function-before":
            yield schema["cls"]
        for key, part in schema.items():
            if key not in ("metadata", "serialization", "default"):
                yield from unbounded(part, kind == "function-before")


def test_every_model_of_input_stops_at_the_first_wrong_item():
    models = {m for m in models_of_input() if not any(n in m.__module__ for n in NOT_FROM_CLIENTS)}
    assert len(models) > 40
    assert {m for m in models if any(unbounded(m.__pydantic_core_schema__))} == set()


@pytest.mark.parametrize(
    "dials",
    [
        {"stop": [1] * 5000},
        {"logit_bias": {f"a{n}": 1 for n in range(5000)}},
        {f"a{n}": 1 for n in range(5000)},
    ],
    ids=["list", "map", "keys"],
)
def test_few_errors_are_built_for_many_faults(dials):
    with pytest.raises(ValidationError) as refusal:
        Sampling(**dials)
    assert refusal.value.error_count() < 100


@pytest.mark.parametrize(
    ("route", "make", "message"),
    [
        (CHAT, lambda: HELLO | {"stop": [1] * 1_000_001}, "may hold 1,000,000 values"),
        (CHAT, lambda: HELLO | {"unknown": [{}] * 200_000}, "200,000 lists and objects"),
        (CHAT, lambda: HELLO | {"chat_template_kwargs": {"a": [1] * 100_001}}, "100,000 values"),
        (CHAT, lambda: HELLO | {"logit_bias": dict.fromkeys(range(1025), 1)}, "at most 1024"),
        (CHAT, lambda: HELLO | dict.fromkeys(range(250_000), 1), "250,000 keys"),
        ("/v1/completions", lambda: {"prompt": ["a"] * 4096}, "4,096 replies"),
        ("/llm", lambda: {"content": "<AI>" * 10_001}, "10,000 turns"),
        ("/gradio_api/run/page", lambda: {"data": [1] * 100_001}, "100,000 values"),
        ("/page/stop", lambda: {"visitor": "0" * 32, "run": "a", "b": [1] * 5000}, "out of date"),
    ],
)
def test_a_route_names_the_limit(app, route, make, message):
    answer = requests.post(app.url + route, json=make())
    assert answer.status_code == 400
    assert message in answer.text


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: json.dumps([[]] * 200_001), "200,000 lists and objects"),
        (lambda: "1\n" * 20_001, "20,000 messages"),
        (
            lambda: json.dumps({"tokendial": 1, "conversations": [{"messages": [1] * 20_001}]}),
            "20,000 messages",
        ),
    ],
)
def test_an_import_is_counted_before_it_is_checked(app, make, message):
    data = base64.b64encode(make().encode()).decode()
    with pytest.raises(Refused, match=message):
        PageClient(app.url)("chat.import_file", name="chats.json", data=data)


def test_the_app_answers_while_a_large_body_is_read(app, monkeypatch):
    parse, statuses = json_codec.parse_json, []

    def ask_meanwhile(body):
        statuses.append(requests.get(app.url + "/health", timeout=30).status_code)
        return parse(body)

    monkeypatch.setattr(json_codec, "parse_json", ask_meanwhile)
    answer = requests.post(app.url + CHAT, json=HELLO | {"unknown": "a" * json_codec.LARGE})
    assert (answer.status_code, statuses) == (200, [200])
