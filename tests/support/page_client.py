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

    def __call__(self, function, /, **args):
        message = json.dumps({"name": function, "args": args, "visitor": self.secret})
        address = f"{self.url}/gradio_api/run/page"
        event = {"data": [message], "session_hash": "page"}
        answer = json.loads(requests.post(address, json=event, **self.options).json()["data"][0])
        if "error" in answer:
            raise Refused(answer["error"])
        return answer["result"]

    def start(self, name, /, **args):
        """Start a stream, and return its run's id."""
        self("start", run=(run := secrets.token_hex(16)), name=name, args=args)
        return run

    def ask_route(self, route, **body):
        body["visitor"] = self.secret
        return requests.post(f"{self.url}/page/{route}", json=body, stream=True, **self.options)

    def frames(self, run, offset=0):
        """A run's frames, as they come."""
        while True:
            with self.ask_route("follow", run=run, offset=offset) as answer:
                if answer.status_code == 410:
                    raise Refused("gone")
                for line in filter(None, answer.iter_lines(chunk_size=None)):
                    offset += 1
                    yield (frame := json.loads(line.removeprefix(b"data: ")))
                    if frame.get("end"):
                        return

    def reply(self, conversation, setup=None, **ask):
        """Have a reply written, and return its finished message."""
        run = self.start("chat.reply", conversation=conversation, setup=setup or {}, **ask)
        *frames, end = self.frames(run)
        if end["error"]:
            raise Refused(end["error"])
        return frames[-1]["patch"]["messages"][-1]

    def titles(self):
        return [found["title"] for found in self("chat.search")]

    def import_chat(self, question, system=""):
        """Store a conversation of one question, and return its id."""
        turns = [{"role": "system", "content": system}, {"role": "user", "content": question}]
        data = base64.b64encode(json.dumps(turns).encode()).decode()
        return self("chat.import_file", name="chat.json", data=data)["ids"][0]
