"""The [data] table of a spec."""

from typing import Annotated, Literal

from pydantic import Field

from qcompile.settings import Count, Seed, Settings, or_word


class DataSettings(Settings):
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


# How to read one file, which is all that may differ for a stored model's new rows.
READING_DEFAULTS = {
    f"data.{name}": getattr(DataSettings(), name)
    for name in ("encoding", "header", "sheet", "decimal")
}
