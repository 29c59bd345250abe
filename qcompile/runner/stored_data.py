"""Reads the very rows that a stored run was given from its source."""

from qcompile.data.dataset import Dataset, Part, is_standardized
from qcompile.data.rows import Rows, Schema
from qcompile.data.settings import DataSettings
from qcompile.data.sources import read_source
from qcompile.errors import InputError
from qcompile.runner.facts import DataFacts


class ChangedDataError(InputError):
    """The source no longer gives the rows that a stored run was given."""

    def __init__(self, settings: DataSettings) -> None:
        super().__init__(
            f"the data {settings.source} has changed since the run was submitted, or reads "
            "differently now: put it back, or submit anew"
        )


def same_rows(settings: DataSettings, facts: DataFacts) -> Dataset:
    """The rows that the facts came from, whichever columns and split today's rules would choose.

    Raises
    ------
    InputError
        If the source cannot be read, or its values are not those that the facts hold the hash of.
    """
    schema = Schema.stored(facts.description)
    # The facts hold the labels, so a table's are not read again. A folder of images has its split
    # only with them.
    labelled = schema.positions is None
    rows, test_rows = read_source(settings.source, settings, schema, labelled)
    if settings.test_source:
        whole, its_test_rows = read_source(settings.test_source, settings, schema, labelled)
        test_rows = its_test_rows or whole

    def part(name: str, source: Rows) -> Part:
        ids = facts.arrays[f"{name}_ids"]
        if ids.max() >= len(source.features):
            raise ChangedDataError(settings)
        return Part(source.features[ids], facts.arrays[f"{name}_labels"], ids)

    train = part("train", rows)
    test = part("test", test_rows or rows)
    standardize = is_standardized(schema, settings)
    dataset = Dataset(train, test, schema, standardize, facts.description["notes"])
    if dataset.features_key != facts.description["features"]:
        raise ChangedDataError(settings)
    return dataset
