"""A data set's preprocessing, as it is fitted and stored."""

from dataclasses import dataclass

import numpy as np
from sklearn.preprocessing import StandardScaler

from qcompile.data.dataset import Dataset
from qcompile.learn.projection import Projection
from qcompile.learn.tails import Tails


@dataclass(frozen=True)
class Encoding:
    """The preprocessing, fitted on training rows, and the components of the training and then the test rows."""

    key: str
    scaler: StandardScaler | None
    projection: Projection
    components: np.ndarray

    @classmethod
    def fit(cls, key: str, dataset: Dataset, count: int | None) -> "Encoding":
        training, test, scaler = dataset.train.features, dataset.test.features, None
        if dataset.standardize:
            scaler = StandardScaler().fit(Tails.fit(training).drawn_in(training))
            training, test = scaler.transform(training), scaler.transform(test)
        projection, components = Projection.fit(training, count)
        return cls(key, scaler, projection, np.concatenate([components, projection.components(test)]))

    def arrays(self) -> dict[str, np.ndarray]:
        scaling = {"column_mean": self.scaler.mean_, "column_scale": self.scaler.scale_} if self.scaler else {}
        return {**self.projection.arrays(), **scaling, "components": self.components}

    @classmethod
    def from_arrays(cls, key: str, arrays: dict[str, np.ndarray]) -> "Encoding":
        scaler = None
        if "column_mean" in arrays:
            scaler = StandardScaler()
            scaler.mean_, scaler.scale_ = arrays["column_mean"], arrays["column_scale"]
            scaler.n_features_in_ = len(scaler.mean_)
        return cls(key, scaler, Projection.from_arrays(arrays), arrays["components"])
