import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.preprocessing import MinMaxScaler

import qcompile
from qcompile.report.result_tables import controls_table
from qcompile.report.sweep_plots import sweep_plots

SMALL = {"model.modules": [2, 2], "train.runs": 1, "controls.pca": True, "controls.fourier": True}


@pytest.fixture
def rings():
    """No line parts the classes, so only a hidden layer learns them from the bare columns."""
    points = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    np.savez("rings.npz", X=points, y=(points**2).sum(axis=1) > 0.64)
    return SMALL | {"data.source": "rings.npz"}


@pytest.mark.parametrize(
    ("settings", "readout"),
    [
        ({}, "softmax"),
        ({"run.shots": 200}, "network"),
        ({"run.backend": "native:fez"}, "network"),
        ({"train.readout": "network"}, "network"),
        ({"run.shots": 200, "train.readout": "slow-softmax"}, "slow-softmax"),
    ],
)
def test_a_control_gets_the_reservoirs_choice_of_readout(rings, settings, readout):
    [result] = qcompile.submit(rings, settings).results
    bare, fourier = result["controls"]
    assert bare["readout"] == readout
    assert bare["accuracy"] > 0.95 if readout == "network" else bare["accuracy"] < 0.65
    assert set(fourier.get("readout_validation", ())) == set(result.get("readout_validation", ()))


def test_a_control_is_the_readout_on_the_same_rows_with_the_same_schedule():
    schedule = {"epochs": 7, "window": 3, "batch": 20, "rate": 0.1}
    record = qcompile.submit(
        SMALL, {f"train.{name}": value for name, value in schedule.items()} | {"run.seed": 4}
    )
    X, y = load_digits(return_X_y=True)
    train, test = (record.point().rows[name] for name in ("train_ids", "test_ids"))
    components = PCA(8, svd_solver="full").fit(X[train]).transform(X)
    values = MinMaxScaler(clip=True).fit(components[train]).transform(components)
    expected = qcompile.SoftmaxReadout(runs=1, seed=4, **schedule).fit(
        values[train], y[train], (values[test], y[test])
    )
    assert record.results[0]["controls"][0]["accuracy"] == pytest.approx(expected.eta_, abs=0.003)


def test_points_share_a_control_only_where_it_is_the_same(rings):
    sweep = {
        "sweep.run.shots": ["exact", 100],
        "sweep.model.theta_c": [0.3, 0.6],
        "controls.fourier": False,
    }
    table = controls_table(qcompile.submit(rings, sweep))
    assert [(str(row["run.shots"]), row["readout"]) for row in table.rows] == [
        ("exact", "softmax"),
        ("100", "network"),
    ]
    assert "model.theta_c" not in table.columns


def test_a_sweeps_plot_gives_each_line_its_own_controls_and_a_band_over_the_seeds():
    sweep = {
        "sweep.data.train_rows": [30, 600],
        "sweep.run.shots": [16, 64, "exact"],
        "sweep.data.seed": [0, 1, 2],
    }
    record = qcompile.submit(
        SMALL, sweep | {"train.readout": "softmax", "train.epochs": 10, "controls.fourier": False}
    )
    [plot] = sweep_plots(record.points, list(record.swept_defaults))
    plot.draw(figure := Figure())
    [axes] = figure.axes
    frame = record.to_frame().astype({"run.shots": str})
    curves = [line for line in axes.lines if len(line.get_xdata())]
    wanted = [(rows, column) for column in ("accuracy", "control.pca.8") for rows in (30, 600)]
    for (rows, column), curve, band in zip(wanted, curves, axes.collections, strict=True):
        by_shots = 100 * frame[frame["data.train_rows"] == rows].groupby("run.shots")[column].agg(
            ["mean", "std"]
        )
        np.testing.assert_allclose(curve.get_ydata(), by_shots["mean"])
        assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx(
            (by_shots["mean"] + by_shots["std"]).max()
        )
    assert [curve.get_color() for curve in curves[:2]] == [
        curve.get_color() for curve in curves[2:]
    ]


def test_the_best_links_are_not_the_luckiest_seed():
    sweep = {"model.links": ["none", "parallel:10", "parallel:01"], "data.seed": [0, 1, 2]}
    record = qcompile.submit({"sweep": sweep}, SMALL | {"data.source": "wine", "train.epochs": 10})
    [plot] = [
        plot
        for plot in sweep_plots(record.points, list(record.swept_defaults))
        if "number of links" in plot.title
    ]
    plot.draw(figure := Figure())
    [best] = [line for line in figure.axes[0].lines if line.get_label() == "best"]
    means = record.to_frame().groupby(["links", "model.links"])["accuracy"].mean()
    np.testing.assert_allclose(best.get_ydata(), 100 * means.groupby("links").max())
