"""`GET /health`: whether the default model can answer."""

from fastapi import APIRouter
from starlette.responses import JSONResponse, Response

from tokendial.engines.catalog import Catalog
from tokendial.servers.options import ServerOptions


def router(catalog: Catalog, options: ServerOptions) -> APIRouter:
    routes = APIRouter(tags=["Status"])

    @routes.head("/health", include_in_schema=False)
    @routes.get("/health", openapi_extra={"security": []})
    async def health() -> Response:
        """200 once the default model can answer, and 503 with the reason before. Needs no key."""
        listing = catalog.listing()
        # A model that was unloaded to make room comes back on demand.
        if listing.state in ("ready", "idle"):
            return JSONResponse({"status": "ok"})
        reason = listing.detail
        if listing.state != "loading" and catalog.shared and (options.api_key or options.users):
            reason = "The default model did not load. The app's log says why."  # it names paths
        body = {"status": listing.state, "reason": reason, "progress": listing.fraction}
        return JSONResponse(body, 503, {"Retry-After": "5"})

    return routes
