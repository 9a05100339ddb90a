"""Pictures as cameras, screenshots and drawing programs save them."""

import base64
import io
import struct
import zlib

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL.PngImagePlugin import PngInfo

from tests.support.pictures import RED_CIRCLE, saved, shape
from tokendial.core import Image, InvalidRequest, Message

RED, WHITE = (255, 0, 0), (255, 255, 255)
CIRCLE = shape("red", "ellipse", (64, 48))
NOISE = PIL.Image.fromarray(np.random.default_rng(0).integers(0, 256, (600, 1600, 3), np.uint8))


def near(image, place, colour):
    return np.allclose(image.pixels().getpixel(place), colour, atol=25)


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        *(("RGB", format) for format in ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "AVIF")),
        *[("P", "GIF"), ("P", "PNG"), ("CMYK", "JPEG"), ("RGBA", "PNG")],
    ],
)
def test_each_format_gives_the_same_picture(mode, format):
    image = Image.of(saved(CIRCLE.convert(mode), format))
    assert (image.width, image.height) == (64, 48)
    assert near(image, (32, 24), RED)
    assert near(image, (1, 1), WHITE)


def test_sixteen_bits_of_grey_are_scaled_and_not_clipped():
    grey = PIL.Image.fromarray(np.full((4, 4), 0x4000, np.uint16))
    assert near(Image.of(saved(grey)), (0, 0), (64, 64, 64))


@pytest.mark.parametrize(
    ("mode", "options"), [("RGBA", {}), ("LA", {}), ("P", {"transparency": 0})]
)
def test_what_is_transparent_is_white(mode, options):
    assert near(Image.of(saved(PIL.Image.new(mode, (4, 4)), **options)), (0, 0), WHITE)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_a_photo_is_turned_upright_and_loses_its_metadata(format):
    sideways = PIL.Image.new("RGB", (64, 32), "white")
    sideways.paste("red", (0, 0, 32, 32))
    exif, texts = PIL.Image.Exif(), PngInfo()
    exif[0x0112], exif[0x010F] = 6, "SECRET"
    texts.add_text("Author", "SECRET")
    file = saved(sideways, format, exif=exif, pnginfo=texts, comment="SECRET", xmp=b"SECRET")
    image = Image.of(file + b"SECRET")
    assert (image.width, image.height) == (32, 64)
    assert near(image, (16, 8), RED)
    assert b"SECRET" not in image.data
    assert b"SECRET" not in Image.of(saved(sideways, format) + b"SECRET\xff\xd9").data


@pytest.mark.parametrize("file", [RED_CIRCLE, saved(CIRCLE, "JPEG"), saved(NOISE)], ids=len)
def test_reading_a_picture_again_changes_nothing(file):
    image = Image.of(file)
    assert max(image.width, image.height) <= 1536
    assert len(image.data) < 1_000_000
    assert Image.of(image.data_url).data == image.data


@pytest.mark.parametrize("side", [5_001, 10_000, 60_000])
def test_a_bomb_is_refused_by_its_header(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    bomb = RED_CIRCLE[:12] + header + struct.pack(">I", zlib.crc32(header)) + RED_CIRCLE[33:]
    with pytest.raises(InvalidRequest, match=r"big.png has too many pixels"):
        Image.of(bomb, "big.png")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://example.invalid/a.png", "No address is fetched"),
        (__file__, "must be a data URL"),
        ("data:image/png;base64,A", "not valid base64"),
        ("data:image/svg+xml;base64," + base64.b64encode(b"<svg/>").decode(), "known format"),
        ("data:image/png;base64," + base64.b64encode(RED_CIRCLE[:900]).decode(), "cut short"),
    ],
)
def test_a_clients_url_is_only_ever_data(url, cause):
    with pytest.raises(InvalidRequest, match=cause):
        Image.from_data_url(url)


@given(
    st.sampled_from(["PNG", "JPEG", "GIF", "BMP", "WEBP"]), st.integers(0), st.binary(max_size=4)
)
def test_a_damaged_file_is_read_or_refused(format, place, damage):
    file = io.BytesIO(saved(CIRCLE, format))
    file.seek(place % 120)
    file.write(damage)
    try:
        assert Image.of(file.getvalue()).pixels().mode == "RGB"
    except InvalidRequest as refusal:
        assert "The picture" in str(refusal)


def test_a_message_takes_paths_bytes_and_pillow_images(tmp_path):
    (path := tmp_path / "circle.png").write_bytes(saved(CIRCLE))
    images = Message("user", "", images=[path, str(path), saved(CIRCLE), CIRCLE]).images
    assert len(set(images)) == 1
    assert Message("user", "", images=path).images == images[:1]
    with pytest.raises(InvalidRequest, match=r"gone.png cannot be read"):
        Message("user", "", images=["gone.png"])
    with pytest.raises(InvalidRequest, match="Only a user's"):
        Message("assistant", "", images=[path])
