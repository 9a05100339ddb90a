"""A request of the page's, as `/v1/chat/completions` and `/ws` take it."""

from typing import Any

from tokendial.core.request import Request
from tokendial.engines.remote.openai.bodies import openai_message

Body = dict[str, Any]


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
    return body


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
    return frame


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
