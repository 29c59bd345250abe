"""The data that a stored run was given: its facts from the store, and its very rows from the source."""

from collections.abc import Sequence
from contextlib import suppress

from qcompile.data.dataset import Dataset, Part, is_standardized
from qcompile.data.rows import Schema
from qcompile.data.settings import DataSettings
from qcompile.data.sources import read_source
from qcompile.errors import InputError
from qcompile.runner.facts import DataFacts
from qcompile.runner.record import Record
from qcompile.spec.sweep import Point
from qcompile.store.files import DamagedFileError, Store
from qcompile.store.runs import data_files


class ChangedDataError(InputError):
    """The source no longer gives the rows that a stored run was given."""

    def __init__(self, settings: DataSettings) -> None:
        super().__init__(
            f"the data {settings.source} has changed since the run was submitted, or reads differently now: put it "
            "back, or submit anew"
        )


def stored_facts(store: Store, key: str) -> DataFacts | None:
    """The facts under that key, or None if either of their files is missing or damaged."""
    description_file, arrays_file = data_files(key)
    description = store.find_json(*description_file)
    arrays = store.find_arrays(*arrays_file)
    return DataFacts(arrays, description) if description and arrays else None


def data_keys(record: Record, points: Sequence[Point]) -> dict[str, str]:
    """The key of the facts that the run had for each of its [data] tables, by the table's JSON.

    The manifest lists the keys in the order of the points, but only once where two tables gave the same rows. In that
    case a table is known by a point that has a result, and is left out if it has none.
    """
    tables = [point.spec.data.model_dump_json() for point in points]
    distinct_tables = list(dict.fromkeys(tables))
    keys = record.manifest["data"]
    if len(keys) == 1:
        return dict.fromkeys(distinct_tables, keys[0])
    if len(keys) == len(distinct_tables):
        return dict(zip(distinct_tables, keys, strict=True))
    known = {}
    for point in record.points:
        with suppress(DamagedFileError):
            known[tables[point.index]] = point.analysis["data"]
    return known


def same_rows(settings: DataSettings, facts: DataFacts) -> Dataset:
    """The rows that the facts were taken from, whichever columns and split today's rules would choose.

    Raises
    ------
    InputError
        If the source cannot be read, or its values are not those that the facts hold the hash of.
    """
    schema = Schema.stored(facts.description)
    # The facts hold the labels, so a table's are not read again. A folder of images has its split only with them.
    labelled = schema.positions is None
    rows, test_rows = read_source(settings.source, settings, schema, labelled)
    if settings.test_source:
        first, second = read_source(settings.test_source, settings, schema, labelled)
        test_rows = second or first
    parts = []
    for name, source in ("train", rows), ("test", test_rows or rows):
        ids = facts.arrays[f"{name}_ids"]
        if ids.max() >= len(source.features):
            raise ChangedDataError(settings)
        parts.append(Part(source.features[ids], facts.arrays[f"{name}_labels"], ids))
    standardize = is_standardized(schema, settings)
    dataset = Dataset(parts[0], parts[1], schema, standardize, facts.description["notes"])
    if dataset.features_key != facts.description["features"]:
        raise ChangedDataError(settings)
    return dataset
