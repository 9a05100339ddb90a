"""The errors that Tokendial raises. Each message names the cause and, if it can, the fix."""

from typing import Any, ClassVar

from tokendial.core.unicode import well_formed


class TokendialError(Exception):
    """An error whose message is fit to show to the person who caused it."""

    code: ClassVar[str] = "error"

    def __str__(self) -> str:
        return well_formed(super().__str__())  # it may quote a file's name

    def __reduce__(self) -> tuple[Any, ...]:
        # Errors cross process borders, and the subclasses' constructors differ.
        return type(self).__new__, (type(self), *self.args), self.__dict__


class InvalidRequest(TokendialError):
    """The caller asked for something malformed, out of range or unsupported."""

    code = "invalid_request"

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class ContextOverflow(InvalidRequest):
    """The prompt leaves no room for a reply."""

    code = "context_length_exceeded"

    def __init__(self, size: int, limit: int, *, exact: bool = True) -> None:
        count = f"{size:,}" if exact else f"about {size:,}"
        self.finding = (
            f"The prompt is {count} tokens, and the context holds {limit:,} with the reply."
        )
        # LangChain and LiteLLM know an overflow by the words "prompt is too long".
        fix = "The prompt is too long: shorten it, or start the app with a larger --context."
        super().__init__(f"{self.finding} {fix}")
        self.size = size
        self.limit = limit


class UnknownModel(TokendialError):
    """The app was not set up with this model."""

    code = "model_not_found"


class ModelError(TokendialError):
    """A model could not be found, converted or loaded."""

    code = "model_error"


class EngineUnavailable(ModelError):
    """The engine is not installed, is still being built, or cannot be reached."""

    code = "engine_unavailable"


class NotEnoughMemory(ModelError):
    """The model and its cache do not fit. Raised before the memory is taken."""

    code = "not_enough_memory"

    def __init__(self, message: str, lacking: int = 0) -> None:
        super().__init__(message)
        self.lacking = lacking
        """How many more bytes it would take."""


class Busy(TokendialError):
    """A limit on concurrent work was reached. The same request can succeed later."""

    code = "busy"

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class GenerationError(TokendialError):
    """The engine failed while it worked on this request."""

    code = "generation_error"


class GenerationTimeout(GenerationError):
    """The reply was not finished within the request's `timeout`."""

    code = "timeout"


class SettingsError(TokendialError):
    """A flag, environment variable or configuration file is wrong."""

    code = "settings_error"
