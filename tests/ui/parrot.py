"""An engine that repeats the last message, for replies that a real model cannot give on demand.

What precedes `|think|` is its thinking. `<wait>` holds the reply until `go_on` is released,
`<queue>` holds it in the queue, `<full>` fills the context, and `<fail>` fails it. The model `slow`
waits likewise to load, and `plain` cannot go on from a given start. `pensive` has every choice
about thinking, which is off at first. `handy` takes pictures and tools: a line such as
`add({"a": 1})` is a call, and it repeats each result.
"""

import re
import threading
from contextlib import contextmanager
from unittest import mock

from tokendial.core import (
    Finish,
    GenerationError,
    Queued,
    Sampling,
    Started,
    Token,
    ToolCallDelta,
    Usage,
)
from tokendial.engines import Engine, EngineInfo, EngineKind, Obstacle, Progress, registry

go_on = threading.Semaphore(0)
requests = []
FEATURES = {"plain": (), "handy": {"reply_start", "tools", "images"}}


class Parrot(Engine):
    def __init__(self, source):
        self.info = EngineInfo(
            id=f"parrot:{source}",
            context=4096,
            dials=frozenset({"temperature", "max_tokens", "seed", "stop"}),
            features=frozenset(FEATURES.get(source, {"reply_start", "thinking_budget"})),
            defaults=Sampling(temperature=0.3),
            thinking_switch=True,
            thinks=source == "pensive",
            thinks_by_default=source != "pensive",
            efforts=("low", "high") if source == "pensive" else (),
        )

    def start(self, request, stream):
        requests.append(request)
        threading.Thread(target=self._speak, args=(request, stream, go_on), daemon=True).start()

    def _speak(self, request, stream, go_on):
        stream.put(Started(sampling=request.sampling))
        thought, _, answer = request.messages[-1].content.rpartition("|think|")
        if thought:
            stream.put(Token(reasoning=thought))
        if request.tools and (calls := re.findall(r"(?m)^(\w+)\((.*)\)$", answer)):
            for index, (name, arguments) in enumerate(calls):
                stream.put(Token(calls=(ToolCallDelta(index, arguments, f"call_{index}", name),)))
            return stream.put(Finish("length" if "<cut>" in answer else "tool_calls"))
        words = re.findall(r"<\w+>|\s+|.[^\s<]*", answer)
        for word in words:
            if word == "<fail>":
                return stream.fail(GenerationError("The parrot fell off its perch."))
            if word == "<full>":
                return stream.put(Finish("context"))
            if word == "<queue>":
                stream.put(Queued(3))
            if word in ("<wait>", "<queue>"):
                while not go_on.acquire(timeout=0.02):
                    if stream.cancelled:
                        return stream.put(Finish("cancelled"))
            else:
                stream.put(Token(word))
        return stream.put(Finish("stop", usage=Usage(completion_tokens=len(words))))


def open_model(source, options, report):
    if source == "slow":
        report(Progress("Downloading", 0.4))
        go_on.acquire(timeout=120)
    return Parrot(source)


def missing():
    return Obstacle("unavailable", "The dodo is extinct. Use the parrot.")


def renew():
    """A reply or a load that an earlier test left waiting must not take this test's release."""
    global go_on
    go_on = threading.Semaphore(0)


@contextmanager
def installed():
    kinds = {
        **registry.engine_kinds(),
        "parrot": EngineKind("parrot", f"{__name__}:open_model"),
        "dodo": EngineKind("dodo", f"{__name__}:open_model", f"{__name__}:missing"),
    }
    with mock.patch.object(registry, "engine_kinds", lambda: kinds):
        yield
