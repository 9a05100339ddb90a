"""The `lmdeploy-server:` engine: LMDeploy's `api_server`, run and watched as a child process."""

import asyncio
import secrets
import socket
import sys
import threading
import time
from contextlib import aclosing
from dataclasses import replace

import httpx
from pydantic import SecretStr, ValidationError

from tokendial.core.errors import (
    EngineUnavailable,
    GenerationError,
    GenerationTimeout,
    ModelError,
)
from tokendial.core.request import Request
from tokendial.engines.base import Engine, EngineInfo
from tokendial.engines.lmdeploy.model import LmdeployModel, sampling_of
from tokendial.engines.options import EngineOptions
from tokendial.engines.process.child import Child
from tokendial.engines.progress import Progress, Report
from tokendial.engines.remote.base import HttpEngine
from tokendial.engines.remote.client import Json
from tokendial.engines.remote.openai.bodies import response_format
from tokendial.engines.remote.openai.chunks import Choice, Chunk, from_vocabulary, ranked
from tokendial.engines.remote.writer import TokenWriter
from tokendial.engines.stream import Stream

HOST = "127.0.0.1"
MODEL_NAME = "tokendial"
START_TIMEOUT = 1800.0
"""Seconds. A large model is slow to read, and kernels are compiled on a first start."""


def open_model(source: str, options: EngineOptions, report: Report) -> Engine:
    model = LmdeployModel.fetch(source, options, report)
    report(Progress("Starting LMDeploy's server"))
    return ServerEngine(f"lmdeploy-server:{source}", model, options)


class ServerEngine(HttpEngine):
    """A crash on the GPU takes only the child with it, and the next request starts another."""

    def __init__(self, id: str, model: LmdeployModel, options: EngineOptions) -> None:
        self._id = id
        self._model = model
        self._options = options
        self.tokenizer = model.prompter.tokenizer
        self._ids = {piece: token for token, piece in enumerate(self.tokenizer.pieces)}
        # Without a key, any web page open on this machine could reach it: it allows all origins.
        self._key = secrets.token_hex(16)
        self._starting = threading.Lock()
        self._child: Child | None = None
        self._port = _free_port()
        keyed = options.model_copy(update={"remote_key": SecretStr(self._key)})
        super().__init__(f"http://{HOST}:{self._port}", keyed)
        self._client.name = "LMDeploy's server"
        try:
            self._running_child()
        except BaseException:
            self.close()
            raise

    async def _connect(self) -> EngineInfo:
        return self._model.describe(self._id)

    def start(self, request: Request, stream: Stream) -> None:
        body = sampling_of(request)
        writer = TokenWriter(request, stream, self._model.prompter)
        body |= {
            "model": MODEL_NAME,
            "messages": [],
            "input_ids": writer.input_ids,
            "max_tokens": writer.limit,
            "stream": True,
            "return_token_ids": True,
            "include_stop_str_in_output": True,  # the end token
        }
        if request.logprobs is not None:
            body |= {"logprobs": True, "top_logprobs": max(request.logprobs, 1)}
        if request.json_schema is not None:
            body["response_format"] = response_format(request)
        child = self._running_child()
        self._relay.start(writer, lambda: self._answer(writer, body, child))

    def close(self) -> None:
        super().close()
        with self._starting:
            if self._child:
                self._child.stop()

    async def _answer(self, writer: TokenWriter, body: Json, child: Child) -> None:
        url = f"{self._client.url}/v1/chat/completions"
        try:
            async with aclosing(self._client.events(url, body)) as events:
                async for event in events:
                    for choice in Chunk.model_validate(event).choices:
                        self._write(choice, writer)
                        if writer.stopped or (writer.stream.ended and _goes_on(choice, writer)):
                            return  # dropping the connection aborts the request
        except ValidationError:
            raise self._client.garbled() from None
        except GenerationTimeout:
            raise
        except (GenerationError, EngineUnavailable):
            if not await asyncio.to_thread(child.has_ended, within=2):
                raise
            last_words = await asyncio.to_thread(child.last_words)
            raise GenerationError(
                f"LMDeploy's server died, and the next request will restart it.\n{last_words}"
            ) from None

    def _write(self, choice: Choice, writer: TokenWriter) -> None:
        count, chosen = writer.request.logprobs, choice.logprobs.chosen()
        for place, token in enumerate(choice.output_ids):
            if count is None or place >= len(chosen):
                writer.take(token)
                continue
            likeliest = ranked(chosen[place], count, from_vocabulary)
            alternatives = [replace(other, id=self._ids.get(other.piece)) for other in likeliest]
            writer.take(token, chosen[place].finite_logprob, alternatives)
        if choice.finish_reason in ("stop", "length"):
            writer.finish("stop" if choice.finish_reason == "stop" else "length")

    def _running_child(self) -> Child:
        with self._starting:
            if self._child is None or (self._child.has_ended() and not self._relay.closed):
                if self._child:
                    self._child.stop()
                self._child = Child(self._command(), secret=self._key)
                self._await_health(self._child)
            return self._child

    def _await_health(self, child: Child) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        with httpx.Client(trust_env=False) as http:
            while not _is_healthy(http, self._client.url):
                if child.has_ended(within=0.2):
                    raise ModelError(f"LMDeploy's server did not start.\n{child.last_words()}")
                if self._relay.closed or time.monotonic() > deadline:
                    child.stop()
                    raise ModelError(f"LMDeploy's server never got ready.\n{child.last_words()}")

    def _command(self) -> list[str]:
        model, options = self._model, self._options
        flags = {
            "--server-name": HOST,
            "--server-port": self._port,
            "--api-keys": self._key,
            "--model-name": MODEL_NAME,
            "--tp": options.gpus,
            "--dtype": options.dtype,
            "--session-len": model.prompter.context,
            "--max-batch-size": options.parallel,
            "--logprobs-mode": "raw_logprobs",
        }
        switches = {
            "--disable-metrics": True,
            "--enable-prefix-caching": not options.private_cache,  # its cache knows no owners
            "--trust-remote-code": model.trusted,
        }
        return [
            *(sys.executable, "-P", "-m", "lmdeploy", "serve", "api_server", str(model.folder)),
            *(f"{flag}={value}" for flag, value in flags.items()),
            *(switch for switch, on in switches.items() if on),
        ]


def _goes_on(choice: Choice, writer: TokenWriter) -> bool:
    """Whether the server would keep generating. If not, reading on keeps the connection."""
    return not choice.finish_reason and writer.completion_tokens < writer.limit


def _is_healthy(http: httpx.Client, url: str) -> bool:
    try:
        return http.get(f"{url}/health").is_success
    except httpx.TransportError:
        return False


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])
