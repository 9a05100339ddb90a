import re
import socket

import pytest

from tests.support.models import SMALL
from tokendial.commands import doctor, main
from tokendial.engines.llamacpp import wheels


@pytest.fixture
def examine(capsys, data_dir, monkeypatch):
    """The status, and each line's verdict and detail by its name."""
    monkeypatch.delitem(doctor.PROBES, "transformers")  # importing torch takes seconds

    def examine(*flags):
        status = main(["doctor", "--data-dir", str(data_dir), *flags])
        rows = re.findall(r"^ +(ok|no) +(\S+) +(.*?) *$", capsys.readouterr().out, re.MULTILINE)
        return status, {name: (verdict, detail) for verdict, name, detail in rows}

    return examine


def test_it_says_what_is_usable_ready_and_free(examine, llama):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        ports = "--port", port, "--api-port=off", "--ws-port=off", "--duplex-port=off"
        status, found = examine("--model", SMALL, "--model", "transformers:org/absent", *ports)
    assert status == 0
    assert found["llama.cpp"][0] == "ok"
    assert wheels.VERSION in found["llama.cpp"][1]
    assert found[f"llama.cpp:{SMALL}"] == ("ok", "on disk, ready to load")
    assert "tokendial pull" in found["transformers:org/absent"][1]
    assert found["--port"] == ("no", f"127.0.0.1:{port}: Address already in use")


def test_a_library_that_is_installed_but_broken_is_found_out(examine, monkeypatch, tmp_path):
    monkeypatch.setenv("LLAMA_CPP_LIB_PATH", str(tmp_path))
    ports = "--port=0", "--api-port=off", "--ws-port=off", "--duplex-port=off"
    status, found = examine("--model", SMALL, *ports)
    assert status == 1
    assert found["llama.cpp"][0] == "no"
    assert re.search(r"does not load: .*not found. Run `tokendial build`", found["llama.cpp"][1])
