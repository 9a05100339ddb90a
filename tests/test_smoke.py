"""The command as a user starts it. This is what runs on Windows and macOS too."""

import re
import subprocess
import sys

import httpx

from tests.support import venvs
from tests.support.models import SMALL


def test_python_app_py_prints_its_address_and_answers(data_dir):
    flags = f"--model {SMALL} --threads 1 --context 256 --no-browser --no-store-conversations"
    ports = "--port 0 --api-port off --ws-port off --duplex-port off"
    command = [sys.executable, "app.py", *f"{flags} {ports}".split(), "--data-dir", data_dir]
    options = {"cwd": venvs.ROOT, "env": venvs.environment(), "encoding": "utf-8"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as app:
        try:
            address = re.search(r"http://\S+", app.stdout.readline())[0]
            messages = [{"role": "user", "content": "What is the capital of France?"}]
            body = {"messages": messages, "temperature": 0, "max_tokens": 12}
            reply = httpx.post(f"{address}/v1/chat/completions", json=body, timeout=300).json()
            page = httpx.get(address, timeout=300)
        finally:
            app.terminate()
    assert "Paris" in reply["choices"][0]["message"]["content"]
    assert "<title>Tokendial</title>" in page.text or '"title":"Tokendial"' in page.text
