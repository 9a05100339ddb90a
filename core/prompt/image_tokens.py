"""Giving each picture its tokens in a prompt. A model's encoder later says what they stand for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from tokendial.core.errors import InvalidRequest
from tokendial.core.images import Image
from tokendial.core.messages import Message
from tokendial.core.tokenizer import Tokenizer


class ImageTokens(Protocol):
    """How one model spells a picture. Safe from any thread."""

    placeholder: int
    """The token that holds the place of a piece of a picture."""
    mark: str | None
    """What `spell` replaces in the chat template's text. `None` is all that it writes for one."""

    def spell(self, image: Image) -> str:
        """The names of the picture's placeholders, and of the tokens around and between them."""


@dataclass(frozen=True, slots=True)
class PlacedImage:
    """A picture's place among a prompt's tokens, from its first placeholder to its last."""

    image: Image
    start: int
    end: int


def render_with_images(
    render: Callable[[Sequence[Message]], str],
    messages: Sequence[Message],
    tokens: ImageTokens,
    mark: str,
) -> str:
    """`messages` are escaped, so every `mark` in their prompt is the template's own."""
    images = images_in(messages)
    texts = render(messages).split(mark)
    if len(texts) != len(images) + 1:  # a format that knows no pictures gets them as text
        marked = [replace(m, content=mark * len(m.images) + m.content, images=()) for m in messages]
        texts = render(marked).split(mark)
    if len(texts) != len(images) + 1:
        raise InvalidRequest("This prompt format has no place for these pictures.", "images")
    spelt = (tokens.spell(image) + text for image, text in zip(images, texts[1:], strict=True))
    return texts[0] + "".join(spelt)


def place(
    images: Sequence[Image], ids: list[int], tokens: ImageTokens, tokenizer: Tokenizer
) -> tuple[PlacedImage, ...]:
    """Find each picture's tokens, in order. Some text must follow the last."""
    placed, end = [], 0
    for image in images:
        own = tokenizer.encode(tokens.spell(image), controls=True)
        places = [at for at, token in enumerate(own) if token == tokens.placeholder]
        own = own[places[0] : places[-1] + 1]
        start = next((at for at in range(end, len(ids)) if ids[at] == own[0]), len(ids))
        end = start + len(own)
        if ids[start:end] != own or end >= len(ids):
            raise InvalidRequest("These token ids were not made for these pictures.", "images")
        placed.append(PlacedImage(image, start, end))
    return tuple(placed)


def images_in(messages: Sequence[Message]) -> list[Image]:
    return [image for message in messages for image in message.images]
