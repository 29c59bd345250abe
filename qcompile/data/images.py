"""Reads a folder of images, which has a subfolder for each class."""

import unicodedata
import warnings
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image

from qcompile import progress
from qcompile.data.image_files import DecodedImage, decode_image, is_image, with_channels
from qcompile.data.limits import MOST_COLUMNS, require_size
from qcompile.data.pixel_scale import WhiteLevels, scale_cautions, scale_notes, white_levels_of
from qcompile.data.rows import Rows, Schema, SourceRows, from_arrays
from qcompile.errors import InputError
from qcompile.machine import slices, thread_map

# Decoding a smaller file is mostly Python's work, at which threads only hinder each other.
_THREADED_FILE_BYTES = 12_000
_IMAGES_IN_A_BATCH = 64
_COLOUR_CHANNELS = 3
_NEARLY_BLACK = 3  # all that 10 bits leave in the top byte of 16
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}


def read_image_source(
    place: Path, side: int | None, like: Schema | None, labelled: bool
) -> SourceRows:
    """Return the images in a file or folder, as `read_images` does.

    `labelled` images in the two subfolders `train` and `test` keep that split.
    """
    has_split = labelled and (place / "train").is_dir() and (place / "test").is_dir()
    if not has_split:
        return SourceRows(read_images(place, side, like))
    rows = read_images(place / "train", side, like)
    test_rows = read_images(place / "test", side, like or rows.schema)
    return SourceRows(rows, test_rows)


def read_images(place: Path, side: int | None = None, like: Schema | None = None) -> Rows:
    """Return one image, or those in a folder, labelled by their subfolders.

    Parameters
    ----------
    place
        A file or a folder.
    side
        Images are resized to `side` × `side`, if it is given.
    like
        The training images' schema, whose shape and scale these take. Without it, these are the
        training images.

    Raises
    ------
    InputError
        If an image will not open or has another size, or a training image lies in no class's
        subfolder.
    """
    paths, notes = _find_images(place)
    trained_shape = like.image_shape if like else None
    levels = like.white_levels if like else {}
    images = _decode_all(place, paths, side, trained_shape, levels)
    ranges = [image.pixel_range for image in images if image.pixel_range]

    cautions = []
    if like:
        cautions = scale_cautions(ranges, levels)
    else:
        levels = white_levels_of(ranges)
        notes += scale_notes(levels)
        if levels:
            # Decoding twice saves holding every image at its full size until the scale is known.
            images = _decode_all(place, paths, side, trained_shape, levels)
    pixels = _stack(images, trained_shape)
    if not like:
        _refuse_nearly_black(place, images, pixels)

    folder = place if place.is_dir() else place.parent
    relative_paths = [_parts_below(folder, path) for path in paths]
    labels = _subfolder_labels(place, paths, relative_paths, required=not trained_shape)
    rows = from_arrays(place, pixels, labels)
    return replace(
        rows,
        schema=replace(rows.schema, white_levels=levels),
        notes=notes,
        names=["/".join(parts) for parts in relative_paths],
        cautions=cautions,
    )


def _parts_below(folder: Path, path: Path) -> tuple[str, ...]:
    """Return the names that lead from the folder to a path inside it."""
    return path.parts[len(folder.parts) :]


def _visible_files(folder: Path) -> list[Path]:
    """Return the files at any depth, in order, but for hidden ones and those that systems add."""
    files = []
    for path in folder.rglob("*"):
        parts = _parts_below(folder, path)
        is_hidden = any(part.startswith(".") or part.lower() in _SYSTEM_FILES for part in parts)
        if path.is_file() and not is_hidden:
            files.append(path)
    return sorted(files, key=lambda path: path.parts)


def _find_images(place: Path) -> tuple[list[Path], list[str]]:
    """Return the paths of the images, and a note if other files were left out."""
    files = _visible_files(place) if place.is_dir() else [place]
    paths = [path for path in files if is_image(path)]
    others = [path for path in files if not is_image(path)]
    if not paths:
        raise InputError(
            f"{place} holds no IDX files, CIFAR-10 batches or images: "
            "pass a file, or a folder with those"
        )
    notes = []
    if others:
        notes.append(f"{len(others)} files that are not images were left out, such as {others[0]}")
    return paths, notes


def _decode_all(
    place: Path,
    paths: list[Path],
    side: int | None,
    trained_shape: list[int] | None,
    levels: WhiteLevels,
) -> list[DecodedImage]:
    """Decode images that must all have the training images' size, or else that of the first."""
    with warnings.catch_warnings(), progress.task("Reading images", len(paths)) as advance:
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        first = decode_image(paths[0], side, levels).pixels
        if first.size > MOST_COLUMNS:
            raise InputError(
                f"{paths[0]} has {first.size:,} values, over the limit of {MOST_COLUMNS:,}: "
                "set data.image_size, such as 32"
            )
        # One image in colour would make all of them so.
        require_size(place, len(paths), first.size, _COLOUR_CHANNELS * first.itemsize)
        height, width = (trained_shape or first.shape)[:2]

        def decode_batch(batch: slice) -> list[DecodedImage]:
            images = []
            for path in paths[batch]:
                image = decode_image(path, side, levels)
                _require_dimensions(path, image.pixels, height, width)
                images.append(image)
            advance(len(images))
            return images

        batches = slices(len(paths), _IMAGES_IN_A_BATCH)
        is_worth_threads = paths[0].stat().st_size > _THREADED_FILE_BYTES
        map_batches = thread_map if is_worth_threads else map
        return list(chain.from_iterable(map_batches(decode_batch, batches)))


def _require_dimensions(path: Path, pixels: np.ndarray, height: int, width: int) -> None:
    found_height, found_width = pixels.shape[:2]
    if found_height != height or found_width != width:
        raise InputError(
            f"{path} is {found_width} × {found_height} pixels, "
            f"and the other images are {width} × {height}: "
            "resize it, or train with data.image_size to resize them all"
        )


def _stack(images: list[DecodedImage], trained_shape: list[int] | None) -> np.ndarray:
    """Return all pixels in one array: in colour as in training, or else if any image is."""
    if trained_shape:
        coloured = trained_shape[2:] == [_COLOUR_CHANNELS]
    else:
        coloured = any(image.pixels.ndim == 3 for image in images)
    return np.stack([with_channels(image.pixels, coloured) for image in images])


def _refuse_nearly_black(place: Path, images: list[DecodedImage], pixels: np.ndarray) -> None:
    """Raise an `InputError` if the images seem to be 16-bit colour whose top bits are unused."""
    brightest = pixels.max()
    if brightest <= _NEARLY_BLACK and any(image.has_channels for image in images):
        raise InputError(
            f"the images in {place} are nearly black, with no value above {brightest:g} of 255. "
            "Of 16-bit colour only the top 8 bits are read: "
            "stretch them to their full range, or save them as grey"
        )


def _subfolder_labels(
    place: Path, paths: list[Path], relative_paths: list[tuple[str, ...]], required: bool
) -> np.ndarray | None:
    """Return each image's top subfolder, or None if one has none and labels are not `required`."""
    for path, parts in zip(paths, relative_paths, strict=True):
        if len(parts) > 1:
            continue
        if required:
            raise InputError(
                f"{path} lies in no class's subfolder: move it into one, or out of {place}"
            )
        return None
    return np.array([unicodedata.normalize("NFC", parts[0]) for parts in relative_paths])
