"""`GET /metrics`: queue, streams, tokens, latency and cache hits, as Prometheus text."""

from fastapi import APIRouter
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from starlette.responses import PlainTextResponse, Response

from tokendial.core.events import Finish
from tokendial.engines.catalog import Catalog
from tokendial.engines.stream import Outcome
from tokendial.servers.middleware.limits import Connections

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 120, 300)
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Metrics:
    """Counts every reply of a catalog, whichever face asked. Its work is once a reply."""

    def __init__(self, catalog: Catalog, connections: Connections) -> None:
        self._catalog = catalog
        self._registry = registry = CollectorRegistry()

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(name, meaning, ["model"], "tokendial", registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, ["model", *labels], "tokendial", registry=registry)

        def seconds(name: str, meaning: str) -> Histogram:
            return Histogram(
                name, meaning, ["model"], "tokendial", registry=registry, buckets=SECONDS
            )

        self._loaded = gauge("model_loaded", "1 if the model is in memory.")
        self._running = gauge("streams_running", "Replies being generated.")
        self._queued = gauge("streams_queued", "Replies waiting for room in the batch.")
        self._replies = counter("replies", "Replies by finish reason or error code.", "outcome")
        self._prompt = counter("prompt_tokens", "Prompt tokens, cached or not.")
        self._cached = counter("cached_tokens", "Prompt tokens that the prefix cache held.")
        self._completion = counter("completion_tokens", "Tokens generated.")
        self._first = seconds("first_token_seconds", "From a request to its first token.")
        self._whole = seconds("reply_seconds", "From a request to its end.")
        sockets = Gauge(
            "tokendial_connections", "Open WebSockets and TCP chats.", registry=registry
        )
        sockets.set_function(connections.total)
        catalog.admission.observers.append(self._observe)

    def router(self) -> APIRouter:
        routes = APIRouter(tags=["Status"])

        @routes.get("/metrics", response_class=PlainTextResponse)
        async def metrics() -> Response:
            """Queue, streams, tokens, latency and cache hits, as Prometheus text."""
            self._read_gauges()
            return Response(generate_latest(self._registry), media_type=CONTENT_TYPE)

        return routes

    def _read_gauges(self) -> None:
        admission = self._catalog.admission
        for listing in self._catalog.listings():
            model, queued = listing.id, admission.queued(listing.id)
            self._loaded.labels(model).set(listing.state == "ready")
            self._running.labels(model).set(max(admission.streams(model) - queued, 0))
            self._queued.labels(model).set(queued)
            for series in (self._prompt, self._cached, self._completion, self._first, self._whole):
                series.labels(model)  # a rate needs the zero before the first reply

    def _observe(self, model: str, outcome: Outcome) -> None:
        if not isinstance(outcome, Finish):
            self._replies.labels(model, outcome.code).inc()
            return
        self._replies.labels(model, outcome.reason).inc()
        self._prompt.labels(model).inc(outcome.usage.prompt_tokens)
        self._cached.labels(model).inc(outcome.usage.cached_tokens)
        self._completion.labels(model).inc(outcome.usage.completion_tokens)
        self._whole.labels(model).observe(outcome.timings.total)
        if outcome.timings.first_token is not None:
            self._first.labels(model).observe(outcome.timings.first_token)
