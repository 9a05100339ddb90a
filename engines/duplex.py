"""Running a model that was trained to take its own turns, one slice of time after another."""

from dataclasses import replace

from tokendial.core.dials import Sampling
from tokendial.core.duplex import IDLE, SLICE_TOKENS, TrainedTurns
from tokendial.core.reply import Reply
from tokendial.core.request import Request
from tokendial.engines.catalog import Catalog


async def next_slice(
    catalog: Catalog, model: str | None, turns: TrainedTurns, heard: str, like: Request
) -> Reply | None:
    """What the model says to one slice, or `None` once both sides have fallen silent.

    `like` gives the dials and the owner. The prompt comes from `turns`, which records the step.
    """
    if not (prompt := turns.hear(heard)):
        return None
    sampling = Sampling(max_tokens=SLICE_TOKENS).over(like.sampling)
    request = replace(like, prompt=prompt, sampling=sampling, reply_start=())
    reply = await (await catalog.astream(model, request)).areply()
    if reply.text == IDLE:
        reply.tokens.clear()
    elif reply.tokens:  # it may end in half a character, and the next slice has all of it
        last = reply.tokens[-1]
        reply.tokens[-1] = replace(last, text=last.text.rstrip("\ufffd"))
    turns.record(heard, reply.text)
    return reply
