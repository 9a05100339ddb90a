import json
import os
import re
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import numpy as np
import openai
import pytest

from tests.engines.peers.programs import packages_of
from tests.support.app import eventually, running
from tests.support.processes import model_processes
from tokendial.core import ModelError
from tokendial.engines import EngineOptions, llama_source, registry
from tokendial.engines.models.pooling import read_pooling
from tokendial.engines.progress import silent

pytestmark = pytest.mark.slow
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["A cat sits on the mat.", "Kittens nap on rugs. " * 30, "税收 🙂 [SEP] É", " ", "Taxes"]
OPTIONS = EngineOptions(threads=1)
# Saves the model again with each other way to pool, and prints its own vectors for them all.
REFERENCE = """
import json, sys
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling
name, folder, texts = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
usual = SentenceTransformer(name, device="cpu")
modes = ("cls", "max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")
modules = [usual[0], Pooling(384, modes, include_prompt=False), Dense(384 * 5, 64)]
prompt = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
other = SentenceTransformer(modules=modules, device="cpu", **prompt)
other.save(folder, create_model_card=False)
print(json.dumps([usual.encode(texts).tolist(), other.encode(texts).tolist()]))
"""


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pooled")
    done = subprocess.run(
        [sys.executable, "-c", REFERENCE, MINILM, str(folder), json.dumps(TEXTS)],
        env=os.environ | {"PYTHONPATH": str(packages_of("checkers"))},
        capture_output=True,
    )
    assert not done.returncode, done.stderr.decode()
    return folder, *map(np.array, json.loads(done.stdout))


@pytest.fixture(scope="module")
def served(data_dir, script_kind):
    settings = {"embedding_model": MINILM, "alias": [f"small={MINILM}"], "max_streams": 2}
    with running(data_dir, model=["script:lines"], **settings) as app:
        yield app


@pytest.fixture
def embed(served):
    with openai.OpenAI(base_url=f"{served.url}/v1", api_key="unused", max_retries=0) as client:

        def vectors(texts, model="small", **options):
            result = client.embeddings.create(model=model, input=texts, **options)
            return np.array([item.embedding for item in result.data])

        yield vectors


def cosines(a, b):
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def vectors_of(kind, source):
    embedder = registry.load_embedder(
        kind, source, registry.fetch_embedder(kind, source, OPTIONS), OPTIONS
    )
    with closing(embedder):
        return embedder.embed(embedder.tokenize(TEXTS))


def test_the_vectors_are_those_of_sentence_transformers(embed, reference):
    folder, usual, other = reference
    assert cosines(embed(TEXTS), usual).min() > 0.99999  # as base64, the SDK's default
    assert embed(TEXTS * 9, encoding_format="float") == pytest.approx(
        np.tile(usual, (9, 1)), abs=1e-5
    )
    assert vectors_of("transformers", str(folder)) == pytest.approx(other, abs=1e-3)


def test_a_gguf_file_gives_them_too(reference, tmp_path):
    folder = registry.fetch_embedder("transformers", MINILM, OPTIONS)
    converter = llama_source.fetch(silent) / "convert_hf_to_gguf.py"
    arguments = [str(folder), "--outfile", str(path := tmp_path / "minilm.gguf")]
    subprocess.run([sys.executable, converter, *arguments], check=True, capture_output=True)
    assert cosines(vectors_of("llama.cpp", str(path)), reference[1]).min() > 0.999


def test_the_documented_example_runs(served, capsys):
    page = Path(__file__).parents[3] / "docs" / "protocols" / "embeddings.md"
    [code] = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
    exec(code.replace("http://127.0.0.1:8888", served.url), names := {})
    names["client"].close()
    kitten, tax = map(float, capsys.readouterr().out.split())
    assert kitten > tax + 0.3


def test_fewer_dimensions_are_the_first_ones_at_length_one(embed):
    [whole], [short] = embed("A cat"), embed("A cat", dimensions=8)
    assert short == pytest.approx(whole[:8] / np.linalg.norm(whole[:8]), abs=1e-6)


@pytest.mark.parametrize(
    ("texts", "options", "words"),
    [
        (["a", "a " * 255], {}, "Input 1 has 257 tokens, and this model reads 256"),
        ("a" * 10**6, {}, "Input 0 has 1,000,000 characters"),
        ("a", {"dimensions": 385}, "only 384 dimensions"),
        ([[1, 2]], {}, "check_embedding_ctx_length=False"),
        (["a", ""], {}, "input.1"),
        (["a"] * 2049, {}, "at most 2048"),
        ("a", {"model": "other"}, "embedding model is sentence-transformers"),
    ],
    ids=range(7),
)
def test_what_it_cannot_embed_is_refused_and_not_cut(embed, texts, options, words):
    with pytest.raises((openai.BadRequestError, openai.NotFoundError), match=words):
        embed(texts, **options)


def test_a_large_request_holds_up_no_other_and_ends_with_its_client(served, embed):
    def live():
        return served.catalog.admission.streams(served.catalog.embeddings.id)

    embed("a")
    body = json.dumps({"input": ["word " * 250] * 1000}).encode()
    address = urlsplit(served.url)
    with closing(HTTPConnection(address.hostname, address.port)) as large:
        large.request("POST", "/v1/embeddings", body)
        eventually(live)
        assert embed("a").shape == (1, 384)
        assert live() == 1
    eventually(lambda: not live(), seconds=10)
    assert (
        f'model="transformers:{MINILM}",outcome="cancelled"}} 1'
        in httpx.get(f"{served.url}/metrics").text
    )


def test_it_comes_back_after_its_process_is_killed(served, embed):
    before = embed("a")
    [process] = model_processes(MINILM)
    process.kill()
    eventually(lambda: served.catalog.embeddings.context is None)
    assert embed("a") == pytest.approx(before)


def test_a_model_that_declares_no_pooling_is_refused(tmp_path):
    with pytest.raises(ModelError, match=r"has no modules\.json"):
        registry.fetch_embedder("transformers", str(tmp_path), OPTIONS)
    modules = [{"type": "sentence_transformers.models.StaticEmbedding", "path": ""}]
    (tmp_path / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(ModelError, match="made of StaticEmbedding"):
        read_pooling(tmp_path)
