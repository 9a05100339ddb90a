"""A request, as the body that an OpenAI-compatible server takes."""

from typing import Any

from tokendial.core.errors import InvalidRequest
from tokendial.core.messages import Message
from tokendial.core.request import Request
from tokendial.engines.options import DEFAULT_CONTEXT
from tokendial.engines.remote.client import Json
from tokendial.engines.remote.dials import translate
from tokendial.engines.remote.openai.dialects import LLAMA_SERVER, LMDEPLOY, Dialect

MAX_STOPS = 4
"""The most that OpenAI's API takes. We look for them all in any case."""


def chat_body(request: Request, dialect: Dialect, context: int | None) -> Json:
    """For /chat/completions, where the server applies its own template."""
    body = _common(request, dialect, context)
    body["messages"] = [openai_message(message) for message in request.messages]
    if request.reply_start:
        body["messages"].append({"role": "assistant", "content": request.reply_start})
        body |= dialect.continuing or {}
    if request.logprobs is not None:
        body |= {"logprobs": True, "top_logprobs": max(request.logprobs, 1)}  # 0 can mean none
    body |= _template_options(request, dialect)
    if request.tools and request.tool_choice != "none":
        body["tools"] = [{"type": "function", "function": dict(tool)} for tool in request.tools]
        if request.tool_choice == "required":
            if not dialect.tool_choice:
                raise _cannot(dialect, "tool_choice")
            body["tool_choice"] = "required"
        if not request.parallel_tool_calls:
            if not dialect.tool_choice:
                raise _cannot(dialect, "parallel_tool_calls")
            body["parallel_tool_calls"] = False
    if request.json_schema is not None:
        body["response_format"] = response_format(request)
    return body


def text_body(request: Request, text: str, dialect: Dialect, context: int | None) -> Json:
    """For /completions, where `text` reaches the model as it is."""
    if request.tools or request.json_schema is not None:
        field = "tools" if request.tools else "json_schema"
        raise InvalidRequest(f"A remote server takes {field} only with its own template.", field)
    body = _common(request, dialect, context) | {"prompt": text}
    if request.logprobs is not None:
        if dialect is LMDEPLOY:
            raise InvalidRequest("LMDeploy gives logprobs only with its own template.", "logprobs")
        body["logprobs"] = max(request.logprobs, 1)
    return body


def response_format(request: Request) -> Json:
    schema = dict(request.json_schema or {})
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def _template_options(request: Request, dialect: Dialect) -> Json:
    options = dict(request.template_options)
    if dialect.template_options:
        return {"chat_template_kwargs": options} if options else {}
    effort = options.pop("reasoning_effort", None)
    if (effort or dialect.effort_none) and not options.pop("enable_thinking", True):
        effort = "none"
    if options:
        raise _cannot(dialect, "template_options")
    return {"reasoning_effort": effort} if effort else {}


def _common(request: Request, dialect: Dialect, context: int | None) -> Json:
    body = {"stream": True, "stream_options": {"include_usage": True}, **dialect.extras}
    body |= translate(request, dialect.dials, **dialect.off)
    if "stop" in body:
        body["stop"] = request.sampling.stop[:MAX_STOPS]
    if dialect.special_tokens:
        body["skip_special_tokens"] = request.skip_special_tokens
    if dialect is LLAMA_SERVER:
        _suit_llama_server(body, request, context or DEFAULT_CONTEXT)
    return body


def _suit_llama_server(body: Json, request: Request, context: int) -> None:
    for window in ("repeat_last_n", "dry_penalty_last_n"):
        if not 0 <= body.get(window, 0) <= context:  # newer ones refuse -1; all allocate the size
            body[window] = context
    body.setdefault("samplers", [])
    if request.sampling.dry_multiplier:  # it refuses an empty list, so name what no text holds
        body.setdefault("dry_sequence_breakers", ["\ufdd0"])


def openai_message(message: Message) -> Json:
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in message.tool_calls
    ]
    optional: dict[str, Any] = {
        "name": message.name,
        "tool_calls": calls,
        "reasoning_content": calls and message.reasoning,  # DeepSeek refuses a call without it
        "tool_call_id": message.tool_call_id,
    }
    given = {key: value for key, value in optional.items() if value}
    return {"role": message.role, "content": content_of(message), **given}


def content_of(message: Message) -> str | list[Json]:
    parts = [{"type": "image_url", "image_url": {"url": i.data_url}} for i in message.images]
    text = [{"type": "text", "text": message.content}] if message.content else []
    return [*parts, *text] if parts else message.content


def _cannot(dialect: Dialect, field: str) -> InvalidRequest:
    return InvalidRequest(f"This {dialect.name} server would ignore {field}. Leave it out.", field)
