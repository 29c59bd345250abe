"""The learned decoder's penalty and accuracy.

The penalty is settled on other data. The accuracy stands beside the paper's decoder and classical
models.
"""

import timing  # isort: skip

import numpy as np
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from qcompile import OQMDClassifier


def scores(model, X, y, splits, standardize=True):
    """Mean test accuracy in %: exact and, for OQMD, also at 1,000 shots."""
    found = []
    for split in range(splits):
        train, test, y_train, y_test = train_test_split(
            X, y, test_size=0.2, stratify=y, random_state=split
        )
        scalers = [StandardScaler()] if standardize else []
        fitted = make_pipeline(*scalers, model).fit(train, y_train)
        settings = [{"shots": None}, {"shots": 1000}] if isinstance(model, OQMDClassifier) else [{}]
        accuracies = []
        for setting in settings:
            model.set_params(**setting)
            accuracies.append(fitted.score(test, y_test))
        found.append(accuracies)
    return 100 * np.mean(found, axis=0)


def penalty():
    """On made-up tables only, so that none of the reported data sets has a say."""
    shapes = [
        (120, 3, 3, 2, 2),
        (150, 4, 3, 3, 1),
        (200, 5, 4, 4, 1),
        (300, 6, 4, 3, 2),
        (250, 12, 6, 3, 1),
        (600, 20, 8, 5, 1),
    ]
    tables = [
        datasets.make_classification(
            rows,
            columns,
            n_informative=informative,
            n_redundant=columns - informative,
            n_classes=classes,
            n_clusters_per_class=clusters,
            class_sep=1.5,
            random_state=rows,
        )
        for rows, columns, informative, classes, clusters in shapes
    ]
    tables.append(datasets.make_moons(200, noise=0.2, random_state=0))
    for value in 1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 1e-1:
        by_table = [scores(OQMDClassifier(penalty=value), *table, 6) for table in tables]
        exact, sampled = np.mean(by_table, axis=0)
        print(
            f"penalty {value:g}: {exact:.1f}% exact, {sampled:.1f}% at 1,000 shots, "
            f"{(exact + sampled) / 2:.2f}% between them"
        )


def accuracy():
    models = {
        "learned": OQMDClassifier(),
        "modulo": OQMDClassifier(decoder="modulo"),
        "logistic": LogisticRegression(max_iter=5000),
        "SVM": SVC(),
    }
    for name in "iris", "wine", "breast_cancer", "digits":
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        found = {
            label: scores(model, X, y, 20, standardize=name != "digits")
            for label, model in models.items()
        }
        print(name, {label: value.round(1).tolist() for label, value in found.items()})
        if name == "iris":
            timing.report(
                "Iris with no CNOT, mean of 20 splits", found["learned"][0], floor=95, unit="%"
            )


if __name__ == "__main__":
    timing.main(penalty=penalty, accuracy=accuracy)
