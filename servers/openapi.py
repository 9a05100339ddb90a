"""The API's description at /openapi.json, and a page to try it at /docs that needs no CDN."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.openapi.docs import get_swagger_ui_html
from pydantic import BaseModel
from starlette.responses import JSONResponse, Response
from starlette.staticfiles import StaticFiles

from tokendial.servers.options import ServerOptions


class Problem(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class Failure(BaseModel):
    """What every route answers when it fails."""

    error: Problem


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    """`openapi_extra` for a route that reads its own body with `read_json`."""
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def add_docs(api: FastAPI, options: ServerOptions) -> None:
    description: dict[str, Any] = {}

    @api.get("/openapi.json", include_in_schema=False)
    async def openapi(request: Request) -> Response:
        if not description:
            description.update(_describe(api, options))
        root = request.scope.get("root_path") or "/"
        return JSONResponse({**description, "servers": [{"url": root}]})

    @api.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return get_swagger_ui_html(
            title="Tokendial API",
            openapi_url="openapi.json",
            swagger_js_url="docs/static/swagger-ui-bundle.js",
            swagger_css_url="docs/static/swagger-ui.css",
            swagger_favicon_url="data:,",
            swagger_ui_parameters={"validatorUrl": None},
        )

    api.mount("/docs/static", StaticFiles(packages=[("fastapi_offline", "static")]))


def _describe(api: FastAPI, options: ServerOptions) -> dict[str, Any]:
    description = api.openapi()
    components = description.setdefault("components", {})
    schemas = components.setdefault("schemas", {})
    for operations in description["paths"].values():
        for operation in operations.values():
            for content in operation.get("requestBody", {}).get("content", {}).values():
                schemas.update(content["schema"].pop("$defs", {}))
    schemes = ["bearer"] * bool(options.api_key) + ["basic"] * bool(options.users)
    if schemes:
        components["securitySchemes"] = {name: {"type": "http", "scheme": name} for name in schemes}
        description["security"] = [{name: []} for name in schemes]
    return description
