"""The JSON objects that clients send."""

from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticCustomError, to_json

from tokendial.core.dials import MANY
from tokendial.core.json_size import require_modest
from tokendial.core.validation import Items
from tokendial.servers.ignored import Ignored

Json = dict[str, Any]
FREE_FORM_VALUES = 100_000
TokenId = Annotated[StrictInt, Field(ge=0, le=MANY)]
TokenIds = Annotated[Items[TokenId], Field(min_length=1)]


def one_of(expected: str) -> WrapValidator:
    """For a union, where pydantic would report only why its first member did not fit."""

    def check(value: object, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise PydanticCustomError("union", "expected {it}", {"it": expected}) from None

    return WrapValidator(check)


def _modest(value: object) -> object:
    """For a field of any shape. Each of a request's replies gets a copy of it."""
    require_modest(to_json(value).decode(), FREE_FORM_VALUES)
    return value


Value = TypeVar("Value")
FreeForm = Annotated[Value, BeforeValidator(_modest)]


class Object(BaseModel):
    """`null` is unset. A field that it does not know goes to the `Ignored` in the context."""

    model_config = ConfigDict(
        extra="ignore", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
    within: ClassVar[str] = ""
    """The field of the body that it is part of."""
    labels: ClassVar[tuple[str, ...]] = ()
    """Fields that ask for nothing, such as the id of a past reply."""

    @classmethod
    def respelt(cls, values: Json) -> Json:
        """The fields under our names, and in our forms. It may change `values`."""
        return values

    @model_validator(mode="before")
    @classmethod
    def _read(cls, values: Any, info: ValidationInfo) -> Any:
        if not isinstance(values, dict):
            return values
        values = cls.respelt({name: value for name, value in values.items() if value is not None})
        if isinstance(info.context, Ignored) and not values.keys() <= (known := _keys_of(cls)):
            info.context.add((name for name in values if name not in known), cls.within)
        return values


@cache
def _keys_of(model: type[Object]) -> frozenset[str]:
    keys = set(model.labels)
    for name, field in model.model_fields.items():
        alias = field.validation_alias
        keys.update(
            map(str, alias.choices) if isinstance(alias, AliasChoices) else [str(alias or name)]
        )
    return frozenset(keys)
