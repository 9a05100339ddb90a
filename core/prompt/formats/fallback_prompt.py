"""Tools for a model whose prompt format has no place for them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from tokendial.core.families import HERMES
from tokendial.core.messages import Message, ToolCall
from tokendial.core.prompt.formats.turns import calls_as_text
from tokendial.core.tools.styles import CallStyle

STYLE = HERMES

_LESSON = """\
You can call these functions:
{tools}

To call one, reply in this form, and the result will follow:
{example}

Once you have the result, or if no function is needed, answer in plain words."""
# With less than these two reminders, SmolLM2-1.7B makes the same call again and again.
_FOLLOW_UP = "Now answer my question in plain words, unless you need something more."


def with_tool_prompt(
    messages: Sequence[Message], tools: Sequence[Mapping[str, Any]]
) -> list[Message]:
    """The conversation with its tools, calls and results as ordinary text."""
    plain: list[Message] = []
    names: dict[str | None, str] = {}
    for are_results, run in groupby(messages, lambda message: message.role == "tool"):
        if are_results:
            # In words, because a small model copies tags into its answer.
            results = (
                f"{names.get(m.tool_call_id, 'The call')} returned: {m.content}" for m in run
            )
            plain.append(Message("user", "\n".join([*results, _FOLLOW_UP])))
        else:
            turns = list(run)
            names = {call.id: call.name for turn in turns for call in turn.tool_calls}
            plain += (calls_as_text(STYLE, turn) if tools else _in_words(turn) for turn in turns)
    return with_lesson(plain, tools, STYLE)


def with_lesson(
    messages: Sequence[Message], tools: Sequence[Mapping[str, Any]], style: CallStyle
) -> list[Message]:
    """The conversation with a system prompt that lists the tools and shows how to call one."""
    if not tools:
        return list(messages)
    lesson = _LESSON.format(
        tools="\n".join(json.dumps(dict(tool), ensure_ascii=False) for tool in tools),
        example=style.write([ToolCall("", "FUNCTION", '{"PARAMETER": VALUE}')]),
    )
    if messages[0].role == "system":
        return [Message("system", f"{messages[0].content}\n\n{lesson}"), *messages[1:]]
    return [Message("system", lesson), *messages]


def _in_words(message: Message) -> Message:
    """A model that may not call is not shown the form of a call, which it would imitate."""
    if not message.tool_calls:
        return message
    calls = [f"Let me call {c.name} with {c.arguments or '{}'}." for c in message.tool_calls]
    text = "\n".join(filter(None, [message.content, *calls]))
    return replace(message, content=text, tool_calls=())
