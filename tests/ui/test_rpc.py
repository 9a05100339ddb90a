import asyncio
import json
import threading
from types import SimpleNamespace

from tokendial.ui.rpc import MAX_CALLS, MAX_THREADS, Rpc


async def ask(rpc, address, name):
    request = SimpleNamespace(scope={"tokendial.owner": address})
    message = json.dumps({"name": name, "args": {}, "visitor": "a" * 32})
    return json.loads(await rpc.answer(message, request))


def test_one_clients_slow_calls_hold_up_nobody_else():
    go_on, running = threading.Event(), []

    def slow(call):
        running.append(call)
        go_on.wait(60)

    async def crowd():
        rpc = Rpc()
        rpc.function("slow", slow)
        greedy = [asyncio.create_task(ask(rpc, "greedy", "slow")) for _ in range(MAX_CALLS)]
        while len(running) < MAX_THREADS:
            await asyncio.sleep(0.01)
        assert "Too many" in (await ask(rpc, "greedy", "ping"))["error"]
        assert await asyncio.wait_for(ask(rpc, "modest", "ping"), 30) == {"result": None}
        assert len(running) == MAX_THREADS
        go_on.set()
        return [*await asyncio.gather(*greedy), await ask(rpc, "greedy", "ping")]

    try:
        assert asyncio.run(crowd()) == [{"result": None}] * (MAX_CALLS + 1)
    finally:
        go_on.set()
