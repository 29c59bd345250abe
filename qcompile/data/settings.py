"""The [data] table of a spec."""

from typing import Annotated, Literal

from pydantic import Field

from qcompile.settings import Count, Seed, Settings, or_word


class DataSettings(Settings):
    """The keys that say where the rows come from, how to read them and how to split them.

    Attributes
    ----------
    source
        The name of a data set, or the path of a file or folder.
    test_source
        A separate source of test rows.
    label
        A table's label column, by name or by number from 1. The default is the last.
    columns
        A table's feature columns. The default is all others, but for ids and copies of the label.
    encoding
        The charset of a text table.
    header
        Whether a table has a row of column names. By default its cells decide.
    sheet
        The sheet to read, in a workbook that has several.
    decimal
        The mark before a table's decimals. By default its numbers decide.
    image_size
        Images are resized to this many pixels a side.
    standardize
        Whether columns are standardised before PCA. By default a table's are, and pixels are not.
    test_size
        The count or the share of rows that are held out, where the source has no test rows.
    seed
        Seeds the split and the subsets.
    train_rows, test_rows
        The sizes of stratified subsets of the two parts. The default is all rows.
    """

    source: str = "digits"
    test_source: str | None = None
    label: str | int | None = None
    columns: list[str | int] | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    image_size: Annotated[int, Field(ge=1, le=256)] | None = None
    standardize: bool | None = None
    test_size: Count | Annotated[float, Field(gt=0, lt=1)] = 0.2
    seed: Seed = 42
    train_rows: Annotated[Count | None, or_word("all")] = None
    test_rows: Annotated[Count | None, or_word("all")] = None


# The keys on how to read one file, with their defaults. Only these may differ between a stored
# model's training rows and its new rows.
READING_DEFAULTS = {
    f"data.{name}": DataSettings.model_fields[name].default
    for name in ("encoding", "header", "sheet", "decimal")
}
