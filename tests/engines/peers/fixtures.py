"""Each engine that is not local, open on a real peer with the 135M model behind it."""

import os
import runpy
import sys
import warnings

import psutil
import pytest

from tests.engines.peers import journal as journals
from tests.engines.peers import programs
from tests.support.models import SMALL
from tokendial.engines import EngineOptions, open_engine
from tokendial.engines.lmdeploy import requirements
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.progress import silent

KEY = "key-that-must-not-leak"


@pytest.fixture(scope="package")
def gguf(engine_options):
    return fetch_gguf(SMALL, EngineOptions(**engine_options), silent)


@pytest.fixture(scope="package")
def peer_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("peers")


@pytest.fixture(scope="package")
def peer_environment(gguf, data_dir, peer_folder):
    return {"TOKENDIAL_TEST_DATA": str(data_dir), journals.VARIABLE: str(peer_folder / "journal")}


@pytest.fixture
def journal(peer_folder):
    """Call it for the next reply that the model behind LMDeploy or Triton ends with this seed."""
    path = peer_folder / "journal"
    before = len(journals.entries(path))

    def entry(seed):
        return next((e for e in journals.entries(path)[before:] if e["seed"] == seed), None)

    return lambda seed: programs.eventually(lambda: entry(seed))


@pytest.fixture(scope="package")
def llama_server_url(gguf, peer_folder):
    with programs.llama_server(gguf, KEY, peer_folder) as url:
        yield url


@pytest.fixture(scope="package")
def openai_llama_server(llama_server_url):
    with open_engine(f"openai:{llama_server_url}/v1", remote_key=KEY) as engine:
        yield engine


@pytest.fixture(scope="package")
def triton_url(peer_folder, peer_environment):
    with programs.triton_server(peer_folder, **peer_environment) as url:
        yield url


@pytest.fixture(scope="package")
def triton_vllm(triton_url, engine_options):
    with open_engine(f"triton:{triton_url}#vllm", remote_tokenizer=SMALL, **engine_options) as e:
        yield e


@pytest.fixture(scope="package")
def triton_tensorrt(triton_url, engine_options):
    spec = f"triton:{triton_url}#tensorrt"
    with open_engine(spec, remote_tokenizer=SMALL, **engine_options) as engine:
        yield engine


@pytest.fixture(scope="package")
def lmdeploy_installed(peer_environment):
    """Given a `MonkeyPatch`, lets LMDeploy run here and in children, without its GPU engine."""
    packages, site = programs.packages_of("lmdeploy"), programs.HERE / "site"

    def install(patch):
        path = os.pathsep.join(map(str, (site, packages, programs.ROOT)))
        for name, value in (peer_environment | {"PYTHONPATH": path}).items():
            patch.setenv(name, value)
        patch.setattr(sys, "path", [*sys.path, str(packages)])
        patch.setattr(sys, "meta_path", list(sys.meta_path))
        patch.setattr(requirements, "_has_gpu", lambda: True)
        runpy.run_path(str(site / "sitecustomize.py"))

    return install


@pytest.fixture(scope="package")
def lmdeploy_pipeline(lmdeploy_installed, engine_options, peer_environment):
    with pytest.MonkeyPatch.context() as lasting:
        lasting.setenv(journals.VARIABLE, peer_environment[journals.VARIABLE])
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
            lmdeploy_installed(patch)
            engine = open_engine(f"lmdeploy:{SMALL}", **engine_options)
        with engine:
            yield engine


@pytest.fixture(scope="package")
def lmdeploy_server(lmdeploy_installed, engine_options):
    with pytest.MonkeyPatch.context() as patch:
        lmdeploy_installed(patch)
        engine = open_engine(f"lmdeploy-server:{SMALL}", **engine_options)
    with engine:
        yield engine


def api_servers():
    """The `lmdeploy serve api_server` processes that this process has started."""
    found = []
    for process in psutil.Process().children(recursive=True):
        try:
            if process.cmdline()[3:6] == ["lmdeploy", "serve", "api_server"]:
                found.append(process)
        except psutil.Error:
            continue
    return found


@pytest.fixture(scope="package")
def lmdeploy_routes(lmdeploy_server):
    """The address and key of the managed server: starting a second would only cost time."""
    (process,) = api_servers()
    flags = dict(word.split("=", 1) for word in process.cmdline() if "=" in word)
    return f"http://{flags['--server-name']}:{flags['--server-port']}", flags["--api-keys"]


@pytest.fixture(scope="package")
def openai_lmdeploy(lmdeploy_routes):
    url, key = lmdeploy_routes
    with open_engine(f"openai:{url}/v1", remote_key=key) as engine:
        yield engine
