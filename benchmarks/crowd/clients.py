"""The crowd. Each client keeps asking about a code of its own, which the model tends to repeat."""

import asyncio
import random
import re
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field

from benchmarks.crowd.protocols import PROTOCOLS, Crashed, Refused, Visit

MANNERS = {"read": 14, "cancel": 2, "drop": 3, "never read": 1}
TIMEOUT = 300
"""Seconds after which an exchange counts as hung."""
CODE = re.compile(r"Z\d{6}")


@dataclass
class Tally:
    outcomes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By protocol and by how the exchange ended."""
    echoes: int = 0
    """Replies that held their own client's code, which shows that a stray one would be seen."""
    faults: list[str] = field(default_factory=list)


async def crowd(
    addresses: Mapping[str, str], clients: int, seconds: float, kills: Sequence[float] = ()
) -> Tally:
    """No exchange starts after `seconds`, and each one is waited for.

    `kills` gains the time at which the model's process is killed. Only an exchange that was under
    way then, or began within a second, may be told of a crash.
    """
    tally, deadline = Tally(), time.monotonic() + seconds
    codes = [f"Z{number}" for number in random.Random(0).sample(range(10**5, 10**6), clients)]

    async def exchange(number: int, manner: str, dice: random.Random) -> str:
        # Only Linux answers on every loopback address.
        source = f"127.0.0.{1 + number % 50 * (sys.platform == 'linux')}"
        text = f"Who is {codes[number]}?"
        visit = Visit(addresses, source, text, manner == "cancel")
        said, leave_after = [], dice.randint(1, 3) if manner == "drop" else None
        try:
            async with aclosing(PROTOCOLS[number % len(PROTOCOLS)](visit)) as pieces:
                async for piece in pieces:
                    said.append(piece)
                    if manner == "never read":
                        await asyncio.sleep(min(30, seconds / 4))
                    if manner == "never read" or len(said) == leave_after:
                        return "left"
            return "whole"
        finally:
            seen = set(CODE.findall("".join(said)))
            tally.echoes += codes[number] in seen
            if strays := seen & set(codes) - {codes[number]}:
                tally.faults.append(f"Client {number} was told another's code: {strays}")

    async def client(number: int) -> None:
        dice, protocol = random.Random(number), PROTOCOLS[number % len(PROTOCOLS)].__name__
        await asyncio.sleep(dice.uniform(0, 2))
        while time.monotonic() < deadline:
            (manner,) = dice.choices(list(MANNERS), list(MANNERS.values()))
            began = time.monotonic()
            try:
                outcome = await asyncio.wait_for(exchange(number, manner, dice), TIMEOUT)
            except Refused:
                outcome = "refused"
                await asyncio.sleep(dice.uniform(1, 10))
            except Exception as error:
                if isinstance(error, Crashed) and kills and kills[-1] > began - 1:
                    outcome = "crashed"
                else:
                    outcome = "fault"
                    tally.faults.append(f"{protocol}, {manner}: {error!r}")
                await asyncio.sleep(1)
            tally.outcomes[protocol, outcome] += 1

    await asyncio.gather(*map(client, range(clients)))
    return tally
