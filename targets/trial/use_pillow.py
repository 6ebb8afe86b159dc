"""Draws, filters and encodes a small image."""

import io

from PIL import Image, ImageDraw, ImageFilter

Image.preinit()


def alone() -> None:
    image = Image.new("RGB", (8, 8), "red")
    ImageDraw.Draw(image).polygon([(0, 0), (7, 2), (3, 7)], fill="blue")
    image.filter(ImageFilter.GaussianBlur(1)).resize((5, 5)).rotate(30).histogram()
    image.quantize(4).getcolors()
    image.getextrema()
    file = io.BytesIO()
    image.save(file, "PNG")
    Image.open(file).load()
