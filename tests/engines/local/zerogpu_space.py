"""The life of a ZeroGPU Space, run as a script, since `spaces` patches torch for good.

All of `spaces` is real but the two steps that need a GPU. It prints what it saw as JSON.
"""

import importlib
import json
import os
import socket
import sys
from types import SimpleNamespace

import torch
from starlette.datastructures import Headers

from tokendial.core.dials import Sampling
from tokendial.core.errors import TokendialError
from tokendial.core.events import Notice, Token
from tokendial.core.messages import Message
from tokendial.core.request import Request, Scoring
from tokendial.engines.catalog import Catalog
from tokendial.engines.local import zerogpu
from tokendial.engines.options import CatalogOptions

if not torch.version.cuda:  # `spaces` expects these of a CUDA build
    torch.version.cuda, torch._C._cuda_init, torch.cuda._is_in_bad_fork = "13.0", None, bool
gpu = importlib.import_module("spaces.zero.torch")
gpu.init = gpu.move = lambda *arguments, **options: None


def ask(text, max_tokens=6, **fields):
    sampling = Sampling(temperature=0, max_tokens=max_tokens)
    return catalog.stream(None, Request([Message("user", text)], sampling, **fields))


def visit(name):
    from gradio.context import LocalContext  # Gradio imports `spaces`, so not at the top

    LocalContext.request.set(SimpleNamespace(headers=Headers({"x-ip-token": name})))


def ids(stream):
    return [event.id for event in stream if isinstance(event, Token) and event.id is not None]


catalog = Catalog(CatalogOptions.model_validate_json(sys.argv[1]))
zerogpu.start(catalog)
zerogpu.GATHER_SECONDS = 1
seen = {"pid": os.getpid()}

listener = socket.create_server(("127.0.0.1", 0))
visit("batch")
seen["batch"] = [ids(s) for s in [ask("Name a fruit.", owner="a"), ask("Count.", owner="a")]]
zerogpu.GATHER_SECONDS = 0
with listener:
    address = listener.getsockname()
with socket.socket() as client:
    seen["socket_outlives_close"] = client.connect_ex(address) == 0

visit("cancel")
stream = ask("Write a long story.", 500)
for event in stream.batches():
    if isinstance(event[-1], Token):
        stream.cancel()
seen["cancel"] = event[-1].reason

visit("score")
seen["score"] = [type(e).__name__ for e in ask("Hi", prefill_only=True, score=Scoring(logits=True))]
visit("warm")
seen["warm"] = [type(e).__name__ for e in ask("Hi", prefill_only=True)]

visit("spent")
try:
    ids(ask("Hi"))
except TokendialError as error:
    seen["spent"] = str(error)

visit("again")
seen["again"] = ids(ask("Name a fruit."))

visit("late")  # this one gets a new worker, which inherits the limit
zerogpu.LONGEST_CALL = zerogpu.SET_UP_SECONDS
*events, finish = ask("Hi")
seen["late"] = [*(e.code for e in events if isinstance(e, Notice)), finish.reason]
print(json.dumps(seen))
