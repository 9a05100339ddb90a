"""Several setups answer one prompt with one seed, and score each other's replies."""

import secrets
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import asdict
from typing import Annotated

from pydantic import BaseModel, Field

from tokendial.core.dials import Sampling
from tokendial.core.errors import GenerationError, InvalidRequest, ModelError
from tokendial.core.events import Token
from tokendial.core.request import Request, Scoring
from tokendial.engines.catalog import Catalog
from tokendial.lab.disagreement import disagreement
from tokendial.lab.measures import divergence
from tokendial.lab.trace import ALTERNATIVES
from tokendial.ui.rpc import Call, Json
from tokendial.ui.setup import Setup
from tokendial.ui.token_view.traces import Followed, follow

REPLY_TOKENS = 256


class _Comparison(BaseModel):
    prompt: str
    seed: str = ""
    columns: Annotated[list[Setup], Field(min_length=2, max_length=4)]


class _Reader(BaseModel):
    model: str
    prompt_ids: list[int]
    """What the column was given, with its own template and system prompt."""


class _Scoring(BaseModel):
    ids: list[int | None]
    writer: _Reader
    judge: _Reader


async def compare(catalog: Catalog, call: Call) -> AsyncGenerator[list[Json], None]:
    asked = call.parse(_Comparison)
    if not asked.prompt.strip():
        raise InvalidRequest("Write a prompt first.")
    seed = Sampling.parse({"seed": asked.seed.strip() or secrets.randbelow(2**31)})
    replies = []
    for letter, column in zip("ABCD", asked.columns, strict=False):
        try:
            ready = await column.load(catalog)  # all are loaded first, so that all start together
        except (InvalidRequest, ModelError) as error:
            raise InvalidRequest(f"Column {letter}: {error}") from None
        dials = ready.sampling.over(Sampling(max_tokens=REPLY_TOKENS))
        request = Request(
            column.messages(asked.prompt),
            seed.over(dials) if ready.can("seed") else dials,
            logprobs=ALTERNATIVES if ready.can("logprobs") else None,
            owner=call.client,
        )
        replies.append(Followed(ready, request))
    async with aclosing(follow(catalog, call, replies)) as updates:
        async for patches in updates:
            yield patches
    texts = [[s["text"] for s in reply.trace["tokens"] if not s.get("end")] for reply in replies]
    yield [{"leaves": divergence(text, texts[0])} for text in texts]


async def score(catalog: Catalog, call: Call) -> Json:
    """How likely another column finds each token of a reply.

    Its writer scores it again too. Reading rounds differently from writing, and that would
    otherwise count as disagreement.
    """
    asked = call.parse(_Scoring)
    ids = [token for token in asked.ids if token is not None]
    readers = asked.writer, asked.judge
    vocabularies = set()
    for reader in readers:
        ready = await Setup(model=reader.model).load(catalog)
        if not (ready.engine.tokenizer and ready.can("score")):
            raise InvalidRequest("Scoring needs both columns on llama.cpp or transformers.")
        vocabularies.add(ready.engine.tokenizer.fingerprint)
    if len(vocabularies) > 1:
        raise InvalidRequest("These models split text differently, so their tokens do not match.")
    if not (ids and all(reader.prompt_ids for reader in readers)):
        raise InvalidRequest("There is no reply to score. Run the comparison first.")
    own, other = [await _scored(catalog, reader, ids, call.client) for reader in readers]
    return asdict(disagreement(own, other))


async def _scored(catalog: Catalog, reader: _Reader, ids: list[int], owner: str) -> Sequence[Token]:
    request = Request(
        reader.prompt_ids + ids,
        score=Scoring(last=len(ids)),
        logprobs=1,
        prefill_only=True,
        owner=owner,
    )
    reply = await (await catalog.astream(reader.model, request)).areply()
    if reply.scores is None:
        raise GenerationError("The model stopped before it had scored the reply.")
    return reply.scores.tokens
