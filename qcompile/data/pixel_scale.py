"""One scale for all images of a data set whose pixels have more than 8 bits.

Such files do not say which value is white: floats may run to 1 or to 255, and a 12-bit camera fills 16-bit files only
to 4,095. A scale for each image would erase how bright it is, so the training images choose one, and it is stored.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qcompile.errors import InputError

_WHITE = 255  # as the features have it
_SIXTEEN_BIT_WHITE = 2**16 - 1
_USUAL_WHITES = (1, 255, 2**10 - 1, 2**12 - 1, 2**14 - 1, _SIXTEEN_BIT_WHITE)
_OVERSHOOT = 1.1  # Filtering and resampling leave a few values a little above white.
_DIM = 0.1  # of white. A 12-bit image reaches 0.06 of 16 bits.

# The value that is white in "integer" and in "float" images. A kind that is not listed is read as plain 16-bit.
WhiteLevels = dict[str, float]


class Depth(NamedTuple):
    """What an image with no fixed range holds."""

    path: Path
    kind: str  # "integer" or "float"
    peak: float  # the largest size of any of its values
    is_signed: bool

    @classmethod
    def of(cls, path: Path, values: np.ndarray) -> "Depth":
        """The depth of an image's values. Raises `InputError` if one of them is not a finite number."""
        if not np.isfinite(values).all():
            raise InputError(
                f"the image {path} has pixels that are NaN or infinite: fill them in, or remove it"
            )
        kind = "float" if values.dtype.kind == "f" else "integer"
        lowest = float(values.min())
        highest = float(values.max())
        return cls(path, kind, max(highest, -lowest), lowest < 0)


def white_levels_of(depths: Sequence[Depth]) -> WhiteLevels:
    """For each kind, the least usual white that holds every image, or else the peak itself."""
    levels = {}
    for kind, brightest in _brightest_of_each_kind(depths).items():
        holding = (white for white in _USUAL_WHITES if brightest.peak <= _OVERSHOOT * white)
        white = next(holding, brightest.peak)
        is_signed = any(depth.is_signed for depth in depths if depth.kind == kind)
        if white != _SIXTEEN_BIT_WHITE or is_signed:
            levels[kind] = float(white)
    return levels


def on_scale(values: np.ndarray, white: float | None) -> np.ndarray:
    """The values with white at 255: bytes for plain 16-bit, which has no `white`, and otherwise floats."""
    if white is None:
        return (values / (_SIXTEEN_BIT_WHITE // _WHITE)).round().clip(0, _WHITE).astype(np.uint8)
    # Nothing is rounded or clipped, so that faint detail and negative values survive a white that is far too high.
    return (values * np.float64(_WHITE / white)).astype(np.float32)


def scale_notes(levels: WhiteLevels) -> list[str]:
    """Says which levels were chosen. As notes they enter the data's key, so two scales never share stored facts."""
    return [
        f"the {kind} images were read with {white:,g} as white" for kind, white in levels.items()
    ]


def scale_cautions(depths: Sequence[Depth], levels: WhiteLevels) -> list[str]:
    """Says so if new images seem to be on another scale than the training images' `levels`.

    Raises
    ------
    InputError
        If floats from 0 to 1 have no level, since every pixel would be black.
    """
    cautions = []
    for kind, brightest in _brightest_of_each_kind(depths).items():
        if kind == "float" and kind not in levels and brightest.peak <= _OVERSHOOT:
            raise InputError(
                f"{brightest.path} has float pixels up to {brightest.peak:g}, and the training images have no such "
                "scale: save it like them, or with 8 bits"
            )
        white = levels.get(kind, _SIXTEEN_BIT_WHITE)
        if not _DIM * white <= brightest.peak <= _OVERSHOOT * white:
            cautions.append(
                f"the brightest {kind} pixel is {brightest.peak:,g}, in {brightest.path}, and the model takes "
                f"{white:,g} as white: if these images have another scale, save them like the training images"
            )
    return cautions


def _brightest_of_each_kind(depths: Sequence[Depth]) -> dict[str, Depth]:
    in_rising_order = sorted(depths, key=lambda depth: (depth.kind, depth.peak))
    return {depth.kind: depth for depth in in_rising_order}
