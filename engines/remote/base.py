"""What the engines that speak HTTP share."""

import asyncio
import threading
from abc import abstractmethod

from tokendial.engines.base import Engine, EngineInfo
from tokendial.engines.options import EngineOptions
from tokendial.engines.remote.client import Client
from tokendial.engines.remote.relay import Relay


class HttpEngine(Engine):
    """One thread and one pool of connections carry all of a server's replies."""

    def __init__(self, url: str, options: EngineOptions) -> None:
        self._client = Client(url, options)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="tokendial-remote", daemon=True
        )
        self._thread.start()
        self._relay = Relay(self._loop)
        try:
            self.info = self._relay.call(self._connect())
        except BaseException:
            self.close()
            raise

    @abstractmethod
    async def _connect(self) -> EngineInfo:
        """Ask the server what it is and what it serves."""

    def close(self) -> None:
        if self._relay.close():
            self._relay.call(self._client.close())
            self._relay.call(self._loop.shutdown_asyncgens())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
