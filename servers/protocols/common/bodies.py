"""The fields that steer a reply, whichever API asks for it."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Field
from pydantic.json_schema import SkipJsonSchema

from tokendial.core.constraint import Constraint
from tokendial.core.dials import MANY, MOST_BIASES, Phrase, Sampling
from tokendial.core.errors import InvalidRequest
from tokendial.core.messages import Message
from tokendial.core.request import Request
from tokendial.core.tokenizer import Tokenizer
from tokendial.core.validation import Items, at_most
from tokendial.engines.base import Engine
from tokendial.servers.protocols.common.objects import FreeForm, Json, Object, TokenId, one_of
from tokendial.servers.protocols.common.spellings import respell

Schema = Mapping[str, Any]
Bias = Annotated[float, Field(ge=-100, le=100)]
ANY_OBJECT: Schema = {"type": "object"}


class Body(Object, Sampling):
    """Every dial, and the constraints."""

    model_config = Object.model_config

    model: str | None = None
    """An id from `/v1/models`, its source, or an alias. Unset, the default model answers."""
    stream: bool = False
    json_schema: FreeForm[dict[str, Any]] | None = None
    """Hold the answer to JSON that fits this schema."""
    regex: str | None = None
    """Hold the answer to this regular expression."""
    choice: Items[str] | None = None
    """Hold the answer to one of these."""
    grammar: str | None = None
    """Hold the answer to this grammar, in GBNF or in Lark."""
    min_tokens: int = Field(default=0, ge=0, le=MANY)
    """No end token or stop string ends the reply before it has this many tokens."""
    stop_token_ids: Items[TokenId] = Field(default=[], max_length=256)
    skip_special_tokens: bool = True
    """Leave control tokens out of the text."""
    text_bias: SkipJsonSchema[Annotated[dict[Phrase, Bias], at_most(MOST_BIASES)]] = {}

    @classmethod
    def respelt(cls, values: Json) -> Json:
        return respell(values)

    async def biased(self, requests: Sequence[Request], engine: Engine) -> Sequence[Request]:
        """With the part of `logit_bias` that was given as text."""
        if not self.text_bias:
            return requests
        if not engine.tokenizer:
            message = "This model's tokenizer is out of reach, so logit_bias takes only token ids."
            raise InvalidRequest(message, "logit_bias")
        bias = await asyncio.to_thread(self._bias_in_ids, engine.tokenizer)
        return [replace(request, sampling=bias.over(request.sampling)) for request in requests]

    def _bias_in_ids(self, tokenizer: Tokenizer) -> Sampling:
        spelt = {
            token: bias
            for text, bias in self.text_bias.items()
            for token in tokenizer.encode_continuation(text)
        }
        return Sampling.parse({"logit_bias": spelt | dict(self.logit_bias)})

    def _request(
        self, prompt: Any, max_tokens: int | None, schema: Schema | None, **fields: Any
    ) -> Request:
        """`schema` is the one from the API's own field."""
        if self.json_schema is not None and schema not in (None, ANY_OBJECT, self.json_schema):
            raise InvalidRequest("This request has two JSON schemas. Send one.", "json_schema")
        held = (self.regex, self.choice, self.grammar) != (None, None, None)
        return Request(
            prompt,
            Sampling.parse(self.given() | {"max_tokens": max_tokens}),
            json_schema=schema if self.json_schema is None else self.json_schema,
            constraint=Constraint(regex=self.regex, choice=self.choice, grammar=self.grammar)
            if held
            else None,
            min_tokens=self.min_tokens,
            stop_token_ids=tuple(self.stop_token_ids),
            skip_special_tokens=self.skip_special_tokens,
            **fields,
        )


class ConversationBody(Body):
    """What also holds where the prompt goes through a chat template."""

    chat_template_kwargs: FreeForm[dict[str, Any]] = {}
    """Variables for the model's chat template, such as `enable_thinking`."""
    thinking_budget: int | None = Field(
        default=None,
        ge=-1,
        validation_alias=AliasChoices(
            *("thinking_budget", "thinking_token_budget"),
            *("thinking_budget_tokens", "reasoning_budget_tokens"),
        ),
    )
    """The most tokens that the model may think for. -1 is no limit."""
    reply_start: Annotated[str | Items[TokenId], one_of("text or token ids")] = ""
    """How the reply must begin. It is part of the content that comes back."""
    overflow: Literal["refuse", "drop_oldest"] = "refuse"
    """What happens when the messages do not fit the context."""

    def _chat_request(
        self,
        messages: Sequence[Message],
        max_tokens: int | None,
        schema: Schema | None,
        effort: str | None = None,
        **fields: Any,
    ) -> Request:
        options = (
            {"reasoning_effort": effort, "enable_thinking": effort != "none"} if effort else {}
        )
        own = {
            "reply_start": self.reply_start,
            "overflow": self.overflow,
            "template_options": options | self.chat_template_kwargs,
            "thinking_budget": None if self.thinking_budget == -1 else self.thinking_budget,
        }
        return self._request(messages, max_tokens, schema, **own | fields)

    def _continued(self, messages: Sequence[Message]) -> tuple[Sequence[Message], str]:
        """The conversation before its last turn, and that turn's text, for the reply to go on."""
        *earlier, last = messages
        if last.role != "assistant" or last.tool_calls or self.reply_start or not earlier:
            raise InvalidRequest(
                "To continue a reply, end the messages with a question and then the assistant's "
                "text. Leave out its tool calls, and reply_start.",
                "messages",
            )
        return earlier, last.content
