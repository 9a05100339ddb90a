"""What Anthropic's clients send, and the engine request that it stands for."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import ConfigDict, Field

from tokendial.core.dials import MANY
from tokendial.core.errors import InvalidRequest
from tokendial.core.messages import MAX_MESSAGES, Message
from tokendial.core.request import Request
from tokendial.core.tools.offer import MAX_TOOLS
from tokendial.core.validation import Items
from tokendial.engines.base import EngineInfo
from tokendial.servers.ignored import Ignored
from tokendial.servers.protocols.anthropic.content import InputMessage, Parts
from tokendial.servers.protocols.common.bodies import ConversationBody
from tokendial.servers.protocols.common.objects import FreeForm, Json, Object
from tokendial.servers.protocols.common.tools import Function, not_built_in, tool_fields
from tokendial.servers.protocols.common.turns import Turns


class ClientTool(Function):
    labels = ("type",)

    parameters: dict[str, Any] = Field(alias="input_schema")
    """A JSON schema. The input is held to it token by token."""

    @classmethod
    def respelt(cls, values: Json) -> Json:
        if (kind := values.get("type", "custom")) != "custom":
            raise not_built_in(kind, "tools")
        return values


class ClientToolChoice(Object):
    within = "tool_choice"

    type: Literal["auto", "any", "tool", "none"] = "auto"
    name: str = ""
    disable_parallel_tool_use: bool = False


class Thinking(Object):
    within = "thinking"

    type: Literal["enabled", "adaptive", "between_tools", "disabled"] = "disabled"
    budget_tokens: int | None = Field(default=None, ge=0, le=MANY)


class OutputFormat(Object):
    within = "output_config"

    type: Literal["json_schema"]
    definition: FreeForm[dict[str, Any]] = Field(alias="schema")


class OutputConfig(Object):
    within = "output_config"

    effort: str | None = None
    """Passed to a chat template that knows this level."""
    format: OutputFormat | None = None


class MessagesBody(ConversationBody):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 32}]
        }
    )

    messages: Items[InputMessage] = Field(min_length=1, max_length=MAX_MESSAGES)
    """If the last is the assistant's, the reply goes on from its text."""
    system: Parts = []
    tools: FreeForm[Items[ClientTool]] = Field(default=[], max_length=MAX_TOOLS)
    tool_choice: ClientToolChoice = ClientToolChoice()
    thinking: Thinking = Thinking()
    """Off unless it is asked for, if the model has such a switch."""
    output_config: OutputConfig = OutputConfig()

    @classmethod
    def respelt(cls, values: Json) -> Json:
        if "output_format" in values and "output_config" not in values:  # its name as a beta
            values["output_config"] = {"format": values.pop("output_format")}
        return super().respelt(values)

    def request(self, owner: str) -> tuple[Request, str]:
        """Also the prefill, which the answer is not to repeat."""
        messages, prefill = self._messages(), ""
        if messages[-1].role == "assistant":
            earlier, prefill = self._continued(messages)
            messages = list(earlier)
        choice, form = self.tool_choice, self.output_config.format
        request = self._chat_request(
            messages,
            self.max_tokens,
            form.definition if form else None,
            reply_start=prefill or self.reply_start,
            owner=owner,
            **tool_fields(
                self.tools,
                choice.type if choice.type == "auto" or choice.type == "none" else "required",
                [choice.name] if choice.type == "tool" else None,
                parallel=not (choice.disable_parallel_tool_use or choice.type == "tool"),
            ),
        )
        return request, prefill

    def with_thinking(self, request: Request, model: EngineInfo, ignored: Ignored) -> Request:
        """Clients ask every model to think, so what this one cannot do is no error."""
        options: Json = {}
        on, budget = self.thinking.type != "disabled", request.thinking_budget
        if model.thinking_switch:
            options["enable_thinking"] = on
        elif "thinking" in self.model_fields_set and on != model.thinks:
            ignored.add(["thinking"])
        if (effort := self.output_config.effort) in model.efforts:
            options["reasoning_effort"] = effort
        elif effort:
            ignored.add(["effort"], "output_config")
        if on and model.thinks and self.thinking.budget_tokens is not None:
            if "thinking_budget" in model.features:
                budget = self.thinking.budget_tokens
            else:
                ignored.add(["budget_tokens"], "thinking")
        options |= request.template_options
        return replace(request, template_options=options, thinking_budget=budget)

    def _messages(self) -> list[Message]:
        turns = Turns()
        if any(self.system):
            turns.say("system", self.system)
        for message in self.messages:
            message.add_to(turns)
        if not (messages := turns.messages()):
            raise InvalidRequest("The messages have no content.", "messages")
        return messages
