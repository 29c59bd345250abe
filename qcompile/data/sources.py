"""Chooses the reader for a source, which is the name of a data set or a path."""

from dataclasses import replace
from pathlib import Path

from qcompile.data import cifar, downloads, idx
from qcompile.data.arrays import read_arrays
from qcompile.data.rows import Rows, Schema, SourceRows, from_arrays
from qcompile.data.settings import DataSettings
from qcompile.data.tfds import read_tfds
from qcompile.errors import InputError, unknown

_SCIKIT_LEARN_SETS = ("digits", "iris", "wine", "breast-cancer")
_TFDS_PREFIX = "tfds:"


def is_name(source: str) -> bool:
    """Return whether the source is the name of a data set, and so is not a path."""
    return (
        source in _SCIKIT_LEARN_SETS or source in downloads.HOMES or source.startswith(_TFDS_PREFIX)
    )


def read_source(
    source: str, settings: DataSettings, like: Schema | None = None, labelled: bool = True
) -> SourceRows:
    """Return the rows of a source, and its test rows if it has a split of its own.

    Parameters
    ----------
    source
        The name of a data set, or the path of a file or folder.
    settings
        The keys on how to read it.
    like
        The schema of the training rows, which these rows must match. Without it, these are the
        training rows.
    labelled
        Whether the rows must have labels.

    Raises
    ------
    InputError
        If the source cannot be read, lacks labels that it needs, or has rows of the wrong width.
    """
    try:
        parts = _read(source, settings, like, labelled)
    except OSError as error:
        raise InputError(
            f"cannot read {error.filename or source}: {error.strerror or error}"
        ) from error

    training_schema = like or parts.rows.schema
    for rows in parts:
        if rows is None:
            continue
        if labelled and rows.labels is None:
            raise InputError(
                f"{source} has no labels: save them as y beside X, "
                "or give each class of images a subfolder"
            )
        if rows.schema.width != training_schema.width:
            raise InputError(
                f"{source} has rows of {rows.schema.width} features, "
                f"and the training rows have {training_schema.width}"
            )
    return parts


def _read(source: str, settings: DataSettings, like: Schema | None, labelled: bool) -> SourceRows:
    """Read the source with the first reader that its name or its contents suit."""
    if source in _SCIKIT_LEARN_SETS:
        return SourceRows(_read_scikit_learn_set(source))
    if source.startswith(_TFDS_PREFIX):
        return read_tfds(source.removeprefix(_TFDS_PREFIX))

    path = _existing_path(source)
    if path.is_dir():
        if any(idx.is_idx(file) for file in path.iterdir()):
            return idx.read_idx_folder(path)
        batch_folder = cifar.batch_folder(path)
        if batch_folder:
            return cifar.read_cifar_folder(batch_folder)
    if idx.is_idx(path):
        if labelled:
            raise InputError(
                f"{path} is one IDX file: pass the folder that holds the images and the labels"
            )
        return SourceRows(from_arrays(path, idx.read_idx(path), labels=None))
    if path.suffix == ".bin":
        return SourceRows(cifar.read_batches([path]))
    if path.suffix.lower() in (".npz", ".npy"):
        return read_arrays(path)

    # Pillow and pandas are slow to import, and only users' own images and tables need them.
    from qcompile.data import image_files, images

    if path.is_dir() or image_files.is_image(path):
        return images.read_image_source(path, settings.image_size, like, labelled)

    from qcompile.data import matching, table_files, tables

    sheet = table_files.read_sheet(path, settings)
    if like:
        return SourceRows(matching.matching_rows(sheet, like, labelled))
    return SourceRows(tables.labelled_rows(sheet, settings.label, settings.columns))


def _existing_path(source: str) -> Path:
    """Return the source's file or folder. A public data set is downloaded if need be."""
    path = downloads.fetch(source) if source in downloads.HOMES else Path(source).expanduser()
    if source and path.exists():
        return path
    looks_like_a_path = path.suffix or len(path.parts) > 1
    if looks_like_a_path:
        raise InputError(f"there is no file or folder {path}")
    raise unknown("data set or file", source, [*_SCIKIT_LEARN_SETS, *downloads.HOMES])


def _read_scikit_learn_set(name: str) -> Rows:
    """Return one of the small data sets that are installed with scikit-learn."""
    from sklearn import datasets

    load = getattr(datasets, f"load_{name.replace('-', '_')}")
    bunch = load()
    if name == "digits":
        return from_arrays(name, bunch.images, bunch.target)
    rows = from_arrays(name, bunch.data, bunch.target_names[bunch.target])
    columns = [str(column) for column in bunch.feature_names]
    return replace(rows, schema=Schema(rows.schema.width, columns))
