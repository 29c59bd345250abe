"""A folder of images, with a subfolder for each class."""

import unicodedata
import warnings
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from qcompile import progress
from qcompile.data.pixel_scale import (
    Depth,
    WhiteLevels,
    on_scale,
    scale_cautions,
    scale_notes,
    white_levels_of,
)
from qcompile.data.rows import MOST_COLUMNS, Rows, Schema, from_arrays, require_size
from qcompile.errors import InputError
from qcompile.machine import slices, thread_map

LARGEST_IMAGE = 64_000_000  # pixels
# Formats that Pillow decodes itself: for EPS it would start another program.
_FORMATS = {
    "BMP": ".bmp",
    "GIF": ".gif",
    "JPEG": ".jpg .jpeg",
    "PNG": ".png",
    "PPM": ".pbm .pgm .ppm",
    "TIFF": ".tif .tiff",
    "WEBP": ".webp",
}
_FORMAT_OF = {suffix: name for name, suffixes in _FORMATS.items() for suffix in suffixes.split()}
_THREADED_FILE = 12_000  # bytes. A smaller image is mostly Python's work, at which threads only hinder each other.
_NEARLY_BLACK = 3  # all that 10 bits leave in the top byte of 16
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}


def is_image(path: Path) -> bool:
    """Whether the name ends like that of an image which can be read."""
    return path.suffix.lower() in _FORMAT_OF


def _files(folder: Path) -> list[Path]:
    def is_stray(path: Path) -> bool:
        return any(
            part.startswith(".") or part.lower() in _SYSTEM_FILES
            for part in path.parts[len(folder.parts) :]
        )

    return sorted(
        (path for path in folder.rglob("*") if path.is_file() and not is_stray(path)),
        key=attrgetter("parts"),
    )


class _Picture(NamedTuple):
    pixels: np.ndarray  # (height, width) for a grey image, (height, width, 3) for any other
    depth: Depth | None  # None for 8 bits
    has_channels: bool  # in its file, even if they are all alike


def _picture(path: Path, side: int | None, levels: WhiteLevels) -> _Picture:
    depth = None
    try:
        with Image.open(path, formats=[_FORMAT_OF[path.suffix.lower()], *_FORMATS]) as opened:
            if opened.width * opened.height > LARGEST_IMAGE:
                raise Image.DecompressionBombError(f"it has more than {LARGEST_IMAGE:,} pixels")
            ImageOps.exif_transpose(opened, in_place=True)
            image: Image.Image = opened
            if image.mode.startswith(
                ("I", "F")
            ):  # Pillow's own conversion would clip these to 255.
                values = np.asarray(image)
                depth = Depth.of(path, values)
                image = Image.fromarray(on_scale(values, levels.get(depth.kind)))
            if image.has_transparency_data:
                image = Image.alpha_composite(
                    Image.new("RGBA", image.size, "white"), image.convert("RGBA")
                )
            image = image if image.mode in ("L", "F", "RGB") else image.convert("RGB")
            pixels = np.asarray(image.resize((side, side)) if side else image)
    except InputError:
        raise
    except (
        OSError,
        ValueError,
        SyntaxError,
        Image.DecompressionBombError,
        Image.DecompressionBombWarning,
    ) as error:
        is_tiff = _FORMAT_OF[path.suffix.lower()] == "TIFF"
        of_floats = ". A TIFF of floats must be grey float32" if is_tiff else ""
        raise InputError(
            f"the image {path} will not open ({error}): replace or remove it{of_floats}"
        ) from error
    grey = pixels.ndim == 3 and all(
        pixels[..., 0].tobytes() == pixels[..., other].tobytes() for other in (1, 2)
    )
    return _Picture(pixels[..., 0] if grey else pixels, depth, pixels.ndim == 3)


def _pictures(
    place: Path, paths: list[Path], side: int | None, shape: tuple[int, ...], levels: WhiteLevels
) -> list[_Picture]:
    """All of one size: that of `shape` or, if it is empty, that of the first."""
    with warnings.catch_warnings(), progress.task("Reading images", len(paths)) as advance:
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        first = _picture(paths[0], side, levels).pixels
        expected = (shape or first.shape)[:2]
        if first.size > MOST_COLUMNS:
            raise InputError(
                f"{paths[0]} has {first.size:,} values, over the limit of {MOST_COLUMNS:,}: set "
                "data.image_size, such as 32"
            )
        require_size(place, len(paths), first.size, 3 * first.itemsize)

        def read(part: slice) -> list[_Picture]:
            pictures = []
            for path in paths[part]:
                picture = _picture(path, side, levels)
                found = picture.pixels.shape[:2]
                if found != expected:
                    raise InputError(
                        f"{path} is {found[1]} × {found[0]} pixels, and the other images are {expected[1]} × "
                        f"{expected[0]}: resize it, or train with data.image_size to resize them all"
                    )
                pictures.append(picture)
            advance(len(pictures))
            return pictures

        each = thread_map if paths[0].stat().st_size > _THREADED_FILE else map
        return [picture for part in each(read, slices(len(paths), 64)) for picture in part]


def _with_channels(pixels: np.ndarray, coloured: bool) -> np.ndarray:
    if (pixels.ndim == 3) == coloured:
        return pixels
    if coloured:
        return np.dstack([pixels] * 3)
    return np.asarray(Image.fromarray(pixels).convert("L"))


def read_images(place: Path, side: int | None = None, like: Schema | None = None) -> Rows:
    """One image, or those in a folder, labelled by their subfolders.

    Parameters
    ----------
    place
        A file or a folder.
    side
        Images are resized to `side` × `side`, if it is given.
    like
        The training images' schema, whose shape and scale these take. Without it, these are the training images.

    Raises
    ------
    InputError
        If an image will not open or has another size, or a training image lies in no class's subfolder.
    """
    files = _files(place) if place.is_dir() else [place]
    paths = [path for path in files if is_image(path)]
    others = [path for path in files if not is_image(path)]
    if not paths:
        raise InputError(
            f"{place} holds no IDX files, CIFAR-10 batches or images: pass a file, or a folder with those"
        )
    notes = (
        [f"{len(others)} files that are not images were left out, such as {others[0]}"]
        if others
        else []
    )

    shape = tuple(like.image_shape or ()) if like else ()
    levels = like.white_levels if like else {}
    pictures = _pictures(place, paths, side, shape, levels)
    depths = [picture.depth for picture in pictures if picture.depth]
    cautions = scale_cautions(depths, levels) if like else []
    if not like:
        levels = white_levels_of(depths)
        notes += scale_notes(levels)
        if (
            levels
        ):  # Reading twice saves holding every image at its full size until the scale is known.
            pictures = _pictures(place, paths, side, shape, levels)
    coloured = shape[2:] == (3,) if shape else any(picture.pixels.ndim == 3 for picture in pictures)
    pixels = np.stack([_with_channels(picture.pixels, coloured) for picture in pictures])
    if (
        not like
        and pixels.max() <= _NEARLY_BLACK
        and any(picture.has_channels for picture in pictures)
    ):
        raise InputError(
            f"the images in {place} are nearly black, with no value above {pixels.max():g} of 255. Of 16-bit colour "
            "only the top 8 bits are read: stretch them to their full range, or save them as grey"
        )

    folder = place if place.is_dir() else place.parent
    names = [path.parts[len(folder.parts) :] for path in paths]
    loose = [path for path, parts in zip(paths, names, strict=True) if len(parts) == 1]
    if loose and not shape:
        raise InputError(
            f"{loose[0]} lies in no class's subfolder: move it into one, or out of {place}"
        )
    labels = (
        None if loose else np.array([unicodedata.normalize("NFC", parts[0]) for parts in names])
    )
    rows = from_arrays(place, pixels, labels)
    schema = replace(rows.schema, white_levels=levels)
    return replace(
        rows,
        schema=schema,
        notes=notes,
        cautions=cautions,
        names=["/".join(parts) for parts in names],
    )
