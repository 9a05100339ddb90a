"""What a field's type says about how it is written in a flag or a variable."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence, Set
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo


def alternatives(annotation: Any) -> Iterator[Any]:
    """The types that a value may have, without `None` and without annotations."""
    if get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from alternatives(member)
    elif get_origin(annotation) is Annotated:
        yield from alternatives(get_args(annotation)[0])
    elif annotation is not NoneType:
        yield annotation


def parts(annotation: Any) -> Iterator[Any]:
    """A type and every type inside it, short of a model's fields."""
    for kind in alternatives(annotation):
        yield kind
        if get_origin(kind) is not Literal:
            for inner in get_args(kind):
                yield from parts(inner)


def is_a(kind: Any, *bases: type) -> bool:
    kind = get_origin(kind) or kind
    return isinstance(kind, type) and issubclass(kind, bases)


def is_switch(field: FieldInfo) -> bool:
    return list(alternatives(field.annotation)) == [bool]


def is_list(field: FieldInfo) -> bool:
    return any(is_a(k, Sequence, Set) and k is not str for k in alternatives(field.annotation))


def is_table(field: FieldInfo) -> bool:
    """Whether its values have keys, which are TOML tables in a file and JSON anywhere else."""
    return any(is_a(kind, Mapping, BaseModel) for kind in parts(field.annotation))


def is_secret(annotation: Any) -> bool:
    return any(
        kind is SecretStr
        or (is_a(kind, BaseModel) and any(is_secret(f.annotation) for f in fields_of(kind)))
        for kind in parts(annotation)
    )


def fields_of(model: type[BaseModel]) -> list[FieldInfo]:
    return list(model.model_fields.values())


def choices(annotation: Any) -> list[str]:
    literals = (kind for kind in parts(annotation) if get_origin(kind) is Literal)
    return [str(choice) for literal in literals for choice in get_args(literal)]


def decode(field: FieldInfo, texts: Sequence[str]) -> Any:
    """The value that a flag's occurrences, or a variable's lines, stand for."""
    values = [_json_or_text(text) if is_list(field) or is_table(field) else text for text in texts]
    if not is_list(field):
        return values[-1]
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _json_or_text(text: str) -> Any:
    if text.lstrip().startswith(("[", "{")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(text)
    return text
