import json

import openai
import pytest

from tokendial.core.dials import DIALS

HI = [{"role": "user", "content": "Hi"}]
IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}
TOOL = {"type": "function", "function": {"name": "f"}}


def schema(definition):
    return {"response_format": {"type": "json_schema", "json_schema": {"schema": definition}}}


def refusal(response):
    assert response.status_code == 400, response.text
    error = response.json()["error"]
    assert error["type"] == "invalid_request_error"
    return error


def test_an_unknown_model_is_not_found_and_not_added(client, app):
    offered = app.catalog.listings()
    with pytest.raises(openai.NotFoundError) as raised:
        client.chat.completions.create(model="openai-community/gpt2", messages=HI, stream=True)
    assert raised.value.code == "model_not_found"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("gpt-4")
    assert app.catalog.listings() == offered


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"messages": []}, "messages", "at least 1"),
        ({"messages": [{"role": "robot", "content": ""}]}, "messages.0.role", "'user'"),
        ({"messages": [{"role": "user"}]}, "messages.0.content", "no content"),
        ({"messages": [{"role": "user", "content": [IMAGE]}]}, "images", "data URL"),
        ({"messages": [{"role": "user", "content": "a " * 2000}]}, None, "holds 1,024"),
        ({"temperature": -1}, "temperature", "greater than or equal to 0"),
        ({"max_tokens": 10**30}, "max_tokens", "less than"),
        ({"seed": 2**64}, "seed", "less than"),
        ({"n": 17}, "n", "--max-choices"),
        ({"top_logprobs": 2}, "top_logprobs", "needs logprobs"),
        ({"logit_bias": {"999999": 1}}, "logit_bias", "no token id"),
        ({"tool_choice": "required"}, "tool_choice", "no tools"),
        ({"tool_choice": "any"}, "tool_choice", "auto, none, required"),
        ({"tools": [TOOL], "tool_choice": {"function": {"name": "g"}}}, "tool_choice", "'g'"),
        ({"tools": [TOOL, TOOL]}, "tools", "Two tools"),
        ({"tools": [TOOL], "functions": [{"name": "g"}]}, "functions", "not both"),
        ({"response_format": {"type": "json_schema"}}, "response_format", "json_schema.schema"),
        (schema({"type": "text"}), "json_schema", "cannot be enforced"),
        ({"guided_json": {}, "guided_regex": "a"}, "constraint", "not both"),
        ({"audio": {"voice": "alloy"}}, "audio", "Replies are text"),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_a_bad_chat_request_names_its_field_and_the_fix(http, fields, param, words, stream):
    body = {"messages": HI, "stream": stream} | fields
    error = refusal(http.post("/v1/chat/completions", json=body))
    assert error["param"] == param
    assert words in error["message"]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"prompt": []}, "prompt"),
        ({"prompt": [1.5]}, "prompt"),
        ({"prompt": [[1], [999999]]}, "prompt"),
        ({"prompt": ["a"] * 9, "n": 2}, "n"),
        ({"prompt": "a", "best_of": 3}, "best_of"),
        ({"prompt": "a", "suffix": "b"}, "suffix"),
    ],
)
def test_a_bad_completion_request_names_its_field(http, fields, param):
    assert refusal(http.post("/v1/completions", json=fields))["param"] == param


@pytest.mark.parametrize(
    "field",
    [
        '"temperature": NaN',
        '"temperature": 1e999',
        '"top_k": ' + "9" * 5000,
        '"chat_template_kwargs": {"a": ' + "[" * 5000 + "]" * 5000 + "}",
        '"response_format": {"type": "json_schema", "json_schema": {"schema": {"const": 1e999}}}',
        '"tools": [{"function": {"name": "f", "parameters": {"default": 1e999}}}]',
    ],
    ids=lambda field: field[:24],
)
def test_numbers_and_nesting_beyond_reason_are_refused(http, field):
    refusal(http.post("/v1/chat/completions", content=f'{{"messages": {json.dumps(HI)}, {field}}}'))


def test_half_a_surrogate_pair_nul_and_deep_nesting_are_answered(http):
    odd, deep = "a\ud83d\0", json.loads("[" * 190 + "]" * 190)
    call = {"id": odd, "function": {"name": odd, "arguments": '"\\ud83d\\n' + "[" * 50}}
    body = {
        "messages": [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": odd}],
        "tools": [{"function": {"name": "f", "description": odd}}],
        "chat_template_kwargs": {odd: deep},
        "stop": odd,
        "max_tokens": 1,
    }
    assert http.post("/v1/chat/completions", content=json.dumps(body)).status_code == 200
    body = {"prompt": odd, "echo": True, "max_tokens": 0}
    reply = http.post("/v1/completions", content=json.dumps(body)).json()
    assert reply["choices"][0]["text"] == "a\ufffd\0"


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/completions"])
def test_the_description_has_every_dial_and_both_kinds_of_response(http, path):
    operation = http.get("/openapi.json").json()["paths"][path]["post"]
    fields = operation["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert all(fields[name]["description"] for name in DIALS)
    assert set(operation["responses"]["200"]["content"]) == {
        "application/json",
        "text/event-stream",
    }
