"""A model in its own process behaves as one in ours."""

import logging
import signal
import subprocess
import sys
import tempfile
import threading

import numpy as np
import psutil
import pytest

from tests.support.app import eventually
from tests.support.processes import gone, model_processes
from tests.support.stand_in_hub import StandInHub
from tokendial.core import (
    ContextOverflow,
    GenerationTimeout,
    InvalidRequest,
    ModelError,
    Request,
    Sampling,
    Scoring,
)
from tokendial.engines import open_engine

ENDLESS = Request("The", Sampling(ignore_eos=True))
SCRIPT = """
import sys, time
from fastapi import FastAPI
from fastapi.testclient import TestClient
from tokendial.app import mount

print("The script began.", flush=True)
mount(app := FastAPI(), model=[sys.argv[1]], data_dir=sys.argv[2], threads=1, shared=False)
with TestClient(app, base_url="http://localhost") as client:
    answer = client.post("/chat/v1/completions", json={"prompt": "The", "max_tokens": 2})
    print(answer.status_code, {"torch", "llama_cpp"} & set(sys.modules), flush=True)
    time.sleep(600)
"""


def test_replies_scores_refusals_and_the_tokenizer_are_those_of_the_engine(
    make, gguf, engine_options
):
    apart = make(gguf).load()
    asked = {"seed": 1, "max_tokens": 8, "logprobs": 3, "score": Scoring(logits=True)}
    with open_engine(str(gguf), **engine_options) as here:
        ours, theirs = (engine.chat("The quick 世界", **asked) for engine in (apart, here))
        assert (ours.started, ours.tokens) == (theirs.started, theirs.tokens)
        assert np.array_equal(ours.scores.logits, theirs.scores.logits)
        assert ours.finish.timings.first_token > 0
        assert apart.info == here.info
        assert apart.tokenizer.fingerprint == here.tokenizer.fingerprint
        for controls in (True, False):
            ids = here.tokenizer.encode("fox<|end|>", controls=controls)
            assert apart.tokenizer.encode("fox<|end|>", controls=controls) == ids
    with pytest.raises(ContextOverflow) as refusal:
        apart.stream(Request([5] * 5000))
    assert refusal.value.size == 5000
    with pytest.raises(ContextOverflow) as refusal:  # which only its process can tell
        apart.generate("<|end|>" * 300)
    assert refusal.value.limit == apart.info.context
    with pytest.raises(InvalidRequest, match="cannot be sent to the model"):
        apart.chat("Hi", template_options={"lock": threading.Lock()})
    assert not apart._process._streams and not apart._process._calls


@pytest.mark.skipif(sys.platform == "win32", reason="it needs SIGSTOP")
def test_a_process_that_hangs_holds_up_neither_a_cancel_nor_a_timeout(make, gguf):
    engine = make(gguf).load()
    [process] = model_processes(gguf)
    live = engine.stream(ENDLESS)
    process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(GenerationTimeout):  # far more than the socket holds
            engine.generate("word " * 10**6, timeout=0.1)
        live.cancel()
    finally:
        process.send_signal(signal.SIGCONT)
    assert live.reply().finish
    assert engine.generate("The", max_tokens=1).finish


def test_unloading_ends_the_process_and_leaves_nothing_of_it_here(make, gguf):
    catalog, threads = make(gguf), set(threading.enumerate())
    catalog.load()
    [process] = model_processes(gguf)
    supervisor = process.parent()
    catalog.unload()
    assert gone(process) and gone(supervisor)
    assert set(threading.enumerate()) <= threads
    assert catalog.listing().state == "idle"


@pytest.mark.slow
def test_its_progress_and_its_log_reach_the_app(make, gguf, caplog):
    steps = []
    with caplog.at_level(logging.DEBUG, "tokendial"):
        make(gguf).load(None, lambda progress: steps.append(progress.step))
    assert steps.count("Loading") == 2  # the catalog's own, and the process's
    told = [record for record in caplog.records if record.name == "tokendial.engines.libllama"]
    assert {record.process for record in told} == {model_processes(gguf)[0].pid}


@pytest.mark.slow
def test_a_model_that_is_refused_leaves_no_process(make, gguf):
    with pytest.raises(ModelError, match="--prompt-format"):
        make(gguf, prompt_format="no such format").load()
    assert not model_processes(gguf)


@pytest.mark.slow
def test_only_the_app_speaks_to_the_hub(make, gguf, in_the_child, tmp_path, monkeypatch):
    in_the_child("import os; os.environ['HF_HUB_OFFLINE'] = '1'")
    with StandInHub.in_use(tmp_path / "cache", monkeypatch) as hub:
        hub.publish("acme/m-GGUF", {"m-Q8_0.gguf": gguf.read_bytes()})
        assert make("acme/m-GGUF").load().generate("The", max_tokens=1).finish


@pytest.mark.slow
def test_a_long_name_for_the_temporary_folder_is_no_obstacle(make, gguf, tmp_path, monkeypatch):
    (folder := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    assert make(gguf).load().generate("The", max_tokens=1).finish


def test_it_can_be_turned_off(make, gguf):
    assert make(gguf, isolate=False).load().generate("The", max_tokens=1).finish
    assert not model_processes(gguf)


@pytest.mark.slow
def test_a_script_with_no_main_guard_mounts_it_and_is_killed_without_an_orphan(gguf, tmp_path):
    (script := tmp_path / "mine.py").write_text(SCRIPT)
    command = [sys.executable, script, gguf, tmp_path / "data"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
        try:
            assert app.stdout.readline() == "The script began.\n"
            assert app.stdout.readline() == "200 set()\n"
            family = psutil.Process(app.pid).children(recursive=True)
            assert model_processes(gguf, psutil.Process(app.pid))
        finally:
            app.kill()
    eventually(lambda: all(map(gone, family)))
