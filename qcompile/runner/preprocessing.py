"""A data set's preprocessing, as it is fitted and stored."""

from dataclasses import dataclass, replace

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
    def fit(
        cls, key: str, dataset: Dataset, count: int | None, long_tailed: np.ndarray
    ) -> "Encoding":
        """Fit `count` components, with tail maps for just the columns `long_tailed`, which the key accounts for."""
        training, test, scaler = dataset.train.features, dataset.test.features, None
        if dataset.standardize:
            scaler = StandardScaler().fit(
                Tails.of_columns(training, long_tailed).drawn_in(training)
            )
            training, test = scaler.transform(training), scaler.transform(test)
        tails = Tails.of_columns(training, long_tailed)
        projection, components = Projection.fit(tails.drawn_in(training), count, keep_tails=True)
        projection = replace(projection, tails=tails)
        return cls(
            key, scaler, projection, np.concatenate([components, projection.components(test)])
        )

    def arrays(self) -> dict[str, np.ndarray]:
        scaling = (
            {"column_mean": self.scaler.mean_, "column_scale": self.scaler.scale_}
            if self.scaler
            else {}
        )
        return {**self.projection.arrays(), **scaling, "components": self.components}

    @classmethod
    def from_arrays(cls, key: str, arrays: dict[str, np.ndarray]) -> "Encoding":
        scaler = None
        if "column_mean" in arrays:
            scaler = StandardScaler()
            scaler.mean_, scaler.scale_ = arrays["column_mean"], arrays["column_scale"]
            scaler.n_features_in_ = len(scaler.mean_)
            scaler.var_, scaler.n_samples_seen_ = (
                scaler.scale_**2,
                0,
            )  # Its next fit begins by deleting these.
        return cls(key, scaler, Projection.from_arrays(arrays), arrays["components"])
