"""The default model, for protocols that cannot name one and bring their own sampling settings."""

from tokendial.core.dials import Sampling
from tokendial.core.errors import TokendialError
from tokendial.engines.base import EngineInfo
from tokendial.engines.catalog import Catalog


async def default_model(catalog: Catalog) -> EngineInfo:
    """Wait until it is loaded."""
    return (await catalog.aload()).info


def honoured(sampling: Sampling, model: EngineInfo) -> Sampling:
    """A protocol's defaults, less those the engine lacks: the client never asked for them."""
    return Sampling(**{k: v for k, v in sampling.given().items() if k in model.dials})


def as_reply(error: TokendialError) -> str:
    """An error as text, for protocols that have no other way to tell their client."""
    return f"[error] {error}"
