import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs" / "protocols"
PORTS = {"7860": "page", "8888": "api", "8766": "ws", "8765": "duplex", "5050": "tcp"}


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("sse", "Paris"),
        ("websocket", r"\w.*\n.*\w"),
        ("duplex", r"story +\(listening\)"),
        ("ws", r"cold .+'completion_tokens'"),
        ("tcp", r"\w"),
        ("responses", "Rome"),
        ("anthropic", "Paris"),
        ("status", r"'ok'.*streams_running"),
    ],
)
@pytest.mark.slow
def test_the_example_runs(terse, capsys, page, printed):
    [code] = re.findall(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text("utf-8"), re.S)
    for port, role in PORTS.items():
        code = re.sub(rf"\b{port}\b", terse.addresses[role].rpartition(":")[2], code)
    exec(code, names := {})
    if "client" in names:
        names["client"].close()
    output = capsys.readouterr().out
    assert re.search(printed, output, re.S), output
    assert "[error]" not in output
