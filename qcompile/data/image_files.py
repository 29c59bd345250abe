"""Decodes one image file into grey or RGB pixels."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from qcompile.data.pixel_scale import PixelRange, WhiteLevels, on_scale
from qcompile.errors import InputError

_MOST_PIXELS = 64_000_000
# Only formats that Pillow decodes itself: for EPS it would start another program.
_FORMAT_OF_SUFFIX = {
    ".bmp": "BMP",
    ".gif": "GIF",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".png": "PNG",
    ".pbm": "PPM",
    ".pgm": "PPM",
    ".ppm": "PPM",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
}
_FORMATS = tuple(dict.fromkeys(_FORMAT_OF_SUFFIX.values()))
# How the names of Pillow's modes of more than 8 bits start: for integers and for floats.
_DEEP_MODES = ("I", "F")
_DECODING_ERRORS = (
    OSError,
    ValueError,
    SyntaxError,
    Image.DecompressionBombError,
    Image.DecompressionBombWarning,
)


class DecodedImage(NamedTuple):
    """The pixels of one image, and what its file showed about them."""

    pixels: np.ndarray  # (height, width) for a grey image, (height, width, 3) for any other
    pixel_range: PixelRange | None  # None for 8 bits
    has_channels: bool  # in its file, even if they are all alike


def is_image(path: Path) -> bool:
    """Return whether the path is named like an image that can be read."""
    return path.suffix.lower() in _FORMAT_OF_SUFFIX


def decode_image(path: Path, side: int | None, levels: WhiteLevels) -> DecodedImage:
    """Return an image's pixels: upright, on a white ground, and with white at 255.

    Parameters
    ----------
    path
        A file for which `is_image` holds.
    side
        The image is resized to `side` × `side`, if it is given.
    levels
        The values that are white in images of more than 8 bits.

    Raises
    ------
    InputError
        If the image will not open, is too large, or has pixels that are not finite.
    """
    named_format = _FORMAT_OF_SUFFIX[path.suffix.lower()]
    try:
        # A file may be misnamed, so the other formats are tried after the one that it names.
        with Image.open(path, formats=[named_format, *_FORMATS]) as image:
            return _decode(path, image, side, levels)
    except InputError:  # It is a ValueError too, and already has its message.
        raise
    except _DECODING_ERRORS as error:
        message = f"the image {path} will not open ({error}): replace or remove it"
        if named_format == "TIFF":
            message += ". A TIFF of floats must be grey float32"
        raise InputError(message) from error


def _decode(path: Path, image: Image.Image, side: int | None, levels: WhiteLevels) -> DecodedImage:
    if image.width * image.height > _MOST_PIXELS:
        raise Image.DecompressionBombError(f"it has more than {_MOST_PIXELS:,} pixels")
    ImageOps.exif_transpose(image, in_place=True)

    pixel_range = None
    if image.mode.startswith(_DEEP_MODES):  # Pillow's own conversion would clip these to 255.
        values = np.asarray(image)
        pixel_range = PixelRange.of(path, values)
        image = Image.fromarray(on_scale(values, levels.get(pixel_range.kind)))
    if image.has_transparency_data:
        white_ground = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white_ground, image.convert("RGBA"))
    if image.mode not in ("L", "F", "RGB"):
        image = image.convert("RGB")
    if side:
        image = image.resize((side, side))

    pixels = np.asarray(image)
    has_channels = pixels.ndim == 3
    if has_channels and _is_grey(pixels):
        pixels = pixels[..., 0]
    return DecodedImage(pixels, pixel_range, has_channels)


def _is_grey(rgb: np.ndarray) -> bool:
    """Return whether the three channels are alike."""
    red = rgb[..., 0].tobytes()
    return red == rgb[..., 1].tobytes() and red == rgb[..., 2].tobytes()


def with_channels(pixels: np.ndarray, coloured: bool) -> np.ndarray:
    """Return a decoded image's pixels as RGB if `coloured`, and otherwise as grey."""
    is_rgb = pixels.ndim == 3
    if is_rgb == coloured:
        return pixels
    if coloured:
        return np.dstack([pixels] * 3)
    return np.asarray(Image.fromarray(pixels).convert("L"))
