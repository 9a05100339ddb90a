"""How a model inside another program tells the tests what it was asked and how far it got."""

import json
import os
from pathlib import Path

VARIABLE = "TOKENDIAL_TEST_JOURNAL"


def record(**entry):
    with Path(os.environ[VARIABLE]).open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")


def entries(path):
    lines = path.read_text("utf-8").split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]
