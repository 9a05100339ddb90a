"""Lets a visitor watch a model load, and give up on it, before a bench runs."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Any

from pydantic import Field

from tokendial.engines.catalog import Catalog
from tokendial.ui.models.selector import loading
from tokendial.ui.rpc import Call, Streamer
from tokendial.ui.setup import Setup


class _Setups(Setup):
    """A bench sends one setup, or one for each column."""

    columns: Annotated[tuple[Setup, ...], Field(max_length=4, fail_fast=True)] = ()


def once_loaded(catalog: Catalog, streamer: Streamer) -> Streamer:
    """`streamer`, after the `loading` patches that `static/runner.js` shows."""

    async def run(call: Call) -> AsyncGenerator[Any, None]:
        asked = call.parse(_Setups)
        for setup in asked.columns or [asked]:
            async for listing in loading(catalog, setup.model, call):
                yield {"loading": {"step": listing.detail, "fraction": listing.fraction}}
            if call.stopped:
                return
        async with aclosing(streamer(call)) as patches:
            async for patch in patches:
                yield patch

    return run
