"""`openai:` on a real llama-server, beyond what every engine promises."""

import json

import httpx
import pytest

from tests.engines.peers import programs
from tests.engines.peers.fixtures import KEY
from tests.engines.peers.programs import CONTEXT
from tests.support.pictures import BLUE_SQUARE, QUESTION
from tests.support.tiny_vision import save_vision
from tokendial.core.errors import EngineUnavailable
from tokendial.engines import EngineOptions, open_engine
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.models.projectors import projector_beside
from tokendial.engines.progress import silent
from tokendial.engines.remote.openai.dialects import LLAMA_SERVER


def test_the_server_reads_each_dial_under_the_name_that_we_send(
    openai_llama_server, llama_server_url
):
    dials = {
        "temperature": 0.5,
        "top_k": 7,
        "top_p": 0.75,
        "min_p": 0.125,
        "typical_p": 0.5,
        "top_n_sigma": 2,
        "xtc_probability": 0.25,
        "xtc_threshold": 0.25,
        "repetition_penalty": 1.5,
        "presence_penalty": 0.5,
        "frequency_penalty": 0.25,
        "repeat_last_n": 9,
        "dry_multiplier": 0.5,
        "dry_base": 2,
        "dry_allowed_length": 3,
        "dry_penalty_last_n": 11,
        "dynatemp_range": 0.25,
        "dynatemp_exponent": 2,
        "mirostat": 2,
        "mirostat_tau": 4,
        "mirostat_eta": 0.5,
        "max_tokens": 1,
        "seed": 77,
        "ignore_eos": True,
        "samplers": ["top_k", "typ_p", "temperature"],
    }
    openai_llama_server.generate("Hi", **dials)
    slots = httpx.get(f"{llama_server_url}/slots", headers={"Authorization": f"Bearer {KEY}"})
    (used,) = [s["params"] for s in slots.json() if s.get("params", {}).get("seed") == 77]
    assert {dial: used[LLAMA_SERVER.dials[dial]] for dial in dials} == dials


def test_a_logit_bias_reaches_the_model(openai_llama_server, llama):
    (token,) = llama.tokenizer.encode(" dog", controls=False)
    assert openai_llama_server.generate("Hi", logit_bias={token: 100}, max_tokens=1).text == " dog"


def test_the_context_and_defaults_are_the_servers(openai_llama_server):
    info = openai_llama_server.info
    assert (info.context, info.defaults.top_k, info.defaults.min_p) == (CONTEXT, 40, 0.05)


def test_a_schema_binds_the_answer(openai_llama_server):
    schema = {"type": "object", "properties": {"a": {"enum": [7]}}, "required": ["a"]}
    reply = openai_llama_server.chat("Hi", json_schema=schema, temperature=0, max_tokens=40)
    assert json.loads(reply.text) == {"a": 7}


def test_a_wrong_key_is_named_as_such(llama_server_url):
    with (
        pytest.raises(EngineUnavailable, match="--remote-key"),
        open_engine(f"openai:{llama_server_url}#small", remote_key="wrong") as engine,
    ):
        engine.chat("Hi", max_tokens=1)


def test_it_sees_a_picture_only_with_a_projector(openai_llama_server, tmp_path):
    assert "cannot see pictures" in openai_llama_server.info.why_not("images")
    folder = save_vision("qwen3_vl", tmp_path / "model")  # a real one takes this build minutes
    gguf = fetch_gguf(f"{folder}#f32", EngineOptions(data_dir=tmp_path), silent)
    flags = "--mmproj", projector_beside(gguf), "--image-max-tokens", 64
    with (
        programs.llama_server(gguf, "key", tmp_path, *flags) as url,
        open_engine(f"openai:{url}", remote_key="key") as engine,
    ):
        seen, unseen = (engine.chat(QUESTION, images=p, max_tokens=1) for p in ([BLUE_SQUARE], []))
    assert seen.finish.usage.prompt_tokens > unseen.finish.usage.prompt_tokens + 16
