"""Tools for a model whose prompt format has no place for them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from tokendial.core.messages import Message
from tokendial.core.tools.styles import HERMES

STYLE = HERMES
"""The style that most models have met in training."""

_LESSON = """\
You can call these functions:
{tools}

To call one, reply in this form, and the result will follow:
{example}"""
_FOLLOW_UP = "Use this to answer my question."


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
            plain += (_calls_as_text(turn, may_call=bool(tools)) for turn in turns)
    if not tools:
        return plain
    lesson = _LESSON.format(
        tools="\n".join(json.dumps(dict(tool), ensure_ascii=False) for tool in tools),
        example=STYLE.write("FUNCTION", '{"PARAMETER": VALUE}'),
    )
    if plain[0].role == "system":
        lesson = f"{plain.pop(0).content}\n\n{lesson}"
    return [Message("system", lesson), *plain]


def _calls_as_text(message: Message, *, may_call: bool) -> Message:
    """A model that may not call is not shown the form of a call, which it would imitate."""
    if not message.tool_calls:
        return message
    write = STYLE.write if may_call else "Let me call {} with {}.".format
    calls = [write(call.name, call.arguments or "{}") for call in message.tool_calls]
    text = "\n".join(filter(None, [message.content, *calls]))
    return replace(message, content=text, tool_calls=())
