"""Small tables for tests, written to the working folder and read as a run reads them."""

from pathlib import Path

import numpy as np
import pandas as pd

from qcompile.data.dataset import load_dataset, read_parts
from qcompile.data.settings import DataSettings


def saved(table, name="rows.csv"):
    """Writes text, or a DataFrame as CSV or Excel by the name's suffix."""
    if isinstance(table, str):
        Path(name).write_text(table, encoding="utf-8")
    elif name.endswith(".xlsx"):
        table.to_excel(name, index=False)
    else:
        table.to_csv(name, index=False)
    return name


def rows_of(table, name="rows.csv", **settings):
    return read_parts(DataSettings(source=saved(table, name), **settings))[0]


def dataset_of(table, **settings):
    return load_dataset(DataSettings(source=saved(table), **settings))


def measurements(rows, seed=0, columns="abc"):
    values = np.random.default_rng(seed).normal(size=(rows, len(columns)))
    return pd.DataFrame(values.round(4), columns=list(columns))
