import asyncio
from types import SimpleNamespace

from tokendial.ui.rpc import MAX_CALLS, Rpc


def test_one_client_cannot_take_every_thread():
    async def nobody(request):
        return None

    def ask(rpc, address):
        app = SimpleNamespace(get_current_user=nobody)
        request = SimpleNamespace(scope={"tokendial.owner": address}, app=app)
        return rpc._call({"name": "ping", "args": {}, "visitor": "a" * 32}, request)

    async def crowd():
        rpc = Rpc()
        calls = [ask(rpc, "greedy") for _ in range(MAX_CALLS + 1)]
        return [*await asyncio.gather(*calls, ask(rpc, "modest")), await ask(rpc, "greedy")]

    *served, refused, other, later = asyncio.run(crowd())
    assert "Too many" in refused["error"]
    assert [*served, other, later] == [{"result": None}] * (MAX_CALLS + 2)
