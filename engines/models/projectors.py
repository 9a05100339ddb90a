"""Which GGUF file is a model's projector: the part that turns a picture into what it reads."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from tokendial.engines.models import ollama
from tokendial.engines.models.gguf_names import SHARD, TYPE, model_files

PREFERRED = ("f16", "bf16", "q8_0", "f32")


def projector_for(model: str, names: Iterable[str], *, alone: bool = False) -> str | None:
    """One that does not name the model serves it only if it is `alone` among these files."""
    names = sorted(names)
    alone = alone or len(set(map(_stem, model_files(names)))) == 1
    projectors = [n for n in names if re.search(r"mmproj[^/]*\.gguf$", n, re.IGNORECASE)]
    own = [name for name in projectors if _stem(name) == _stem(model)]
    order = ("f32", *PREFERRED) if _type(model) == "f32" else PREFERRED
    return min(
        own or (projectors if alone else ()),
        key=lambda name: order.index(_type(name)) if _type(name) in order else len(order),
        default=None,
    )


def projector_beside(model: Path) -> Path | None:
    """A hub repository may keep each type's shards in a folder below its projector."""
    if model.parent.name == "blobs":
        return ollama.projector_of(model)
    nested = SHARD.search(model.name) or TYPE.fullmatch(model.parent.name.lower())
    for folder in model.parents[: 2 if nested else 1]:
        name = model.relative_to(folder).as_posix()
        if found := projector_for(name, {name, *(file.name for file in folder.glob("*"))}):
            return folder / found
    return None


def _stem(name: str) -> str:
    """The name of the model itself, in letters and digits."""
    stem = TYPE.sub("", SHARD.sub("", PurePosixPath(name).name).lower().replace("mmproj", "-"))
    return re.sub(r"gguf$|[\W_]", "", stem)


def _type(name: str) -> str:
    return str(["", *TYPE.findall(PurePosixPath(name).name.lower())][-1])
