"""Calls to a model in another process, where a native fault cannot harm the app."""

import itertools
import logging
import threading
from collections.abc import Callable
from contextlib import closing
from queue import SimpleQueue
from typing import Any

from tokendial.core.errors import EngineUnavailable, TokendialError
from tokendial.engines.base import UNLOADED
from tokendial.engines.isolation.crashes import Crashed, cause_of
from tokendial.engines.isolation.link import Link
from tokendial.engines.isolation.messages import Answer, Call, Cancel, News, Open
from tokendial.engines.progress import Progress, Report
from tokendial.engines.stream import Stream, deliver


class ModelProcess:
    """If it dies, `on_crash` is told the cause before any caller or reader is."""

    def __init__(self, model: Open, report: Report, on_crash: Callable[[str], None]) -> None:
        self._report, self._on_crash = report, on_crash
        self._numbers = itertools.count(1)
        self._calls: dict[int, SimpleQueue[Answer | Progress]] = {}
        self._streams: dict[int, Stream] = {}
        self._lock = threading.Lock()
        self._ended: str | None = None
        """Why no more calls are taken."""
        try:
            self._link = Link(f"{model.kind}:{model.source}")
        except Crashed as crash:
            on_crash(str(crash))
            raise
        self._reader = threading.Thread(target=self._read, name="tokendial-news", daemon=True)
        self._reader.start()
        try:
            self.opened = self.call(model)
        except BaseException:
            self.close()
            raise

    @property
    def crash(self) -> str | None:
        """Why its process died, if it has."""
        return None if self._ended == UNLOADED else self._ended

    def close(self) -> None:
        self._end(UNLOADED)
        self._link.child.stop()
        self._reader.join()

    def call(self, call: Call, stream: Stream | None = None) -> Any:
        number, said = next(self._numbers), SimpleQueue[Answer | Progress]()
        with self._lock:
            if self._ended:
                raise self._farewell()
            self._calls[number] = said
            if stream:
                self._streams[number] = stream
        try:
            if stream:
                stream.on_end(lambda _: self._streams.pop(number, None))
                stream.on_end(lambda _: said.put(Answer(None)))  # its timeout ends the wait too
            self._link.send(number, call)
            if stream:
                stream.on_cancel(lambda: self._link.send(number, Cancel()))
            while isinstance(answer := said.get(), Progress):
                self._report(answer)
            if isinstance(answer.value, TokendialError):
                raise answer.value
            return answer.value
        finally:
            del self._calls[number]

    def _read(self) -> None:
        try:
            with closing(self._link.news()) as news:
                for number, item in news:
                    self._deliver(number, item)
        finally:
            if not self._ended and self._end(cause := cause_of(self._link.child)):
                self._on_crash(cause)
            for said in list(self._calls.values()):
                said.put(Answer(self._farewell()))
            for stream in list(self._streams.values()):
                stream.fail(self._farewell())

    def _deliver(self, number: int, news: News) -> None:
        if isinstance(news, Answer | Progress):
            if said := self._calls.get(number):
                said.put(news)
        elif isinstance(news, logging.LogRecord):
            logging.getLogger(news.name).handle(news)
        elif stream := self._streams.get(number):
            deliver(news, stream)

    def _farewell(self) -> EngineUnavailable:
        return Crashed(self.crash) if self.crash else EngineUnavailable(UNLOADED)

    def _end(self, reason: str) -> bool:
        """Take no more calls. Returns whether this is the first reason given."""
        with self._lock:
            self._ended = self._ended or reason
            return self._ended is reason
