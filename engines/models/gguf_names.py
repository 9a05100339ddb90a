"""What the names of a repository's GGUF files say: model or sidecar, which shard, which type."""

import re
from collections.abc import Iterable, Sequence

PREFERRED = ("q4_k_m", "mxfp4", "mxfp4_moe", "q4_0", "q5_k_m", "q8_0", "f16", "bf16")
"""What to take from several GGUF files when the source names none."""
SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)
_SIDECAR = re.compile(
    r"mmproj|(?:^|/)(?:mtp|eagle3|dflash|dspark|imatrix)[-_.][^/]*$|imatrix\.gguf$", re.IGNORECASE
)
TYPE = re.compile(
    r"(?<![a-z0-9])(?:ud-)?(?:[it]?q\d(?:_[a-z0-9]{1,3})*|b?f(?:16|32)|fp16|[a-z]{2}fp4(?:_moe)?)"
    r"(?![a-z0-9_])"
)


def model_files(names: Iterable[str]) -> list[str]:
    """The first shard of each model, but no projector, draft model or importance matrix."""
    models = (n for n in names if n.lower().endswith(".gguf") and not _SIDECAR.search(n))
    return sorted({shards_of(name)[0] for name in models}, key=lambda name: (len(name), name))


def choose(models: Sequence[str], tag: str) -> str | None:
    """The one that a tag means. With no tag, the usual choice."""
    if not tag and len(models) == 1:
        return models[0]
    wanted = [tag] if tag else PREFERRED
    return next((name for each in wanted for name in models if _has_tag(name, each)), None)


def tag_of(name: str, models: Sequence[str]) -> str:
    """The shortest tag that means this one of the models, such as `q4_k_m`."""
    whole = SHARD.sub("", name).lower()
    tags = (*reversed(TYPE.findall(whole)), whole.rpartition("/")[2].removesuffix(".gguf"))
    return next((tag for tag in tags if choose(models, tag) == name), whole)


def shards_of(name: str) -> list[str]:
    if not (match := SHARD.search(name)):
        return [name]
    numbers = range(1, max(int(match[2]), 1) + 1)
    return [f"{name[: match.start(1)]}{n:05}{name[match.end(1) :]}" for n in numbers]


def _has_tag(name: str, tag: str) -> bool:
    """`q6_k` is neither in `q6_k_l` nor `f16` in `bf16`."""
    whole = rf"(?<![a-z0-9]){re.escape(tag)}(?![a-z0-9_])"
    return any(re.search(whole, form.lower()) for form in (name, SHARD.sub("", name)))
