"""An HTTP server that misbehaves on demand, as no real one will."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG, DROP = object(), object()


def delta(text=None, finish=None, **more):
    return {"choices": [{"delta": {"content": text, **more}, "finish_reason": finish}]}


FINE = [delta("Fine"), delta(finish="stop"), b"data: [DONE]\n\n"]


class Scripted(ThreadingHTTPServer):
    """`script` holds one answer for each streamed request: events, or a status and its body."""

    def __init__(self, owner):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.documents = {
            "/v1/models": {"data": [{"id": "m", "owned_by": owner}, {"id": "n:latest"}]},
            "/v1/chat/completions": {"choices": [{"message": {"content": "Hi"}}]},
        }
        self.script = deque()
        self.refuse = lambda body: None
        """Gives a status and its body for a request that this server would not take."""
        self.bodies = []
        self.keys = []
        self.clients = set()
        self.hung, self.hung_up = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        document = self.server.documents.get(self.path)
        self.send(*((200, document) if document else (404, "not found")))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.keys.append(self.headers["Authorization"])
        if refusal := self.server.refuse(body):
            return self.send(*refusal)
        if not body.get("stream"):
            return self.do_GET()
        self.server.bodies.append(body)
        self.server.clients.add(self.client_address)
        answer = self.server.script.popleft() if self.server.script else FINE
        return self.send(*answer) if isinstance(answer, tuple) else self.stream(answer)

    def send(self, status, body):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Location", f"{self.server.url}/elsewhere")
        self.end_headers()
        self.wfile.write(data)

    def stream(self, events):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events:
            if event is HANG:
                self.server.hung.set()
                self.rfile.read(1)
                self.server.hung_up.set()
            if event is HANG or event is DROP:
                self.close_connection = True
                return
            data = event if isinstance(event, bytes) else f"data: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")
