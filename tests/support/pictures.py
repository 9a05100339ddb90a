"""Pictures that a small model can tell apart."""

import io

import PIL.Image
import PIL.ImageDraw

QUESTION = "What color is this shape?"


def shape(colour, kind="rectangle", size=(640, 480)):
    picture, (width, height) = PIL.Image.new("RGB", size, "white"), size
    radius = min(size) * 0.3
    box = width / 2 - radius, height / 2 - radius, width / 2 + radius, height / 2 + radius
    getattr(PIL.ImageDraw.Draw(picture), kind)(box, fill=colour)
    return picture


def saved(picture, format="PNG", **options):
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


RED_CIRCLE, BLUE_SQUARE = saved(shape("red", "ellipse")), saved(shape("blue"))
