"""Chooses one scale for all images of a data set whose pixels have more than 8 bits.

Such files do not say which value is white: floats may run to 1 or to 255, and a 12-bit camera fills
16-bit files only to 4,095. A scale for each image would erase how bright it is, so the training
images choose one, and it is stored.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qcompile.errors import InputError

_WHITE = 255  # as the features have it
_SIXTEEN_BIT_WHITE = 2**16 - 1
_USUAL_WHITES = (1, 255, 2**10 - 1, 2**12 - 1, 2**14 - 1, _SIXTEEN_BIT_WHITE)
# Both are shares of white.
_OVERSHOOT = 1.1  # Filtering and resampling leave a few values a little above white.
_DIM = 0.1  # A 12-bit image reaches 0.06 of 16 bits.

# The value that is white in "integer" and in "float" images. A kind that is not listed is read as
# plain 16-bit.
WhiteLevels = dict[str, float]


class PixelRange(NamedTuple):
    """How far the values reach in one image of more than 8 bits."""

    path: Path
    kind: str  # "integer" or "float"
    peak: float  # the largest absolute value
    is_signed: bool  # whether any value is negative

    @classmethod
    def of(cls, path: Path, values: np.ndarray) -> PixelRange:
        """Return the range of an image's values.

        Raises
        ------
        InputError
            If one of them is not a finite number.
        """
        if not np.isfinite(values).all():
            raise InputError(
                f"the image {path} has pixels that are NaN or infinite: fill them in, or remove it"
            )
        kind = "float" if values.dtype.kind == "f" else "integer"
        lowest = float(values.min())
        highest = float(values.max())
        return cls(path, kind, peak=max(highest, -lowest), is_signed=lowest < 0)


def white_levels_of(ranges: Sequence[PixelRange]) -> WhiteLevels:
    """Return, for each kind of training image, the value that is taken for white."""
    levels = {}
    for kind, brightest in _brightest_of_each_kind(ranges).items():
        white = _white_for(brightest.peak)
        is_signed = any(image.is_signed for image in ranges if image.kind == kind)
        is_plain_sixteen_bit = white == _SIXTEEN_BIT_WHITE and not is_signed
        if not is_plain_sixteen_bit:
            levels[kind] = white
    return levels


def on_scale(values: np.ndarray, white: float | None) -> np.ndarray:
    """Return the values scaled so that `white` becomes 255.

    They are bytes for plain 16-bit, which has no `white`, and otherwise floats.
    """
    if white is None:
        scaled = values / (_SIXTEEN_BIT_WHITE // _WHITE)
        return scaled.round().clip(0, _WHITE).astype(np.uint8)
    # Nothing is rounded or clipped, so that faint detail and negative values survive a white that
    # is far too high.
    return (values * np.float64(_WHITE / white)).astype(np.float32)


def scale_notes(levels: WhiteLevels) -> list[str]:
    """Return notes that say which levels were chosen.

    Notes go into the data's key, so two scales never share what is stored about the data.
    """
    return [
        f"the {kind} images were read with {white:,g} as white" for kind, white in levels.items()
    ]


def scale_cautions(ranges: Sequence[PixelRange], levels: WhiteLevels) -> list[str]:
    """Return cautions if new images seem to be on another scale than the training `levels`.

    Raises
    ------
    InputError
        If floats from 0 to 1 have no level, since every pixel would be black.
    """
    cautions = []
    for kind, brightest in _brightest_of_each_kind(ranges).items():
        if kind == "float" and kind not in levels and brightest.peak <= _OVERSHOOT:
            raise InputError(
                f"{brightest.path} has float pixels up to {brightest.peak:g}, and the training "
                "images have no such scale: save it like them, or with 8 bits"
            )
        white = levels.get(kind, _SIXTEEN_BIT_WHITE)
        if not _DIM * white <= brightest.peak <= _OVERSHOOT * white:
            cautions.append(
                f"the brightest {kind} pixel is {brightest.peak:,g}, in {brightest.path}, "
                f"and the model takes {white:,g} as white: "
                "if these images have another scale, save them like the training images"
            )
    return cautions


def _white_for(peak: float) -> float:
    """Return the least usual white that holds the peak, or else the peak itself."""
    for white in _USUAL_WHITES:
        if peak <= _OVERSHOOT * white:
            return float(white)
    return peak


def _brightest_of_each_kind(ranges: Sequence[PixelRange]) -> dict[str, PixelRange]:
    dimmest_first = sorted(ranges, key=lambda image: (image.kind, image.peak))
    return {image.kind: image for image in dimmest_first}  # The last of each kind stays.
