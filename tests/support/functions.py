"""Functions to offer as tools, some of which misbehave."""

import os
import time
from pathlib import Path
from typing import Literal

print("A module may print as it is imported.")


def add(a: int, b: int = 1) -> int:
    """Add two numbers.

    Args:
        a: The first.
        b: The second.
    """
    print("And so may a tool.")
    return a + b


async def get_weather(city: str, unit: Literal["C", "F"] = "C") -> dict:
    """The weather now."""
    return {"city": city, "temperature": f"21 °{unit}"}


def note(path: str) -> str:
    """Leave a mark for each time that it runs."""
    with Path(path).open("a", encoding="ascii") as file:
        file.write("x")
    return "noted"


def echo(text: str, times: int = 1) -> str:
    return text * times


def sleep() -> None:
    time.sleep(600)


def spin() -> int:
    """It never lets go of the GIL."""
    return 9 ** (9**9)


def fail() -> None:
    raise LookupError("no such city")


def crash() -> None:
    os._exit(1)
