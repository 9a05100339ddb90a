"""The `lmdeploy:` engine: LMDeploy's pipeline, in this process.

This is the only module that imports LMDeploy. The pipeline's sessions and `AsyncEngine` are not
its public API, so LMDeploy is pinned to one minor version.
"""

import heapq
from collections.abc import Mapping
from contextlib import aclosing
from typing import Any

import lmdeploy
from lmdeploy.archs import autoget_backend
from lmdeploy.serve.core.exceptions import RequestError

from tokendial.core.events import Alternative
from tokendial.core.request import Request
from tokendial.engines.base import Engine
from tokendial.engines.lmdeploy.model import LmdeployModel, sampling_of
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Progress, Report
from tokendial.engines.remote.failures import failure
from tokendial.engines.remote.openai.bodies import response_format
from tokendial.engines.remote.relay import Relay
from tokendial.engines.remote.writer import TokenWriter
from tokendial.engines.stream import Stream


def open_model(source: str, options: EngineOptions, report: Report) -> Engine:
    model = LmdeployModel.fetch(source, options, report)
    report(Progress("Loading onto the GPU"))
    pipeline = lmdeploy.pipeline(
        str(model.folder),
        backend_config=_backend_config(model, options),
        trust_remote_code=model.trusted,
    )
    return PipelineEngine(f"lmdeploy:{source}", model, pipeline)


class PipelineEngine(Engine):
    """Drives the pipeline's `AsyncEngine` on the pipeline's own loop.

    `stream_infer` takes no token ids, needs a thread for each reply, and cannot abort a request
    that is still queued. A task has none of those limits.
    """

    def __init__(self, id: str, model: LmdeployModel, pipeline: Any) -> None:
        self.info = model.describe(id)
        self.tokenizer = model.prompter.tokenizer
        self._prompter = model.prompter
        self._pipeline = pipeline
        self._relay = Relay(pipeline.session_mgr.loop)

    def start(self, request: Request, stream: Stream) -> None:
        dials = sampling_of(request)
        writer = TokenWriter(request, stream, self._prompter)
        dials.pop("max_tokens", None)
        config = lmdeploy.GenerationConfig(
            do_sample=True,
            random_seed=dials.pop("seed"),
            max_new_tokens=writer.limit,
            stop_token_ids=sorted(writer.end_ids),
            include_stop_str_in_output=True,  # the end token
            logprobs=None if request.logprobs is None else max(request.logprobs, 1),
            response_format=None if request.json_schema is None else response_format(request),
            **dials,
        )
        self._relay.start(writer, lambda: self._answer(writer, config))

    def close(self) -> None:
        if self._relay.close():
            self._pipeline.close()

    async def _answer(self, writer: TokenWriter, config: Any) -> None:
        engine, session = self._pipeline.async_engine, self._pipeline.session()
        try:
            prepared = await engine.preprocess(None, session, config, input_ids=writer.input_ids)
            async with aclosing(engine.generate(prepared)) as outputs:
                async for output in outputs:
                    self._write(output, writer)
                    if writer.stream.ended and not output.finish_reason:
                        return  # closing the generator aborts the request
        except RequestError as error:
            raise failure("LMDeploy", int(error.status_code), error.message) from None
        finally:
            self._pipeline.session_mgr.remove(session)

    def _write(self, output: Any, writer: TokenWriter) -> None:
        writer.cached_tokens = output.cached_tokens
        for place, token in enumerate(output.token_ids or ()):
            if output.logprobs and (count := writer.request.logprobs) is not None:
                row = output.logprobs[place]
                writer.take(token, row.get(token), self._likeliest(row, count))
            else:
                writer.take(token)
        if output.finish_reason in ("stop", "length"):
            writer.finish(output.finish_reason)

    def _likeliest(self, row: Mapping[int, float], count: int) -> list[Alternative]:
        pieces = self._prompter.tokenizer.pieces
        best = heapq.nlargest(count, row, key=row.__getitem__)
        return [Alternative(token, pieces[token], row[token]) for token in best]


def _backend_config(model: LmdeployModel, options: EngineOptions) -> Any:
    """TurboMind where it knows the architecture, and LMDeploy's PyTorch engine elsewhere."""
    settings = {
        "tp": options.gpus,
        "dtype": options.dtype,
        "session_len": model.prompter.context,
        "max_batch_size": options.parallel,
        "enable_prefix_caching": not options.private_cache,  # its cache knows no owners
        "enable_metrics": False,  # they would join the app's own in Prometheus's registry
    }
    backend = autoget_backend(str(model.folder), trust_remote_code=model.trusted)
    if backend == "turbomind":
        return lmdeploy.TurbomindEngineConfig(**settings)
    return lmdeploy.PytorchEngineConfig(**settings, logprobs_mode="raw_logprobs")
