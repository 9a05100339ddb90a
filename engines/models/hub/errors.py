"""Whatever the hub's client raises, as one of our errors that names the cause and the fix."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from huggingface_hub import errors

from tokendial.core.errors import TokendialError

TOKEN = re.compile(r"(?<=Bearer ).+|hf_[A-Za-z0-9]{30,}")
LONGEST_CAUSE = 300


@dataclass(frozen=True, slots=True, kw_only=True)
class Advice:
    """What to tell the user to do, for the causes where that depends on the caller."""

    refused: str
    gated: str = ""
    """Where it differs from `refused`."""
    unreachable: str = "Check the connection and try again."
    disk: str = ""


@contextmanager
def explained(doing: str, kind: type[TokendialError], advice: Advice) -> Iterator[None]:
    """Raise "Could not `doing`: cause. Fix." The original is dropped, as it may quote a token."""
    try:
        yield
    except TokendialError:
        raise
    except Exception as error:  # the client's network errors have no base of their own
        cause, fix = _diagnose(error, advice)
        cause = TOKEN.sub("***", " ".join(cause.split()))[:LONGEST_CAUSE].rstrip(".")
        raise kind(f"Could not {doing}: {cause}. {fix}".strip()) from None


def _diagnose(error: BaseException, advice: Advice) -> tuple[str, str]:
    match error:
        case errors.LocalEntryNotFoundError(__cause__=BaseException() as cause):
            return _diagnose(cause, advice)
        case errors.GatedRepoError():
            return "it is gated", advice.gated or advice.refused
        case errors.RepositoryNotFoundError():
            return "the hub has no such repository, or allows no access to it", advice.refused
        case errors.HfHubHTTPError():
            status, said = error.response.status_code, error.server_message
            answer = f"the hub answered {status}" + (f" ({said.rstrip('.')})" if said else "")
            if status in (401, 403, 404):
                return answer, advice.refused
            return answer, "Try again in a while." if status == 429 or status >= 500 else ""
        case errors.HFValidationError():
            return str(error), advice.refused
        case errors.OfflineModeIsEnabled():
            return "HF_HUB_OFFLINE is set", "Unset it once."
        case OSError(errno=int()) if not isinstance(error, ConnectionError):
            return str(error), advice.disk
    if "Bearer " in repr(error):  # the header was refused before it left
        return "the token holds a character that HTTP cannot send", "Copy it again."
    return str(error).partition("\n")[0] or type(error).__name__, advice.unreachable
