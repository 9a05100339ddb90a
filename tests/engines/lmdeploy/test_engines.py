"""The installed LMDeploy, with a stand-in only for the part that needs a GPU."""

import sys

import httpx
import pytest

from tests.engines.peers import programs
from tests.engines.peers.fixtures import api_servers
from tests.support.models import SMALL
from tokendial.core import Request, Sampling
from tokendial.core.errors import EngineUnavailable, GenerationError, InvalidRequest, ModelError
from tokendial.core.events import Token
from tokendial.engines import EngineOptions, open_engine
from tokendial.engines.lmdeploy import requirements
from tokendial.engines.lmdeploy.model import LmdeployModel
from tokendial.engines.progress import silent

QUESTION = "Name the capital of France."
ANSWER = "The capital of France is Paris."


@pytest.fixture(params=["lmdeploy_pipeline", "lmdeploy_server", "openai_lmdeploy"])
def engine(request):
    return request.getfixturevalue(request.param)


def test_each_dial_reaches_lmdeploys_engine(engine, journal):
    dials = {"temperature": 0.5, "top_k": 0, "top_p": 0.75, "min_p": 0.125, "seed": 9}
    dials |= {"repetition_penalty": 1.5, "ignore_eos": True, "max_tokens": 1}
    assert engine.info.dials == {*dials, "stop"}
    engine.generate("Hi", **dials)
    assert dials.items() <= journal(9).items()


def test_an_error_in_mid_reply_is_raised_and_the_next_request_works(engine):
    with pytest.raises(GenerationError, match="internal server error"):
        engine.chat(QUESTION, temperature=0, seed=666)
    assert engine.chat(QUESTION, temperature=0, max_tokens=2).text == "The capital"


def test_a_temperature_beyond_its_range_is_refused(engine):
    with pytest.raises(InvalidRequest, match="temperature"):
        engine.chat(QUESTION, temperature=2.5)


@pytest.mark.parametrize("name", ["lmdeploy_pipeline", "lmdeploy_server"])
def test_token_ids_go_in_and_come_out_as_on_a_local_engine(name, request, llama):
    engine, local = request.getfixturevalue(name), llama.chat(QUESTION, temperature=0)
    reply = engine.chat(QUESTION, temperature=0, reply_start=local.ids[:3], logprobs=2)
    assert (reply.started.prompt_ids, reply.ids) == (local.started.prompt_ids, local.ids)
    assert reply.tokens[3].alternatives[0].id == local.ids[3]
    assert reply.finish.end_token.id == local.finish.end_token.id


def test_the_pipeline_keeps_no_session_of_a_finished_or_cancelled_request(lmdeploy_pipeline):
    streams = [lmdeploy_pipeline.stream(Request("1, 2,", Sampling(stop=" "))) for _ in range(9)]
    for stream in streams[1:]:  # more than fit in the batch, so some are still queued
        stream.cancel()
    assert {stream.reply().finish.reason for stream in streams} <= {"stop", "cancelled"}
    manager = lmdeploy_pipeline._pipeline.session_mgr
    assert programs.eventually(lambda: not manager.sessions)
    assert programs.eventually(lambda: not manager.request_handle_pool.num_dispatched)


@pytest.mark.parametrize("backend", ["turbomind", "pytorch"])
def test_the_settings_fit_both_of_its_backends(lmdeploy_pipeline, monkeypatch, backend):
    pipeline = sys.modules[type(lmdeploy_pipeline).__module__]
    monkeypatch.setattr(pipeline, "autoget_backend", lambda *_, **__: backend)
    options = EngineOptions(gpus=2, dtype="bfloat16", context=256, parallel=3, private_cache=True)
    config = pipeline._backend_config(LmdeployModel.fetch(SMALL, options, silent), options)
    assert type(config).__name__.lower() == f"{backend}engineconfig"
    assert (config.tp, config.dtype, config.session_len) == (2, "bfloat16", 256)
    assert (config.max_batch_size, config.enable_prefix_caching) == (3, False)


def test_it_runs_behind_lmdeploys_proxy(lmdeploy_routes, lmdeploy_installed, monkeypatch, tmp_path):
    node, key = lmdeploy_routes
    lmdeploy_installed(monkeypatch)
    with programs.lmdeploy_proxy(tmp_path) as proxy:
        added = {"url": node, "status": {"models": ["tokendial"]}}
        httpx.post(f"{proxy}/nodes/add", json=added).raise_for_status()
        with open_engine(f"openai:{proxy}/v1", remote_key=key) as engine:
            assert engine.chat(QUESTION, temperature=0, top_k=5).text == ANSWER


def test_a_server_that_dies_fails_its_request_and_is_restarted(
    lmdeploy_server, lmdeploy_installed, monkeypatch
):
    lmdeploy_installed(monkeypatch)
    (process,) = api_servers()
    request = Request("1, 2, 3,", Sampling(temperature=0, max_tokens=900))
    with pytest.raises(GenerationError, match=r"(?s)server died.*Exit status"):
        for event in lmdeploy_server.stream(request):
            if isinstance(event, Token) and event.text == "4":
                process.kill()
    assert lmdeploy_server.chat(QUESTION, temperature=0).text == ANSWER


def test_a_server_that_cannot_start_shows_its_error(lmdeploy_installed, monkeypatch):
    lmdeploy_installed(monkeypatch)
    before = api_servers()
    with pytest.raises(ModelError, match="tp=2, but this machine has one device"):
        open_engine(f"lmdeploy-server:{SMALL}", gpus=2)
    assert api_servers() == before


@pytest.mark.parametrize("name", ["lmdeploy", "lmdeploy-server"])
def test_without_a_gpu_it_points_to_the_openai_engine(name, monkeypatch):
    monkeypatch.setattr(requirements, "_has_gpu", lambda: False)
    with pytest.raises(EngineUnavailable, match=r"NVIDIA GPU.*openai:"):
        open_engine(f"{name}:{SMALL}")
