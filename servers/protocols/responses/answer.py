"""A reply, as a response and its events."""

import itertools
import time
from collections.abc import Callable, Iterator

from tokendial.core.errors import TokendialError
from tokendial.core.events import Finish
from tokendial.servers.errors import error_body
from tokendial.servers.protocols.common.answer import Answer
from tokendial.servers.protocols.common.blocks import Block, Change, Closed, Grew, Opened
from tokendial.servers.protocols.common.figures import logprob_of, timings_of
from tokendial.servers.protocols.common.objects import Json
from tokendial.servers.protocols.responses.store import item_id, new_response_id

_PREFIXES = {"reasoning": "rs", "text": "msg", "call": "fc"}
_GROWING = {"reasoning": "reasoning_text", "text": "output_text", "call": "function_call_arguments"}


class ResponseAnswer(Answer):
    def __init__(self, model: str, settings: Json, keep: Callable[[Json], None]) -> None:
        """`keep` is given the finished response, before the client can learn of it."""
        super().__init__()
        self._id = new_response_id()
        self._head = {"id": self._id, "object": "response", "created_at": int(time.time())}
        self._head |= {"model": model, **settings}
        self._keep = keep
        self._numbers = itertools.count()

    def whole(self, finish: Finish) -> Json:
        ended = finish.reason in ("stop", "tool_calls")
        usage = finish.usage
        response = self._response("completed" if ended else "incomplete") | {
            "incomplete_details": None if ended else {"reason": "max_output_tokens"},
            "output": [self._item(block) for block in self.blocks.all],
            "usage": {
                "input_tokens": usage.prompt_tokens,
                "input_tokens_details": {
                    "cached_tokens": usage.cached_tokens,
                    "cache_write_tokens": 0,
                },
                "output_tokens": usage.completion_tokens,
                "output_tokens_details": {"reasoning_tokens": self.blocks.reasoning_tokens},
                "total_tokens": usage.prompt_tokens + usage.completion_tokens,
            },
            "timings": timings_of(finish),
        }
        self._keep(response)
        return response

    def opening(self) -> Iterator[Json]:
        for name in ("created", "in_progress"):
            yield {"type": f"response.{name}", "response": self._response("in_progress")}

    def changed(self, change: Change) -> Iterator[Json]:
        block, growing = change.block, _GROWING[change.block.kind]
        has_part = block.kind != "call"

        def of_item(name: str, item: Json) -> Json:
            return {
                "type": f"response.output_item.{name}",
                "output_index": block.index,
                "item": item,
            }

        def event(name: str, /, **fields: object) -> Json:
            place = {"item_id": self._id_of(block), "output_index": block.index}
            place |= {"content_index": 0} if has_part else {}
            return {"type": f"response.{name}", **place, **fields}

        match change:
            case Opened():
                yield of_item("added", self._empty_item(block))
                if has_part:
                    yield event("content_part.added", part=_part(Block(block.kind, block.index)))
            case Grew():
                scores = (
                    {"logprobs": [*map(logprob_of, change.scored)]} if block.kind == "text" else {}
                )
                yield event(f"{growing}.delta", delta=change.text, **scores)
            case Closed() if has_part:
                part = _part(block)
                yield event(
                    f"{growing}.done", **{k: part[k] for k in ("text", "logprobs") if k in part}
                )
                yield event("content_part.done", part=part)
                yield of_item("done", self._item(block))
            case Closed():
                yield event(f"{growing}.done", name=block.name, arguments=block.text)
                yield of_item("done", self._item(block))

    def closing(self, finish: Finish) -> Iterator[Json]:
        response = self.whole(finish)
        yield {"type": f"response.{response['status']}", "response": response}

    def failure(self, error: TokendialError) -> Iterator[Json]:
        """OpenAI's client raises on an event that has an `error`. Others wait for `failed`."""
        body = error_body(error)
        yield {"type": "error", "code": error.code, "message": str(error), "param": None, **body}
        failed = self._response("failed") | {
            "error": {"code": "server_error", "message": str(error)}
        }
        yield {"type": "response.failed", "response": failed}

    def numbered(self, event: Json) -> Json:
        return event | {"sequence_number": next(self._numbers)}

    def _response(self, status: str) -> Json:
        started = self.blocks.started
        dials = (
            started.sampling.model_dump(include={"temperature", "top_p", "seed"}) if started else {}
        )
        empty: Json = {"output": [], "error": None, "incomplete_details": None, "usage": None}
        return self._head | dials | empty | {"status": status}

    def _id_of(self, block: Block) -> str:
        return item_id(_PREFIXES[block.kind], self._id, block.index)

    def _empty_item(self, block: Block) -> Json:
        item = {"id": self._id_of(block), "status": "in_progress"}
        match block.kind:
            case "reasoning":
                return {"type": "reasoning", **item, "summary": [], "content": []}
            case "text":
                return {"type": "message", **item, "role": "assistant", "content": []}
        named = {"call_id": block.call_id, "name": block.name}
        return {"type": "function_call", **item, **named, "arguments": ""}

    def _item(self, block: Block) -> Json:
        said = {"arguments": block.text} if block.kind == "call" else {"content": [_part(block)]}
        return (
            self._empty_item(block)
            | said
            | {"status": "incomplete" if block.cut_off else "completed"}
        )


def _part(block: Block) -> Json:
    if block.kind == "reasoning":
        return {"type": "reasoning_text", "text": block.text}
    logprobs = [logprob_of(token) for token in block.scored]
    return {"type": "output_text", "text": block.text, "annotations": [], "logprobs": logprobs}
