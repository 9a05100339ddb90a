"""A local server that answers the hub's client, for repositories that the real hub cannot stage."""

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

from huggingface_hub import HfApi, constants, hf_hub_url

COMMIT = "c0ffee" * 6 + "1234"


class StandInHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        self.gated = set()
        self.failing = set()
        """Files whose download is answered with an error."""
        self.stalling = set()
        """Files whose download sets `stalled`, and then hangs until the client leaves."""
        self.stalled = threading.Event()
        self.refusal = None
        """A status and a message, with which every request is answered."""
        self.requests = 0
        self.downloads = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @classmethod
    @contextlib.contextmanager
    def in_use(cls, cache, monkeypatch):
        """A running hub that the client is pointed at, with an empty cache and no token."""
        with contextlib.closing(cls()) as hub:
            files = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
            monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
            monkeypatch.setattr(constants, "ENDPOINT", hub.url)
            monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
            monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
            monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
            assert hf_hub_url("a/b", "c").startswith(hub.url), "downloads would leave this machine"
            assert HfApi().endpoint == hub.url
            yield hub

    def publish(self, name, files):
        """`files` is a folder, or names with their bytes."""
        if isinstance(files, Path):
            files = {path.name: path.read_bytes() for path in files.iterdir()}
        self.repositories[name] = files
        return name

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests += 1
        path = unquote(urlsplit(self.path).path)
        name, _, rest = path.removeprefix("/api/models").lstrip("/").partition("/resolve/")
        files, file = hub.repositories.get(name), rest.partition("/")[2]
        if hub.refusal:
            self._answer(hub.refusal[0], b"", {"X-Error-Message": hub.refusal[1]})
        elif files is None:
            self._answer(401, b"", {"X-Error-Code": "RepoNotFound"})
        elif not file:
            siblings = [{"rfilename": key, "size": len(data)} for key, data in files.items()]
            self._answer(
                200, json.dumps({"id": name, "sha": COMMIT, "siblings": siblings}).encode()
            )
        elif name in hub.gated:
            self._answer(403, b"", {"X-Error-Code": "GatedRepo"})
        elif self.command == "GET" and file in hub.failing:
            self._answer(500, b"")
        elif self.command == "GET" and file in hub.stalling:
            hub.stalled.set()
            self.rfile.read(1)
        else:
            if self.command == "GET":
                hub.downloads.append(file)
            etag = hashlib.sha256(files[file]).hexdigest()
            self._answer(200, files[file], {"ETag": f'"{etag}"', "X-Repo-Commit": COMMIT})

    do_HEAD = do_GET

    def _answer(self, status, body, headers=None):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
