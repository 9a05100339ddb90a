"""Stands in for LMDeploy's GPU engine, with the same model running on llama.cpp.

Everything above it is LMDeploy's own: its command line, routes, pipeline, sessions and tokenizer.
"""

import os

from lmdeploy.messages import EngineOutput, ResponseType

from tests.engines.peers.journal import record
from tests.support.models import SMALL
from tokendial.core import Request, Sampling
from tokendial.core.events import Finish, Token
from tokendial.engines import open_engine

FAILING_SEED = 666


def is_available():
    return True


def is_supported(model_path, trust_remote_code):
    return True


class TurboMind:
    def __init__(self, engine_config):
        self.engine_config = engine_config
        self.model = open_engine(
            f"llama.cpp:{SMALL}",
            data_dir=os.environ["TOKENDIAL_TEST_DATA"],
            context=engine_config.session_len,
            threads=1,
        )

    @classmethod
    def from_pretrained(cls, model_path, engine_config, **unused):
        if engine_config.tp > 1:
            raise RuntimeError(f"tp={engine_config.tp}, but this machine has one device")
        return cls(engine_config)

    def create_instance(self):
        return Instance(self.model)

    async def get_health_status(self):
        return {"alive": True, "message": "", "schedule_metrics": None}

    def close(self):
        self.model.close()


class Instance:
    def __init__(self, model):
        self.model = model
        self.stream = None

    async def async_cancel(self, session_id):
        if self.stream:
            self.stream.cancel()

    async def async_stream_infer(self, session_id, input_ids, gen_config, **unused):
        names = ("temperature", "top_k", "top_p", "min_p", "repetition_penalty", "ignore_eos")
        dials = {name: getattr(gen_config, name) for name in names}
        dials |= {"seed": gen_config.random_seed, "max_tokens": gen_config.max_new_tokens}
        self.stream = self.model.stream(
            Request(input_ids, Sampling(**dials), logprobs=gen_config.logprobs or None)
        )
        self.stream.on_end(lambda end: record(generated=end.usage.completion_tokens, **dials))
        count = 0
        with self.stream as stream:
            async for event in stream:
                if gen_config.random_seed == FAILING_SEED and count == 2:
                    yield EngineOutput(ResponseType.INTERNAL_ENGINE_ERROR, [])
                elif isinstance(event, Token) and event.id is not None:
                    count += 1
                    yield output(ResponseType.SUCCESS, event)
                elif isinstance(event, Finish) and event.reason == "cancelled":
                    yield EngineOutput(ResponseType.CANCEL, [])
                elif isinstance(event, Finish):
                    yield output(ResponseType.FINISH, event.end_token)


def output(status, token):
    if token is None:
        return EngineOutput(status, [])
    row = {other.id: other.logprob for other in (*token.alternatives, token)}
    return EngineOutput(status, [token.id], logprobs=None if token.logprob is None else [row])
