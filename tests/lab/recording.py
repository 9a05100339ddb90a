"""Replies of a real engine, as the page records them."""

from tokendial.core import Message, Request, Sampling
from tokendial.lab.lens import Lens, Replay, restore
from tokendial.lab.trace import ALTERNATIVES, Recorder

POEM = [Message("user", "Write a short poem about the sea.")]


def record(engine, prompt=POEM, *, parent=None, reply_start=(), **dials):
    request = Request(prompt, Sampling(**dials), logprobs=ALTERNATIVES, reply_start=reply_start)
    recorder = Recorder(engine.info.id, request, parent)
    for event in engine.stream(request):
        recorder.add(event)
    return recorder.trace


def ids_of(trace):
    return [step["id"] for step in trace["tokens"]]


def replay_of(trace):
    places = {
        kind: {at for at, step in enumerate(trace["tokens"]) if step.get(kind)}
        for kind in ("forced", "inherited")
    }
    known = {key: trace[key] for key in ("model", "prompt_ids", "turn", "sampling")}
    return Replay(ids=ids_of(trace), **places, **known)


def lens_on(engine, trace, index=0, *, restored=True):
    replay = replay_of(trace)
    window = replay.window(index, len(engine.tokenizer.pieces))
    logits = engine.stream(replay.scoring(window)).reply().scores.logits
    steps = trace["tokens"][window.start : window.stop] if restored else []
    restore(logits, [[(token, logprob) for token, _, logprob in step["top"]] for step in steps])
    return Lens(replay, window, logits, engine.tokenizer, engine.info.end_ids)
