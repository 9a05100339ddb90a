"""Python functions as tools, and `engine.chat` running them."""

import asyncio
import functools
import sys
import threading

import pytest
from pydantic import BaseModel

from tests.support import functions
from tests.ui.parrot import Parrot, requests
from tokendial.core import InvalidRequest
from tokendial.engines.tools.functions import MAX_RUNNING, function_tool
from tokendial.engines.tools.options import ToolLimits
from tokendial.engines.tools.tool import Result, run

LIMITS = ToolLimits(tool_result_size=100)
PARROT = Parrot("handy")


class Place(BaseModel):
    city: str


def test_the_schema_comes_from_the_signature_and_the_docstring():
    assert function_tool(functions.add).schema == {
        "name": "add",
        "description": "Add two numbers.",
        "parameters": {
            "type": "object",
            "properties": {
                "a": {"type": "integer", "description": "The first."},
                "b": {"type": "integer", "description": "The second.", "default": 1},
            },
            "required": ["a"],
            "additionalProperties": False,
        },
    }


def leave():
    sys.exit(3)


def visit(place: Place):
    return place.city.upper()


@pytest.mark.parametrize(
    ("function", "arguments", "result"),
    [
        (functions.add, '{"a": "2", "b": 3}', Result("5")),
        (functools.partial(functions.add, b=10), '{"a": 2}', Result("12")),
        (
            functions.get_weather,
            '{"city": "北京"}',
            Result('{"city":"北京","temperature":"21 °C"}'),
        ),
        (visit, '{"place": {"city": "Oslo"}}', Result("OSLO")),
        (functions.add, "{}", Result("Error: a: Missing required argument", failed=True)),
        (functions.add, "[1", Result("Error: The arguments are not a JSON object.", failed=True)),
        (functions.fail, "", Result("Error: LookupError: no such city", failed=True)),
        (leave, "{}", Result("Error: SystemExit: 3", failed=True)),
        (
            functions.echo,
            '{"text": "ab", "times": 1000}',
            Result("ab" * 50 + "\n[1,900 more characters were cut off.]"),
        ),
    ],
)
def test_whatever_happens_there_is_a_result(function, arguments, result):
    assert run(function_tool(function), arguments, LIMITS) == result


def test_calls_that_hang_are_given_up_and_do_not_pile_up():
    released = threading.Event()

    def hang():
        released.wait()

    tool, limits = function_tool(hang), ToolLimits(tool_timeout=0.001)
    results = [run(tool, "{}", limits).text for _ in range(MAX_RUNNING + 1)]
    released.set()
    assert results[0] == "Error: The tool did not finish within 0.001 seconds."
    assert results[-1] == "Error: The tool is busy with too many other calls."


def opaque(lock: threading.Event): ...
def positional(a, /): ...


@pytest.mark.parametrize(
    ("function", "cause"), [(lambda: 1, "a name"), (opaque, "no schema"), (positional, "by name")]
)
def test_a_function_that_cannot_be_a_tool_is_refused(function, cause):
    with pytest.raises(InvalidRequest, match=cause):
        function_tool(function)


@pytest.mark.parametrize("chat", [PARROT.chat, lambda *a, **k: asyncio.run(PARROT.achat(*a, **k))])
def test_chat_runs_functions_and_answers_from_their_results(chat):
    asked = 'get_weather({"city": "Oslo"})\nadd({"a": 2})'
    reply = chat(asked, tools=[functions.add, functions.get_weather], tool_choice="required")
    assert reply.text == "3"
    assert [(m.role, m.content[:14]) for m in reply.tool_turns] == [
        ("assistant", ""),
        ("tool", '{"city":"Oslo"'),
        ("tool", "3"),
    ]
    assert requests[-1].messages[1:] == reply.tool_turns
    assert requests[-1].tool_choice == "auto"


def test_tools_given_as_dicts_come_back_unrun_and_so_do_calls_beside_them(tmp_path):
    asked = f'note({{"path": "{tmp_path.as_posix()}/ran"}})\nlook({{}})'
    reply = PARROT.chat(asked, tools=[functions.note, {"name": "look"}])
    assert [call.name for call in reply.tool_calls] == ["note", "look"]
    assert PARROT.chat(asked.replace("look({})", "<cut>"), tools=[functions.note]).tool_calls
    assert not (tmp_path / "ran").exists()


def test_the_loop_ends_at_its_limit():
    def again():
        return "again({})"

    reply = PARROT.chat("again({})", tools=[again], tool_steps=3)
    assert len(reply.tool_turns) == 6
    assert [notice.code for notice in reply.notices] == ["tool_steps"]
    assert requests[-1].tool_choice == "none"
