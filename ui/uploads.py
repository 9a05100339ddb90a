"""A file that the page's scripts send."""

import base64
import binascii

from pydantic import BaseModel, Field

from tokendial.core.errors import InvalidRequest


class File(BaseModel):
    name: str = Field(max_length=255)
    data: str

    def content(self) -> bytes:
        try:
            return base64.b64decode(self.data, validate=True)
        except (binascii.Error, ValueError):
            raise InvalidRequest(f"{self.name} did not arrive whole. Try again.") from None
