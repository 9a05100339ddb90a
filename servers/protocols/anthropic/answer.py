"""A reply, as a message and its events."""

import secrets
from collections.abc import Iterator
from contextlib import suppress

from pydantic_core import from_json

from tokendial.core.errors import TokendialError
from tokendial.core.events import Finish, Usage
from tokendial.servers.errors import anthropic_error_body
from tokendial.servers.protocols.common.answer import Answer
from tokendial.servers.protocols.common.blocks import Block, Change, Closed, Grew, Opened
from tokendial.servers.protocols.common.figures import timings_of
from tokendial.servers.protocols.common.objects import Json

SIGNATURE = "unsigned"
"""Some clients send a thought back only if it has one."""
_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "context": "model_context_window_exceeded",
}
_DELTAS = {
    "reasoning": ("thinking_delta", "thinking"),
    "text": ("text_delta", "text"),
    "call": ("input_json_delta", "partial_json"),
}


class MessageAnswer(Answer):
    def __init__(self, model: str, prefill: str) -> None:
        super().__init__(prefill)
        id_ = f"msg_{secrets.token_hex(12)}"
        self._head = {"id": id_, "type": "message", "role": "assistant", "model": model}

    def whole(self, finish: Finish) -> Json:
        content = [_content(block, block.text) for block in self.blocks.all]
        return self._head | {"content": content, **_ending(finish), **_figures(finish)}

    def opening(self) -> Iterator[Json]:
        started = self.blocks.started
        usage = _usage(Usage(prompt_tokens=len(started.prompt_ids) if started else 0))
        empty: Json = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage}
        yield {"type": "message_start", "message": self._head | empty}

    def changed(self, change: Change) -> Iterator[Json]:
        block = change.block

        def event(name: str, **fields: Json) -> Json:
            return {"type": f"content_block_{name}", "index": block.index, **fields}

        match change:
            case Opened():
                yield event("start", content_block=_content(block, ""))
            case Grew():
                kind, field = _DELTAS[block.kind]
                yield event("delta", delta={"type": kind, field: change.text})
            case Closed():
                if block.kind == "reasoning":
                    yield event("delta", delta={"type": "signature_delta", "signature": SIGNATURE})
                yield event("stop")

    def closing(self, finish: Finish) -> Iterator[Json]:
        yield {"type": "message_delta", "delta": _ending(finish), **_figures(finish)}
        yield {"type": "message_stop"}

    def failure(self, error: TokendialError) -> Iterator[Json]:
        yield anthropic_error_body(error)


def _content(block: Block, text: str) -> Json:
    match block.kind:
        case "reasoning":
            return {"type": "thinking", "thinking": text, "signature": SIGNATURE if text else ""}
        case "text":
            return {"type": "text", "text": text}
    return {"type": "tool_use", "id": block.call_id, "name": block.name, "input": _input(text)}


def _input(arguments: str) -> Json:
    """As much as there is of a call that was cut off."""
    with suppress(ValueError):
        if isinstance(value := from_json(arguments, allow_partial=True), dict):
            return value
    return {}


def _ending(finish: Finish) -> Json:
    reason = "stop_sequence" if finish.stop else _REASONS.get(finish.reason, "max_tokens")
    return {"stop_reason": reason, "stop_sequence": finish.stop}


def _figures(finish: Finish) -> Json:
    return {"usage": _usage(finish.usage), "timings": timings_of(finish)}


def _usage(usage: Usage) -> Json:
    """Here `input_tokens` leaves out those that were cached."""
    return {
        "input_tokens": usage.prompt_tokens - usage.cached_tokens,
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": usage.completion_tokens,
    }
