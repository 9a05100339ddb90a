"""What the lab's scripts send: a model with its system prompt and dials, or a file."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Base64Bytes, BaseModel, Field

from tokendial.core.dials import Sampling, neutral
from tokendial.core.messages import Message
from tokendial.engines.base import Engine
from tokendial.engines.catalog import Catalog

INTERVAL = 0.08
"""Seconds between a stream's updates."""


@dataclass(frozen=True, slots=True)
class Ready:
    """A setup whose model is loaded."""

    model: str
    engine: Engine
    sampling: Sampling
    """The dials that this engine honours."""
    notes: list[str]
    """Why the other dials were left out."""

    def can(self, feature: str) -> bool:
        return self.engine.info.why_not(feature) is None


class Setup(BaseModel):
    model: str = ""
    system: str = ""
    dials: dict[str, Any] = {}

    async def load(self, catalog: Catalog) -> Ready:
        asked = Sampling.parse(self.dials)
        engine = await catalog.aload(self.model)
        info = engine.info
        honoured = {name: value for name, value in asked.given().items() if name in info.dials}
        notes = [reason for name in asked.active() if (reason := info.why_not(name))]
        # The page shows every dial that is on, so the rest are off whatever the model recommends.
        off = {name: neutral(name) for name in info.defaults.given() if name in info.dials}
        sampling = Sampling.parse(off | honoured)
        return Ready(catalog.resolve(self.model), engine, sampling, notes)

    def messages(self, prompt: str) -> list[Message]:
        return [*([Message("system", self.system)] if self.system else []), Message("user", prompt)]


class Upload(BaseModel):
    name: Annotated[str, Field(max_length=255)]
    data: Base64Bytes
