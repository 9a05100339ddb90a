"""An engine that says what a test tells it to, for what a real model cannot do on demand."""

from dataclasses import replace

from tokendial.core import Finish, Started, Token, TokendialError
from tokendial.engines import Engine, EngineInfo

HOLD = object()
"""In a reply: say no more until cancelled."""


class Script(Engine):
    """Each request takes the next of `replies`: a list of pieces, errors and `HOLD`, or an error
    alone, which comes before `Started` as a remote server's refusal does."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.info = EngineInfo(id="script:lines", context=1024)
        self.replies, self.requests, self.streams = [], [], []

    def pretend(self, **info):
        self.info = replace(self.info, **info)

    def start(self, request, stream):
        if self.replies and isinstance(self.replies[0], TokendialError):
            return stream.fail(self.replies.pop(0))
        stream.put(Started(sampling=request.sampling))
        if request.prefill_only:
            return stream.put(Finish("stop"))
        self.requests.append(request)
        self.streams.append(stream)
        for piece in self.replies.pop(0) if self.replies else ["ok"]:
            if piece is HOLD:
                return stream.on_cancel(lambda: stream.put(Finish("cancelled")))
            if isinstance(piece, TokendialError):
                return stream.fail(piece)
            stream.put(Token(piece) if isinstance(piece, str) else piece)
        return stream.put(Finish("stop"))

    def conversation(self, index=-1):
        return [(message.role, message.content) for message in self.requests[index].messages]


def open_model(source, options, report):
    return Script()
