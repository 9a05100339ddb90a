"""The settings of feedback."""

import re

from pydantic import BaseModel, ConfigDict, SecretStr, field_validator

_REPOSITORY = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)


class FeedbackOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    feedback: bool = False
    """Let visitors send you a thumb and a comment on a reply, with its conversation."""
    feedback_notice: str = ""
    """Your own words to add to what visitors read before they send feedback."""
    feedback_dataset: str | None = None
    """A private hub dataset, as OWNER/NAME, to copy feedback to. It is made if it is missing."""
    feedback_token: SecretStr | None = None
    """A hub token that may write to that dataset. The default is this machine's sign-in."""

    @field_validator("feedback_dataset")
    @classmethod
    def _names_a_repository(cls, name: str | None) -> str | None:
        if name is not None and not _REPOSITORY.fullmatch(name):
            raise ValueError("write a dataset as OWNER/NAME, such as me/demo-feedback")
        return name
