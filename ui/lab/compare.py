"""Several setups answer one prompt with one seed, and score each other's replies."""

import asyncio
import re
import secrets
import unicodedata
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import asdict
from typing import Annotated

from pydantic import BaseModel, Field

from tokendial.core.dials import Sampling
from tokendial.core.errors import GenerationError, InvalidRequest, ModelError
from tokendial.core.events import Token
from tokendial.core.request import Request, Scoring
from tokendial.core.validation import Items
from tokendial.engines.catalog import Catalog
from tokendial.lab.disagreement import disagreement
from tokendial.lab.measures import parting
from tokendial.lab.trace import ALTERNATIVES
from tokendial.storage.conversations.tree import Digest
from tokendial.ui.pictures import Pictures
from tokendial.ui.rpc import Call, Json
from tokendial.ui.setup import Ready, Setup
from tokendial.ui.token_view.traces import Followed, follow

REPLY_TOKENS = 256
MAX_PICTURES = 8


class _Column(Setup):
    letter: Annotated[str, Field(pattern="^[A-Z]$")]


class _Comparison(BaseModel):
    prompt: str
    images: Items[Digest] = Field(default=[], max_length=MAX_PICTURES)
    seed: str = ""
    columns: Annotated[Items[_Column], Field(min_length=2, max_length=4)]


class _Reader(BaseModel):
    model: str
    prompt_ids: Items[int]
    """What the column was given, with its own template and system prompt."""
    images: Items[Digest] = Field(default=[], max_length=MAX_PICTURES)


class _Scoring(BaseModel):
    ids: Items[int | None]
    writer: _Reader
    judge: _Reader


async def compare(
    catalog: Catalog, pictures: Pictures, call: Call
) -> AsyncGenerator[list[Json], None]:
    asked = call.parse(_Comparison)
    images = await asyncio.to_thread(pictures.find, call.visitor, asked.images)
    if not (asked.prompt.strip() or images):
        raise InvalidRequest("Write a prompt first.")
    seed = _seed(asked.seed)
    replies = []
    for column in asked.columns:
        try:
            ready = await column.load(catalog)  # all are loaded first, so that all start together
            if images and (reason := ready.engine.info.why_not("images")):
                raise InvalidRequest(reason)
        except (InvalidRequest, ModelError) as error:
            raise InvalidRequest(f"Column {column.letter}: {error}") from None
        dials = ready.sampling.over(Sampling(max_tokens=REPLY_TOKENS))
        request = ready.request(
            column.messages(asked.prompt, images),
            sampling=seed.over(dials) if ready.can("seed") else dials,
            logprobs=ALTERNATIVES if ready.can("logprobs") else None,
            owner=call.client,
        )
        replies.append(Followed(column, ready, request))
    async with aclosing(follow(catalog, call, replies)) as updates:
        async for patches in updates:
            yield patches
    # Each is held against all, since any column may be the first once others are removed.
    yield [{"against": [_relation(reply, other) for other in replies]} for reply in replies]


def _seed(typed: str) -> Sampling:
    text = unicodedata.normalize("NFKC", typed).strip()
    if text in ("", "-1"):
        return Sampling(seed=secrets.randbelow(2**31))
    if not (re.fullmatch("[0-9]{1,20}", text) and int(text) < 2**64):
        raise InvalidRequest("The seed must be a whole number, such as 42. Empty is random.")
    return Sampling(seed=int(text))


def _relation(reply: Followed, other: Followed) -> Json:
    """Where a reply leaves another, whether it equals it, and whether the other can score it."""
    ours, theirs = (
        [step["text"] for step in each.trace["tokens"] if not step.get("end")]
        for each in (reply, other)
    )
    leaves = parting(ours, theirs, whole=reply.whole, baseline_whole=other.whole)
    vocabulary = _vocabulary(reply.ready)
    comparable = vocabulary is not None and vocabulary == _vocabulary(other.ready)
    return {
        "leaves": leaves,
        "same": leaves is None and reply.whole and other.whole,
        "scores": comparable and bool(ours) and other.started,
    }


def _vocabulary(ready: Ready) -> object:
    """Equal for models that can score each other's tokens, and `None` for one that cannot score."""
    tokenizer = ready.engine.tokenizer
    return tokenizer.fingerprint if tokenizer and ready.can("score") else None


async def score(catalog: Catalog, pictures: Pictures, call: Call) -> Json:
    """How likely another column finds each token of a reply.

    Its writer scores it again too. Reading rounds differently from writing, and that would
    otherwise count as disagreement.
    """
    asked = call.parse(_Scoring)
    ids = [token for token in asked.ids if token is not None]
    readers = asked.writer, asked.judge
    vocabularies = set()
    for reader in readers:
        vocabularies.add(_vocabulary(await Setup(model=reader.model).load(catalog)))
    if None in vocabularies:
        raise InvalidRequest("Scoring needs both columns on llama.cpp or transformers.")
    if len(vocabularies) > 1:
        raise InvalidRequest("These models split text differently, so their tokens do not match.")
    if not (ids and all(reader.prompt_ids for reader in readers)):
        raise InvalidRequest("There is no reply to score. Run the comparison first.")
    own, other = [await _scored(catalog, pictures, reader, ids, call) for reader in readers]
    return asdict(disagreement(own, other))


async def _scored(
    catalog: Catalog, pictures: Pictures, reader: _Reader, ids: list[int], call: Call
) -> Sequence[Token]:
    request = Request(
        reader.prompt_ids + ids,
        images=await asyncio.to_thread(pictures.find, call.visitor, reader.images),
        score=Scoring(last=len(ids)),
        logprobs=1,
        prefill_only=True,
        owner=call.client,
    )
    reply = await (await catalog.astream(reader.model, request)).areply()
    if reply.scores is None:
        raise GenerationError("The model stopped before it had scored the reply.")
    return reply.scores.tokens
