"""What each kind of OpenAI-compatible server honours. They all ignore unknown fields silently."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tokendial.engines.base import DEFAULT_DIALS
from tokendial.engines.remote.dials import Names, same


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    name: str
    dials: Names
    """Stop strings are always honoured. Unless they are named here, only we look for them."""
    off: Mapping[str, Any] = field(default_factory=dict)
    """Its way to turn a dial off, where that is not our neutral value."""
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Sent with every request."""
    continuing: Mapping[str, Any] | None = None
    """What makes it continue a last assistant message. `None` if nothing does."""
    logprobs: bool | None = None
    """`None` where that depends on its version or flags, so that one must try."""
    raw_text: bool = True
    template_options: bool = True
    """Without them, `reasoning_effort` is a field of the request."""
    effort_none: bool = False
    """Whether an effort of `none` turns any model's thinking off."""
    special_tokens: bool = False
    """Whether it reads `skip_special_tokens`."""
    tool_choice: bool = True


_COMMON = same("temperature", "top_p", "max_tokens", "seed")
_PENALTIES = same("presence_penalty", "frequency_penalty")
_USUAL_EXTRAS = same("top_k", "min_p", "repetition_penalty", "ignore_eos")

LLAMA_SERVER = Dialect(
    name="llama-server",
    dials=same(*sorted(DEFAULT_DIALS - {"ngram_penalty", "banned_words", "stop"}))
    | {"repetition_penalty": "repeat_penalty"},
    extras={"timings_per_token": True},  # token counts, even for a reply that we cut short
    continuing={},
    logprobs=True,
)
VLLM = Dialect(
    name="vLLM",
    dials=_COMMON | _PENALTIES | _USUAL_EXTRAS | same("logit_bias"),
    off={"top_k": -1},
    extras={
        "max_tokens": None,  # left out, it is 16 for raw text
        "stream_options": {"include_usage": True, "continuous_usage_stats": True},
    },
    continuing={"continue_final_message": True, "add_generation_prompt": False},
    logprobs=True,
    special_tokens=True,
)
SGLANG = Dialect(
    name="SGLang",
    dials=_COMMON | _PENALTIES | _USUAL_EXTRAS | same("stop", "logit_bias"),
    off={"top_k": -1},
    continuing={"continue_final_message": True},
    special_tokens=True,
)
# It accepts the presence and frequency penalties and never reads them. Given a stop string, it
# stops at every token that contains it, and not at all if the string takes several tokens.
LMDEPLOY = Dialect(
    name="LMDeploy", dials=_COMMON | _USUAL_EXTRAS, continuing={}, special_tokens=True
)
# Its /completions applies the chat template, so text cannot reach the model as it is.
OLLAMA = Dialect(
    name="Ollama",
    dials=_COMMON | _PENALTIES | same("stop"),
    raw_text=False,
    template_options=False,
    effort_none=True,
    tool_choice=False,
)
STANDARD = Dialect(
    name="OpenAI-compatible",
    dials=_COMMON | _PENALTIES | same("stop", "logit_bias"),
    off={"presence_penalty": None, "frequency_penalty": None},
    template_options=False,
)

BY_OWNER = {"llamacpp": LLAMA_SERVER, "vllm": VLLM, "sglang": SGLANG, "lmdeploy": LMDEPLOY}
"""By `owned_by` in the list of models. Ollama puts the model's publisher there."""
