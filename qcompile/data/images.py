"""A folder of images, with a subfolder for each class."""

import unicodedata
import warnings
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from qcompile import progress
from qcompile.data.rows import MOST_COLUMNS, Rows, from_arrays, require_size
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
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _FORMAT_OF


def _files(folder: Path) -> list[Path]:
    def is_stray(path: Path) -> bool:
        return any(part.startswith(".") or part.lower() in _SYSTEM_FILES for part in path.parts[len(folder.parts) :])

    return sorted(
        (path for path in folder.rglob("*") if path.is_file() and not is_stray(path)), key=attrgetter("parts")
    )


def _pixels(path: Path, size: tuple[int, int] | None) -> np.ndarray:
    """(height, width) for a grey image, (height, width, 3) for any other."""
    try:
        with Image.open(path, formats=[_FORMAT_OF[path.suffix.lower()], *_FORMATS]) as opened:
            if opened.width * opened.height > LARGEST_IMAGE:
                raise Image.DecompressionBombError(f"it has more than {LARGEST_IMAGE:,} pixels")
            ImageOps.exif_transpose(opened, in_place=True)
            image: Image.Image = opened
            if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip 16 bits to 255.
                image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            image = image if image.mode in ("L", "RGB") else image.convert("RGB")
            pixels = np.asarray(image.resize(size[::-1]) if size else image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"the image {path} will not open ({error}): replace or remove it") from error
    grey = pixels.ndim == 3 and all(pixels[..., 0].tobytes() == pixels[..., other].tobytes() for other in (1, 2))
    return pixels[..., 0] if grey else pixels


def read_images(place: Path, side: int | None = None, shape: tuple[int, ...] | None = None) -> Rows:
    """Images are resized to `side` × `side` if that is given. `shape` is that of the images a model was trained on."""
    files = _files(place) if place.is_dir() else [place]
    paths, others = [path for path in files if is_image(path)], [path for path in files if not is_image(path)]
    if not paths:
        raise InputError(f"{place} holds no IDX files, CIFAR-10 batches or images: pass a file, or a folder with those")
    size = (side, side) if side else None
    with warnings.catch_warnings(), progress.task("Reading images", len(paths)) as advance:
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        first = _pixels(paths[0], size)
        expected = (shape or first.shape)[:2]
        if first.size > MOST_COLUMNS:
            raise InputError(
                f"{paths[0]} has {first.size:,} values, over the limit of {MOST_COLUMNS:,}: set "
                "data.image_size, such as 32"
            )
        require_size(place, len(paths), first.size, 3)

        def read(part: slice) -> list[np.ndarray]:
            images = []
            for path in paths[part]:
                images.append(_pixels(path, size))
                if (found := images[-1].shape[:2]) != expected:
                    raise InputError(
                        f"{path} is {found[1]} × {found[0]} pixels, and the other images are {expected[1]} × "
                        f"{expected[0]}: resize it, or train with data.image_size to resize them all"
                    )
            advance(len(images))
            return images

        each = thread_map if paths[0].stat().st_size > _THREADED_FILE else map
        images = [image for part in each(read, slices(len(paths), 64)) for image in part]
    coloured = shape[2:] == (3,) if shape else any(image.ndim == 3 for image in images)
    pixels = np.stack(
        [
            np.asarray(Image.fromarray(image).convert("RGB" if coloured else "L"))
            if (image.ndim == 3) != coloured
            else image
            for image in images
        ]
    )
    depth = len(place.parts) - (not place.is_dir())
    names = [path.parts[depth:] for path in paths]
    loose = [path for path, parts in zip(paths, names, strict=True) if len(parts) == 1]
    if loose and not shape:
        raise InputError(f"{loose[0]} lies in no class's subfolder: move it into one, or out of {place}")
    labels = None if loose else np.array([unicodedata.normalize("NFC", parts[0]) for parts in names])
    notes = [f"{len(others)} files that are not images were left out, such as {others[0]}"] if others else []
    return replace(from_arrays(place, pixels, labels), notes=notes, names=["/".join(parts) for parts in names])
