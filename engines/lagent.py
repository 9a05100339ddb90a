"""Any engine as a lagent model, in place of lagent's LMDeploy wrappers."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import ExitStack
from enum import IntEnum
from typing import Any

from tokendial.core.dials import Sampling
from tokendial.core.errors import (
    ContextOverflow,
    InvalidRequest,
    TokendialError,
)
from tokendial.core.events import Finish, Token
from tokendial.core.messages import Message, Role
from tokendial.core.reply import Reply
from tokendial.core.request import Request
from tokendial.engines.base import Engine
from tokendial.engines.registry import open_engine
from tokendial.engines.stream import submit

__all__ = ["AsyncLagentModel", "LagentModel", "Status"]

Dialogue = Sequence[Mapping[str, Any]]
Update = tuple["Status", str, int | None]

DEFAULTS = {"max_tokens": 512, "top_p": 0.8, "top_k": 40, "temperature": 0.8}
RENAMED = {"max_new_tokens": "max_tokens", "stop_words": "stop", "random_seed": "seed"}
NO_MEANING_HERE = ("session_id", "session_ids", "sequence_end", "stream", "model_name")
"""Engines keep no sessions: every call carries its whole conversation."""
ROLES: Mapping[str, Role] = {"system": "system", "assistant": "assistant"}
"""Any other role, such as a tool's `environment`, speaks as the user."""


class Status(IntEnum):
    """Equal to the members of lagent's `ModelStatusCode`."""

    END = 0
    STREAM_ING = 1
    SESSION_READY = 2
    SERVER_ERR = -1
    SESSION_CLOSED = -2
    SESSION_OUT_OF_LIMIT = -3
    SESSION_INVALID_ARG = -4


class _Model:
    is_api = False

    def __init__(
        self,
        path: str | Engine,
        meta_template: list[dict[str, Any]] | None = None,
        **gen_params: Any,
    ) -> None:
        """`path` is `ENGINE:SOURCE` or an open engine. `gen_params` apply to every call.

        With a `meta_template`, lagent writes the prompt; otherwise the model's own format does.
        """
        self.gen_params = gen_params
        self.template_parser = None
        if meta_template:
            from lagent.llms.base_llm import LMTemplateParser

            self.template_parser = LMTemplateParser(meta_template)
        self.engine = open_engine(path) if isinstance(path, str) else path

    def _prompt(self, dialogue: Dialogue) -> str | list[Message]:
        if self.template_parser:
            return str(self.template_parser(list(dialogue)))
        return [Message(ROLES.get(turn["role"], "user"), turn["content"]) for turn in dialogue]

    def _prompts(self, inputs: Dialogue | Sequence[Dialogue]) -> tuple[list[Any], bool]:
        batched = bool(inputs) and not isinstance(inputs[0], Mapping)
        dialogues: Any = inputs if batched else [inputs]
        return [self._prompt(dialogue) for dialogue in dialogues], batched

    def _request(self, prompt: str | list[Message], gen_params: Mapping[str, Any]) -> Request:
        given = [*self.gen_params.items(), *gen_params.items()]
        params = {RENAMED.get(name, name): value for name, value in given}
        for name in (*NO_MEANING_HERE, "return_dict"):
            params.pop(name, None)
        if params.pop("sequence_start", True) is False:
            raise InvalidRequest(
                "sequence_start=False continues a history that the server keeps, and engines keep "
                "none. Send the whole conversation; its prefix is cached.",
                "sequence_start",
            )
        if params.pop("do_preprocess", False) and isinstance(prompt, str):
            prompt = [Message("user", prompt)]
        if params.pop("do_sample", None) is False:
            params["temperature"] = 0
        timeout = params.pop("timeout", None)
        skip = bool(params.pop("skip_special_tokens", False))
        defaults = {dial: DEFAULTS[dial] for dial in DEFAULTS.keys() & self.engine.info.dials}
        sampling = Sampling.parse(defaults | params)
        return Request(prompt, sampling, timeout=timeout, skip_special_tokens=skip)

    def _result(self, replies: list[Reply], batched: bool, gen_params: Mapping[str, Any]) -> Any:
        as_dict = (self.gen_params | dict(gen_params)).get("return_dict")
        results = [_as_dict(r, index) if as_dict else r.text for index, r in enumerate(replies)]
        return results if batched else results[0]


class LagentModel(_Model):
    """For lagent's agents. Several inputs run as one batch."""

    def generate(self, inputs: str | Sequence[str], **gen_params: Any) -> Any:
        """Continue raw text. With `return_dict`, each result also has its counts and reason."""
        batched = not isinstance(inputs, str)
        return self._run(list(inputs) if batched else [inputs], batched, gen_params)

    def chat(self, inputs: Dialogue | Sequence[Dialogue], **gen_params: Any) -> Any:
        return self._run(*self._prompts(inputs), gen_params)

    def stream_chat(self, inputs: Dialogue, **gen_params: Any) -> Iterator[Update]:
        """Yields the status, the text so far, and the token count once it is known.

        A failure is the last update, with its message in place of the text.
        """
        progress = _Progress()
        try:
            with self.engine.stream(self._request(self._prompt(inputs), gen_params)) as stream:
                for event in stream:
                    yield from progress.updates(event)
        except TokendialError as error:
            yield _failure(error)

    def _run(self, prompts: list[Any], batched: bool, gen_params: Mapping[str, Any]) -> Any:
        requests = [self._request(prompt, gen_params) for prompt in prompts]
        with ExitStack() as running:
            streams = [running.enter_context(self.engine.stream(r)) for r in requests]
            return self._result([stream.reply() for stream in streams], batched, gen_params)


class AsyncLagentModel(_Model):
    """`LagentModel`, for lagent's asynchronous agents."""

    async def generate(
        self, inputs: str | Sequence[str], session_ids: object = None, **gen_params: Any
    ) -> Any:
        batched = not isinstance(inputs, str)
        return await self._run(list(inputs) if batched else [inputs], batched, gen_params)

    async def chat(
        self, inputs: Dialogue | Sequence[Dialogue], session_ids: object = None, **gen_params: Any
    ) -> Any:
        return await self._run(*self._prompts(inputs), gen_params)

    async def stream_chat(
        self, inputs: Dialogue, session_id: object = None, **gen_params: Any
    ) -> AsyncIterator[Update]:
        progress = _Progress()
        try:
            request = self._request(self._prompt(inputs), gen_params)
            with await submit(self.engine.stream, request) as stream:
                async for event in stream:
                    for update in progress.updates(event):
                        yield update
        except TokendialError as error:
            yield _failure(error)

    async def _run(self, prompts: list[Any], batched: bool, gen_params: Mapping[str, Any]) -> Any:
        requests = [self._request(prompt, gen_params) for prompt in prompts]
        with ExitStack() as running:
            streams = [running.enter_context(await submit(self.engine.stream, r)) for r in requests]
            replies = [await stream.areply() for stream in streams]
        return self._result(replies, batched, gen_params)


class _Progress:
    def __init__(self) -> None:
        self._text = ""

    def updates(self, event: object) -> Iterator[Update]:
        if isinstance(event, Token) and event.text:
            self._text += event.text
            yield Status.STREAM_ING, self._text, None
        elif isinstance(event, Finish):
            status = Status.SESSION_CLOSED if event.reason == "cancelled" else Status.END
            yield status, self._text, event.usage.completion_tokens


def _failure(error: TokendialError) -> Update:
    if isinstance(error, ContextOverflow):
        return Status.SESSION_OUT_OF_LIMIT, str(error), None
    if isinstance(error, InvalidRequest):
        return Status.SESSION_INVALID_ARG, str(error), None
    return Status.SERVER_ERR, str(error), None


def _as_dict(reply: Reply, index: int) -> dict[str, Any]:
    """The fields of LMDeploy's `Response`."""
    assert reply.finish
    reason, usage = reply.finish.reason, reply.finish.usage
    return {
        "text": reply.text,
        "generate_token_len": usage.completion_tokens,
        "input_token_len": usage.prompt_tokens,
        "finish_reason": "length" if reason in ("length", "context") else "stop",
        "token_ids": reply.ids,
        "logprobs": None,
        "index": index,
    }
