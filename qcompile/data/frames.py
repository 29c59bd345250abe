"""The first step of a stored model, which reads a DataFrame as `qrun predict` reads a file."""

import warnings
from dataclasses import replace
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_array

from qcompile.data.matching import matching_rows
from qcompile.data.ranges import Ranges
from qcompile.data.rows import Schema
from qcompile.data.sheets import frame_sheet


class TrainedColumns(TransformerMixin, BaseEstimator):
    """Picks from a DataFrame the features that a model was trained on. An array passes as it is.

    It warns of a DataFrame's rows that lie far outside the training range, and of an id that has
    shifted its columns. It needs no fitting.

    Parameters
    ----------
    schema
        The schema of the training table.

    Attributes
    ----------
    schema_
        After `fit`, the schema with the ranges of the rows that it was given.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @property
    def n_features_in_(self) -> int:
        """The number of features that the model takes."""
        return self.schema.width

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any = None) -> Self:
        """Take these rows' ranges as the training range. The columns stay those of the schema."""
        if isinstance(X, pd.DataFrame):
            features = matching_rows(frame_sheet(X), self.schema, labelled=False).features
        else:
            features = check_array(X)
        self.schema_ = replace(self.schema, ranges=Ranges.of(features, pixels=False))
        return self

    def transform(self, X: Any) -> Any:
        """Return a DataFrame's features as an array, and anything else as it is."""
        if not isinstance(X, pd.DataFrame):
            return X
        schema = getattr(self, "schema_", self.schema)
        rows = matching_rows(frame_sheet(X), schema, labelled=False)
        for caution in rows.cautions + schema.range_cautions(rows.features):
            warnings.warn(caution, stacklevel=2)
        return rows.features
