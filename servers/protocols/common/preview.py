"""What a request's input comes to, without its reply."""

from dataclasses import replace
from typing import NamedTuple

from tokendial.core.dials import Sampling
from tokendial.core.request import Request
from tokendial.engines.catalog import Catalog


class Preview(NamedTuple):
    prompt: str
    """Empty where a remote server applies the chat template."""
    tokens: int


async def preview(catalog: Catalog, model: str, request: Request) -> Preview:
    """An engine that cannot tell beforehand is asked for one token."""
    if seen := await catalog.consult(model, request.owner, lambda engine: engine.preview(request)):
        return Preview(seen.prompt, len(seen.prompt_ids))
    brief = replace(request, sampling=Sampling(max_tokens=1))
    reply = await (await catalog.astream(model, brief)).areply()
    return Preview(
        reply.started.prompt if reply.started else "",
        reply.finish.usage.prompt_tokens if reply.finish else 0,
    )
