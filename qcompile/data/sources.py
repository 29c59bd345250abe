"""Chooses the reader for a name or a path."""

from dataclasses import replace
from pathlib import Path

from qcompile.data import cifar, downloads, idx
from qcompile.data.arrays import read_arrays
from qcompile.data.rows import Rows, Schema, from_arrays
from qcompile.data.settings import DataSettings
from qcompile.data.tfds import read_tfds
from qcompile.errors import InputError, unknown

EMBEDDED = ("digits", "iris", "wine", "breast-cancer")


def is_name(source: str) -> bool:
    return source in EMBEDDED or source in downloads.HOMES or source.startswith("tfds:")


def read_source(
    source: str, settings: DataSettings, like: Schema | None = None, labelled: bool = True
) -> tuple[Rows, Rows | None]:
    """The rows, and the test rows if the source has its own split. With `like`, they must match that schema."""
    try:
        parts = _read(source, settings, like, labelled)
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename or source}: {error.strerror or error}"
        ) from error
    for rows in filter(None, parts):
        if labelled and rows.labels is None:
            raise InputError(
                f"{source} has no labels: save them as y beside X, or give each class of images a subfolder"
            )
        if rows.schema.width != (width := (like or parts[0].schema).width):
            raise InputError(
                f"{source} has rows of {rows.schema.width} features, and the training rows have {width}"
            )
    return parts


def _read(
    source: str, settings: DataSettings, like: Schema | None, labelled: bool
) -> tuple[Rows, Rows | None]:
    if source in EMBEDDED:
        return _embedded(source), None
    if source.startswith("tfds:"):
        return read_tfds(source.removeprefix("tfds:"))
    path = downloads.fetch(source) if source in downloads.HOMES else Path(source).expanduser()
    if not source or not path.exists():
        if path.suffix or len(path.parts) > 1:
            raise InputError(f"there is no file or folder {path}")
        raise unknown("data set or file", source, [*EMBEDDED, *downloads.HOMES])
    if path.is_dir() and any(map(idx.is_idx, path.iterdir())):
        return idx.read_idx_folder(path)
    if path.is_dir() and (batches := cifar.batch_folder(path)):
        return cifar.read_cifar_folder(batches)
    if idx.is_idx(path):
        if labelled:
            raise InputError(
                f"{path} is one IDX file: pass the folder that holds the images and the labels"
            )
        return from_arrays(path, idx.read_idx(path), None), None
    if path.suffix == ".bin":
        return cifar.read_batches([path]), None
    if path.suffix.lower() in (".npz", ".npy"):
        return read_arrays(path)

    from qcompile.data import (
        images,
    )  # Pillow and pandas are slow to import, and only users' own files need them.

    if path.is_dir() or images.is_image(path):
        return _images(path, settings.image_size, like, labelled)

    from qcompile.data import matching, table_files, tables

    sheet = table_files.read_sheet(path, settings)
    if like:
        return matching.matching_rows(sheet, like, labelled), None
    return tables.labelled_rows(sheet, settings.label, settings.columns), None


def _images(
    path: Path, side: int | None, like: Schema | None, labelled: bool
) -> tuple[Rows, Rows | None]:
    from qcompile.data.images import read_images

    if labelled and (path / "train").is_dir() and (path / "test").is_dir():
        training = read_images(path / "train", side, like)
        return training, read_images(path / "test", side, like or training.schema)
    return read_images(path, side, like), None


def _embedded(name: str) -> Rows:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name.replace('-', '_')}")()
    if name == "digits":
        return from_arrays(name, bunch.images, bunch.target)
    rows = from_arrays(name, bunch.data, bunch.target_names[bunch.target])
    return replace(
        rows, schema=Schema(rows.schema.width, [str(column) for column in bunch.feature_names])
    )
