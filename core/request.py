"""What a caller asks of an engine."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, cast

from tokendial.core.constraint import Constraint
from tokendial.core.dials import Sampling
from tokendial.core.errors import InvalidRequest
from tokendial.core.images import Image, images_from
from tokendial.core.messages import Message
from tokendial.core.unicode import clean_fields

MAX_ALTERNATIVES = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Scoring:
    """Asks how likely the model finds its own input: the prompt, then `reply_start`."""

    last: int | None = None
    """Score only this many tokens, at the end of the input."""
    logits: bool = False
    """Also return each position's whole row of logits: 4 bytes times the vocabulary."""


@dataclass(frozen=True, slots=True)
class Request:
    """One reply to generate. Engines hold no conversation, so a request carries all of it."""

    prompt: Sequence[Message] | str | Sequence[int]
    """Messages go through the model's prompt format. Text and token ids are used as they are."""
    sampling: Sampling = field(default_factory=Sampling)
    _: KW_ONLY
    reply_start: str | Sequence[int] = ()
    """How the reply must begin. Ids replay a reply exactly; text may be tokenised differently."""
    images: Sequence[Image] = ()
    """For a prompt of token ids that `Started` gave: the pictures whose places those hold."""
    template_options: Mapping[str, Any] = field(default_factory=dict)
    """Variables for the chat template, such as `enable_thinking`."""
    thinking_budget: int | None = None
    """The most tokens that the model may think for. Then its thought is closed, and it answers."""
    prompt_format: str | None = None
    """A built-in format to use in place of the model's own, such as `alpaca`."""
    overflow: Literal["refuse", "drop_oldest"] = "refuse"
    """What happens when messages do not fit the context."""

    tools: Sequence[Mapping[str, Any]] = ()
    """Functions the model may call, each with `name`, `description` and `parameters`."""
    tool_choice: Literal["auto", "none", "required"] = "auto"
    """To force one function, offer only that one, with `required`."""
    parallel_tool_calls: bool = True
    json_schema: Mapping[str, Any] | None = None
    """The answer must be JSON that fits this schema."""
    constraint: Constraint | None = None
    """Or it must match a regular expression, be one of some choices, or fit a grammar."""
    min_tokens: int = 0
    """No end token or stop string ends the reply before it has this many tokens."""
    stop_token_ids: Sequence[int] = ()
    """Tokens that end the reply, beside the model's own."""

    logprobs: int | None = None
    """Report each token's log-probability, before any dial, with this many alternatives."""
    score: Scoring | None = None
    prefill_only: bool = False
    """Read the input, to score it or to have it cached, and generate nothing."""
    background: bool = False
    """With `prefill_only`: read only while no other request is there, and only if much of the
    input is not cached yet."""
    skip_special_tokens: bool = True

    choice: int = 0
    """Which of several replies to one prompt and seed this is. Each choice draws differently."""
    owner: str = ""
    """Who is asking. Limits and fair queueing count by it, and a shared app keeps each owner's
    cached prefixes private. What the empty owner, the app itself, has cached serves everyone."""
    timeout: float | None = None
    """Seconds for the whole reply, queueing included."""

    def __post_init__(self) -> None:
        if not isinstance(self.prompt, str):
            if not self.prompt:
                raise InvalidRequest("The prompt is empty: send at least one message.", "prompt")
            kind = Message if self.messages else int
            if not all(isinstance(item, kind) for item in self.prompt):
                raise InvalidRequest("A prompt is text, Messages or token ids.", "prompt")
        if self.logprobs is not None and not 0 <= self.logprobs <= MAX_ALTERNATIVES:
            raise InvalidRequest(f"logprobs is between 0 and {MAX_ALTERNATIVES}.", "logprobs")
        if (budget := self.thinking_budget) is not None and (type(budget) is not int or budget < 0):
            raise InvalidRequest(
                "thinking_budget is a number of tokens, from 0.", "thinking_budget"
            )
        if type(self.min_tokens) is not int or self.min_tokens < 0:
            raise InvalidRequest("min_tokens is a number of tokens, from 0.", "min_tokens")
        if self.constraint is not None and not isinstance(self.constraint, Constraint):
            raise InvalidRequest("Write a constraint as Constraint(regex=...).", "constraint")
        if self.constraint and self.json_schema is not None:
            raise InvalidRequest(
                "Give a JSON schema or another constraint, not both.", "constraint"
            )
        if self.background and (self.score or not self.prefill_only):
            raise InvalidRequest("background needs prefill_only, and no score.", "background")
        if self.tool_choice == "required" and not self.tools:
            raise InvalidRequest("A tool call is required, but no tools are given.", "tool_choice")
        if self.images != ():
            object.__setattr__(self, "images", images_from(self.images))
        if self.images and (self.messages or isinstance(self.prompt, str)):
            raise InvalidRequest("Put the pictures in a message: Message(images=...).", "images")
        texts = (name for name in ("prompt", "reply_start") if isinstance(getattr(self, name), str))
        clean_fields(self, *texts, "template_options", "tools", "json_schema")

    @property
    def messages(self) -> Sequence[Message]:
        """The conversation, or nothing if the prompt is raw text or ids."""
        is_chat = bool(self.prompt) and isinstance(self.prompt[0], Message)
        return cast("Sequence[Message]", self.prompt) if is_chat else ()

    @property
    def constrained(self) -> bool:
        """Whether the form of the answer is laid down."""
        return self.json_schema is not None or self.constraint is not None

    @property
    def has_images(self) -> bool:
        return bool(self.images) or any(message.images for message in self.messages)

    @property
    def turn(self) -> int:
        """How many times the user has spoken. One seed draws differently on each turn."""
        return sum(message.role == "user" for message in self.messages)
