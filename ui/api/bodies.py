"""A request of the page's, as each API takes it."""

from collections.abc import Mapping
from typing import Any

from tokendial.core.messages import Message
from tokendial.core.request import Request
from tokendial.core.tools.arguments import parse_arguments
from tokendial.engines.remote.openai.bodies import openai_message

Body = dict[str, Any]
NO_LIMIT = 2**24
"""For the API that must be given a `max_tokens`."""


def chat_body(model: str, request: Request) -> Body:
    messages = [
        openai_message(turn) | _given(reasoning_content=turn.reasoning) for turn in request.messages
    ]
    tools = [{"type": "function", "function": dict(tool)} for tool in request.tools]
    body = _common(model, request, messages) | _given(tools=tools)
    if request.template_options:
        body["chat_template_kwargs"] = dict(request.template_options)
    if request.json_schema is not None:
        schema = {"name": "reply", "schema": dict(request.json_schema)}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body | _held(request)


def responses_body(model: str, request: Request) -> Body:
    items = [item for turn in request.messages for item in _items(turn)]
    body = _renamed(
        _common(model, request, items), messages="input", max_tokens="max_output_tokens"
    )
    body |= _given(tools=[{"type": "function", **tool} for tool in request.tools])
    if request.json_schema is not None:
        schema = {"type": "json_schema", "name": "reply", "schema": dict(request.json_schema)}
        body["text"] = {"format": schema}
    return body | _given(chat_template_kwargs=dict(request.template_options)) | _held(request)


def messages_body(model: str, request: Request) -> Body:
    system = [turn.content for turn in request.messages if turn.role == "system"]
    turns = [
        {"role": "assistant" if turn.role == "assistant" else "user", "content": _blocks(turn)}
        for turn in request.messages
        if turn.role != "system"
    ]
    body = _renamed(_common(model, request, turns), stop="stop_sequences")
    body |= _given(system="\n".join(system))
    body |= {"max_tokens": request.sampling.max_tokens or NO_LIMIT}
    tools = [_renamed(tool, parameters="input_schema") for tool in request.tools]
    if request.json_schema is not None:
        schema = {"type": "json_schema", "schema": dict(request.json_schema)}
        body["output_config"] = {"format": schema}
    options = dict(request.template_options)
    return body | _given(tools=tools, chat_template_kwargs=options) | _held(request)


def generate_frame(model: str, request: Request) -> Body:
    messages = [
        {"role": turn.role, "content": turn.content}
        | _given(reasoning=turn.reasoning, images=[image.data_url for image in turn.images])
        for turn in request.messages
    ]
    frame = {"type": "generate", "id": 1, **_common(model, request, messages)}
    if request.template_options:
        frame["template_options"] = dict(request.template_options)
    if request.json_schema is not None:
        frame["json_schema"] = dict(request.json_schema)
    return frame | _given(constraint=_held(request))


def _items(turn: Message) -> list[Body]:
    if turn.role == "tool":
        return [
            {"type": "function_call_output", "call_id": turn.tool_call_id, "output": turn.content}
        ]
    pictures = [{"type": "input_image", "image_url": image.data_url} for image in turn.images]
    content = (
        [*pictures, {"type": "input_text", "text": turn.content}] if pictures else turn.content
    )
    thought = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": turn.reasoning}]}
    calls: list[Body] = [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}
        for c in turn.tool_calls
    ]
    said: list[Body] = [{"role": turn.role, "content": content}] if content else []
    return [*[thought] * bool(turn.reasoning), *said, *calls]


def _blocks(turn: Message) -> str | list[Body]:
    if turn.role == "tool":
        return [{"type": "tool_result", "tool_use_id": turn.tool_call_id, "content": turn.content}]
    blocks: list[Body] = []
    if turn.reasoning:
        blocks.append({"type": "thinking", "thinking": turn.reasoning, "signature": ""})
    for image in turn.images:
        kind, _, data = image.data_url.removeprefix("data:").partition(";base64,")
        blocks.append(
            {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}
        )
    calls = [
        {
            "type": "tool_use",
            "id": c.id,
            "name": c.name,
            "input": parse_arguments(c.arguments) or {},
        }
        for c in turn.tool_calls
    ]
    text = [{"type": "text", "text": turn.content}] if turn.content else []
    return [*blocks, *text, *calls] if blocks or calls else turn.content


def _held(request: Request) -> Body:
    given = request.constraint.given() if request.constraint else {}
    return {kind: list(value) if kind == "choice" else value for kind, value in given.items()}


def _renamed(fields: Mapping[str, Any], **names: str) -> Body:
    return {names.get(name, name): value for name, value in fields.items()}


def _given(**fields: object) -> Body:
    return {name: value for name, value in fields.items() if value}


def _common(model: str, request: Request, messages: list[Body]) -> Body:
    dials = request.sampling.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    body = {"model": model, "messages": messages, **dials}
    if request.thinking_budget is not None:
        body["thinking_budget"] = request.thinking_budget
    if start := request.reply_start:
        body["reply_start"] = start if isinstance(start, str) else list(start)
    # The server must do the dropping: a seed's draws depend on how many turns were sent.
    if request.overflow != "refuse":
        body["overflow"] = request.overflow
    return body
