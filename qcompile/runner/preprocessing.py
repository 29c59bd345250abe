"""A data set's standardisation and projection, as a run fits and stores them."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.preprocessing import StandardScaler

from qcompile.data.dataset import Dataset
from qcompile.learn.projection import Projection
from qcompile.learn.tails import Tails
from qcompile.learn.training_data import Projected


@dataclass(frozen=True)
class Preprocessing(Projected):
    """It is fitted on the training rows. The components are theirs, and then the test rows'."""

    key: str
    scaler: StandardScaler | None  # comes before the projection

    @classmethod
    def fit(
        cls, key: str, dataset: Dataset, count: int | None, long_tailed: np.ndarray
    ) -> Preprocessing:
        """Fit `count` components, with tail maps for just the columns `long_tailed`."""
        training = dataset.train.features
        test = dataset.test.features
        scaler = None
        if dataset.standardize:
            # Outliers are drawn in first, so that they do not decide the scale.
            without_outliers = Tails.of_columns(training, long_tailed).drawn_in(training)
            scaler = StandardScaler().fit(without_outliers)
            training = scaler.transform(training)
            test = scaler.transform(test)
        tails = Tails.of_columns(training, long_tailed)
        projection, components = Projection.fit(tails.drawn_in(training), count, keep_tails=True)
        projection = replace(projection, tails=tails)
        all_components = np.concatenate([components, projection.components(test)])
        return cls(projection, all_components, key, scaler)

    def arrays(self) -> dict[str, np.ndarray]:
        """What `from_arrays` takes."""
        arrays = self.projection.arrays()
        if self.scaler:
            arrays |= {"column_mean": self.scaler.mean_, "column_scale": self.scaler.scale_}
        return arrays | {"components": self.components}

    @classmethod
    def from_arrays(cls, key: str, arrays: dict[str, np.ndarray]) -> Preprocessing:
        """A stored preprocessing."""
        scaler = None
        if "column_mean" in arrays:
            scaler = _fitted_scaler(arrays["column_mean"], arrays["column_scale"])
        return cls(Projection.from_arrays(arrays), arrays["components"], key, scaler)


def _fitted_scaler(mean: np.ndarray, scale: np.ndarray) -> StandardScaler:
    """scikit-learn has no way to load a fitted estimator but pickle, so its fields are set."""
    scaler = StandardScaler()
    scaler.mean_ = mean
    scaler.scale_ = scale
    scaler.n_features_in_ = len(mean)
    # Its next fit begins by deleting these two.
    scaler.var_ = scale**2
    scaler.n_samples_seen_ = 0
    return scaler
