import asyncio

from tokendial.ui.lab.lenses import Lenses
from tokendial.ui.wire import Call

WINDOW = 2 * 4 * 49_152


def test_memory_is_bounded_for_each_visitor_and_for_all(lab):
    lenses = Lenses(lab.catalog, memory=3 * WINDOW)

    async def look(owner, token, **more):
        replay = {"model": "", "prompt_ids": [1], "ids": [token, 5]}
        args = {"replay": replay, "index": 0, "dials": {}, **more}
        return await lenses.look(Call(owner=owner, client="one network", args=args))

    async def visit():
        for token in range(100, 104):
            await look("ann", token, recorded=[])
        assert lenses.bytes == 2 * WINDOW
        assert await look("bob", 103) == {"needs": [0, 2]}
        for owner in ("bob", "cy"):
            await look(owner, 100, recorded=[])
        assert lenses.bytes == 3 * WINDOW
        assert "needs" in await look("ann", 102)
        assert "bars" in await look("ann", 103)

    asyncio.run(visit())
