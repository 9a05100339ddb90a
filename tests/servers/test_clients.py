"""Other people's programs, against the whole API."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from tests.engines.peers.programs import packages_of
from tests.support import programs
from tests.support.app import running
from tests.support.models import SMALL
from tokendial.core import Sampling

pytestmark = pytest.mark.slow
KEY = "a-key"
QUICK_STARTS = Path(programs.__file__).with_name("quick_starts.py")


@pytest.fixture(scope="module")
def app(data_dir):
    settings = {"embedding_model": "sentence-transformers/all-MiniLM-L6-v2", "max_reply_tokens": 8}
    with running(data_dir, api_key=KEY, alias=[f"*={SMALL}"], context=256, **settings) as app:
        yield app


@pytest.fixture
def url(app):
    return app.addresses["api"]


def test_each_librarys_quick_start_runs(app, url, monkeypatch):
    # The Agents SDK raises on a reply that is cut short, and this model rambles unless greedy.
    engine = app.catalog.load()
    monkeypatch.setattr(engine, "info", replace(engine.info, defaults=Sampling(temperature=0)))
    monkeypatch.setattr(app.catalog.admission, "max_reply_tokens", None)
    command = [programs.tool_python("clients"), "-I", QUICK_STARTS, url, KEY, "smol"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    result = json.loads(done.stdout.splitlines()[-1])
    assert [name for name, text in result["answers"].items() if "Paris" in text] == [
        *("pydantic_ai", "agents", "langchain", "litellm", "litellm as anthropic")
    ]
    assert result["overflows"] == ["OpenAIContextOverflowError", "ContextWindowExceededError"]


def test_schemathesis_finds_no_server_error(url, tmp_path):
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    command = [
        *(sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()"),
        *("run", f"{url}/openapi.json", "--url", url, "--header", f"x-api-key: {KEY}"),
        *("--checks", checks, "--phases", "examples,fuzzing", "--max-examples", "10"),
        *("--seed", "1", "--generation-database", "none", "--request-timeout", "120"),
        *("--suppress-health-check", "all"),
    ]
    environment = os.environ | {"PYTHONPATH": str(packages_of("checkers"))}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr
    metrics = httpx.get(f"{url}/metrics", headers={"x-api-key": KEY}).text
    assert 'all-MiniLM-L6-v2",outcome="stop"' in metrics  # so it got past the sign-in
