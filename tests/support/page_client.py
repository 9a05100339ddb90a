"""What the page's scripts ask of the app, without the cost of a browser."""

import base64
import json
import secrets

import requests


class Refused(Exception):
    pass


class PageClient:
    """One browser. `options` go to `requests`, such as `auth` or `headers`."""

    def __init__(self, url, secret=None, **options):
        self.url, self.options = url, options
        self.secret = secret or secrets.token_hex(16)
        components = requests.get(f"{url}/config", **options).json()["components"]
        (self._component,) = (c["id"] for c in components if c["props"].get("server_fns"))

    def __call__(self, function, /, **args):
        message = {"name": function, "args": args, "visitor": self.secret}
        body = {"component_id": self._component, "fn_name": "call", "session_hash": "test"}
        address = f"{self.url}/gradio_api/component_server/"
        answer = requests.post(address, json=body | {"data": message}, **self.options).json()
        if "error" in answer:
            raise Refused(answer["error"])
        return answer["result"]

    def titles(self):
        return [found["title"] for found in self("chat.search")]

    def import_chat(self, question, system=""):
        """Store a conversation of one question, and return its id."""
        turns = [{"role": "system", "content": system}, {"role": "user", "content": question}]
        data = base64.b64encode(json.dumps(turns).encode()).decode()
        return self("chat.import_file", name="chat.json", data=data)["ids"][0]
