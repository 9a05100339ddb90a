"""Makes what reads or deletes a conversation mind the reply that is being written in it."""

from collections.abc import Awaitable, Callable
from typing import Any

from tokendial.ui.rpc import Call, Json, Rpc


def naming_run(rpc: Rpc, view: Callable[[Call], Json]) -> Callable[[Call], Awaitable[Json]]:
    """`view`, with the run that a tab must follow to see the rest."""

    async def function(call: Call) -> Json:
        topic = str(call.args.get("conversation"))
        # One that ends during the reading may have been read unfinished, so it counts too.
        before = rpc.runs.about(call.owner, topic)
        found = await rpc.in_thread(call.client, lambda: view(call))
        return found | {"run": rpc.runs.about(call.owner, topic) or before}

    return function


def after_run(rpc: Rpc, change: Callable[[Call], Any]) -> Callable[[Call], Awaitable[Any]]:
    """`change`, once the reply has been stopped and stored, so that it can be put back whole."""

    async def function(call: Call) -> Any:
        await rpc.runs.finish(call.owner, str(call.args.get("conversation")))
        return await rpc.in_thread(call.client, lambda: change(call))

    return function
