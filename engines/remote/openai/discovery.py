"""Finding out what kind of OpenAI-compatible server this is, and what it offers."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from pydantic import ValidationError

from tokendial.core.dials import Sampling
from tokendial.core.errors import InvalidRequest, ModelError, TokendialError
from tokendial.core.prompt.formats.jinja import ChatTemplate
from tokendial.core.text.thinking import THINK
from tokendial.engines.prompting import format_info
from tokendial.engines.remote.client import Client, Json
from tokendial.engines.remote.openai.chunks import Models, Served
from tokendial.engines.remote.openai.dialects import (
    BY_OWNER,
    LLAMA_SERVER,
    OLLAMA,
    STANDARD,
    VLLM,
    Dialect,
)
from tokendial.engines.remote.openai.negotiation import QUESTION, negotiate, sees

_SERVER_DEFAULTS = ("temperature", "top_k", "top_p", "min_p", "repetition_penalty")


@dataclass(slots=True)
class Offer:
    model: str
    dialect: Dialect
    context: int | None
    logprobs: bool = False
    sees: bool | None = None
    """Whether it takes pictures. `None` until that is known."""
    defaults: Sampling = field(default_factory=Sampling)
    thinking: dict[str, Any] = field(default_factory=dict)
    """The fields of `EngineInfo` that describe its template's thinking, where it shows that."""
    opens_thought: Mapping[bool | None, bool] = field(default_factory=dict)
    """Whether its prompt ends within a thought, by the value of `enable_thinking`."""


async def discover(client: Client, model: str) -> Offer:
    served = _choose(client, await _models(client), model)
    root = client.url.removesuffix("/v1")
    dialect = BY_OWNER.get(served.owned_by.lower())
    if dialect is None:
        dialect = OLLAMA if "version" in await _if_any(client, f"{root}/api/version") else STANDARD
    offer = Offer(served.id, dialect, served.context)
    if dialect.logprobs is None:
        offer.dialect, offer.logprobs = await negotiate(client, served.id, dialect)
    else:
        offer.logprobs = dialect.logprobs
    if dialect is LLAMA_SERVER:  # as a router of several models, it must be told which
        named = f"{root}/props?{urlencode({'model': served.id})}"
        _read_properties(
            offer, await _if_any(client, named) or await _if_any(client, f"{root}/props")
        )
    if dialect is VLLM:
        offer.opens_thought = await _opens_thought(client, served.id)
    if dialect is OLLAMA:
        shown = await _if_any(client, f"{root}/api/show", {"model": served.id})
        offer.sees = (
            "vision" in able if isinstance(able := shown.get("capabilities"), list) else None
        )
    if offer.sees is None:
        listed = served.inputs
        offer.sees = "image" in listed if listed else await sees(client, served.id, offer.dialect)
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
        # With Ollama's default tag, or Gemini's prefix.
        if not name or served.id in (name, f"{name}:latest", f"models/{name}"):
            return served
    for served in models:
        if served.id == name.rpartition(":")[0]:  # a router's policy, such as `:fastest`
            return served.model_copy(update={"id": name})
    offered = ", ".join(served.id for served in models[:20])
    raise ModelError(f"{client.name} has no model {name!r}. It serves {offered}.")


async def _if_any(client: Client, url: str, body: Json | None = None) -> Json:
    try:
        return await client.fetch(url, body)
    except TokendialError:
        return {}


async def _opens_thought(client: Client, model: str) -> dict[bool | None, bool]:
    """Without a reasoning parser, vLLM then sends a thought that only its end gives away."""
    root, opens = client.url.removesuffix("/v1"), {}
    for thinking in (None, True, False):
        options = {} if thinking is None else {"enable_thinking": thinking}
        asked = {"model": model, "messages": QUESTION, "chat_template_kwargs": options}
        if not (ids := (await _if_any(client, f"{root}/tokenize", asked)).get("tokens")):
            break
        spelt = await _if_any(client, f"{root}/detokenize", {"model": model, "tokens": ids})
        opens[thinking] = THINK.stage_after(str(spelt.get("prompt"))) == "thinking"
    return opens


def _read_properties(offer: Offer, properties: Json) -> None:
    """llama-server's defaults are its flags, or else what the GGUF file recommends."""
    with contextlib.suppress(ModelError):
        about = format_info(ChatTemplate(str(properties.get("chat_template") or "")))
        offer.thinking = {name: value for name, value in about.items() if name != "prompt_format"}
    match properties:
        case {"modalities": {"vision": bool(vision)}}:
            offer.sees = vision
    match properties:
        case {"default_generation_settings": {"n_ctx": int(context), "params": dict(values)}}:
            offer.context = context or None
            names = LLAMA_SERVER.dials
            with contextlib.suppress(InvalidRequest, KeyError, TypeError):
                rounded = {dial: round(values[names[dial]], 4) for dial in _SERVER_DEFAULTS}
                offer.defaults = Sampling.parse(rounded)
