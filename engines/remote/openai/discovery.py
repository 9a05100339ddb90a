"""Finding out what kind of OpenAI-compatible server this is, and what it offers."""

import contextlib
from dataclasses import dataclass, field

from pydantic import ValidationError

from tokendial.core.dials import Sampling
from tokendial.core.errors import GenerationError, InvalidRequest, ModelError, TokendialError
from tokendial.engines.remote.client import Client, Json
from tokendial.engines.remote.openai.chunks import Models, Served
from tokendial.engines.remote.openai.dialects import (
    BY_OWNER,
    LLAMA_SERVER,
    OLLAMA,
    STANDARD,
    Dialect,
)

_SERVER_DEFAULTS = ("temperature", "top_k", "top_p", "min_p", "repetition_penalty")


@dataclass(slots=True)
class Offer:
    model: str
    dialect: Dialect
    context: int | None
    logprobs: bool = False
    defaults: Sampling = field(default_factory=Sampling)
    thinking_switch: bool = False


async def discover(client: Client, model: str) -> Offer:
    served = _choose(client, await _models(client), model)
    root = client.url.removesuffix("/v1")
    dialect = BY_OWNER.get(served.owned_by.lower())
    if dialect is None:
        dialect = OLLAMA if "version" in await _if_any(client, f"{root}/api/version") else STANDARD
    offer = Offer(served.id, dialect, served.context)
    offer.logprobs = dialect.logprobs or await _gives_logprobs(client, served.id)
    if dialect is LLAMA_SERVER:
        _read_properties(offer, await _if_any(client, f"{root}/props"))
    return offer


async def _models(client: Client) -> list[Served]:
    try:
        return Models.model_validate(await client.fetch(f"{client.url}/models")).data
    except ValidationError:
        raise client.garbled() from None


def _choose(client: Client, models: list[Served], name: str) -> Served:
    if not models:
        raise ModelError(f"{client.name} serves no model yet.")
    for served in models:
        if not name or served.id in (name, f"{name}:latest"):  # Ollama's default tag
            return served
    offered = ", ".join(served.id for served in models[:20])
    raise ModelError(f"{client.name} has no model {name!r}. It serves {offered}.")


async def _if_any(client: Client, url: str) -> Json:
    try:
        return await client.fetch(url)
    except TokendialError:
        return {}


async def _gives_logprobs(client: Client, model: str) -> bool:
    """Costs one token. No server's list of models says."""
    question = {"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
    body = question | {"logprobs": True, "top_logprobs": 1}
    with contextlib.suppress(InvalidRequest, GenerationError):
        match await client.fetch(f"{client.url}/chat/completions", body):
            case {"choices": [{"logprobs": {"content": [_, *_]}}, *_]}:
                return True
    return False


def _read_properties(offer: Offer, properties: Json) -> None:
    """llama-server's defaults are its flags, or else what the GGUF file recommends."""
    offer.thinking_switch = "enable_thinking" in str(properties.get("chat_template"))
    match properties:
        case {"default_generation_settings": {"n_ctx": int(context), "params": dict(values)}}:
            offer.context = context or None
            names = LLAMA_SERVER.dials
            with contextlib.suppress(InvalidRequest, KeyError, TypeError):
                rounded = {dial: round(values[names[dial]], 4) for dial in _SERVER_DEFAULTS}
                offer.defaults = Sampling.parse(rounded)
