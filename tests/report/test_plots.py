import numpy as np
import pytest
from matplotlib.figure import Figure

from qcompile.analysis.fit_study import study_of
from qcompile.report.comparison_plots import comparison_plots
from qcompile.report.oqmd_plots import oqmd_study_parts
from qcompile.report.plots import Plot


def fit(cnots, code, right, loss=1.0, steps=(0, 50, 60)):
    """One that gets `right` of 20 test rows right."""
    keys = {
        "cnots": cnots,
        "model.rotations": code,
        "train.optimizer": "CG",
        "one_qubit": 1,
        "weights": 1,
        "seed": 0,
    }
    measures = {
        "accuracy": right / 20,
        "loss": loss,
        "improvement": 0.1,
        "all_classes": True,
        "overfit": False,
    }
    history = {"steps": list(steps), "loss": [loss] * len(steps), "accuracy": [0.5] * len(steps)}
    return keys | measures | {"confusion": [[10, 0], [20 - right, right - 10]], "history": history}


def rung(cnots, control, treated):
    return [fit(cnots, "none", right) for right in control] + [
        fit(cnots, "ZXZ", right) for right in treated
    ]


def parts_of(fits):
    return {part.title: part for part in oqmd_study_parts(fits, study_of(fits), ["a", "b"])}


def axes_of(plot):
    plot.draw(figure := Figure())
    return figure.axes


def test_the_rungs_that_differ_are_drawn_and_the_others_named():
    parts = parts_of(
        rung(0, [19] * 9, [19] * 9)
        + rung(3, [18, 19], [19, 19])
        + rung(6, [12, 13], [19, 20])
        + rung(9, [19, 19, 18], [19, 19, 19])
        + rung(12, [11, 20], [])
    )
    assert [title for title in parts if title.startswith("Control")] == [
        "Control against OQMD, 6 CNOTs",
        "Control against OQMD, 9 CNOTs",
    ]
    same, crowded_out, alone, _ = parts["Rungs without plots of their own"].note.splitlines()
    assert same == "At 0 CNOTs: every fit scored 95.00%."
    assert crowded_out.startswith("At 3 CNOTs: only the 2 rungs")
    assert alone == "At 12 CNOTs: there is only one rotation code."


def test_neither_arms_bars_hide_the_others():
    histogram, _ = axes_of(
        parts_of(rung(0, [19, 19], [19, 19, 19, 20]))["Control against OQMD, 0 CNOTs"]
    )
    [control], treated = histogram.containers
    assert [bar.get_height() for bar in (control, *treated)] == [100, 75, 25]
    assert control.get_x() + control.get_width() == pytest.approx(95) == treated[0].get_x()


def test_the_best_fits_start_with_the_lowest_loss_and_show_it_once():
    fits = [fit(0, "none", 15), fit(0, "ZXZ", 20, loss=0.1), fit(0, "XYX", 18), fit(0, "YXY", 12)]
    titles = [
        axes.get_title() for axes in axes_of(parts_of(fits)["The best fits' confusion matrices"])
    ]
    assert [title.split(", ")[1] for title in titles] == ["ZXZ", "XYX", "none"]


@pytest.mark.parametrize(("steps", "style"), [((0, 50, 60), ":"), (range(20), "-")])
def test_a_curve_of_few_records_is_dotted_and_says_how_to_get_more(steps, style):
    plot = parts_of([fit(0, "ZXZ", 19, steps=steps), fit(0, "ZXZ", 18, steps=steps)])[
        "The best fits' curves"
    ]
    assert {line.get_linestyle() for line in axes_of(plot)[0].lines} == {style}
    assert ("train.monitor" in plot.note) == (style == ":")


def test_a_comparisons_plots_share_one_scale_that_holds_every_interval():
    run = {
        "run": "a",
        "backend": "native:torino",
        "readout": "network",
        "accuracy": 0.8,
        "interval": [0.7, 0.88],
    }
    steps = [
        {"step": "exact", "accuracy": 0.9, "accuracy_interval": [0.8, 0.96]},
        {"step": "noise model", "accuracy": 0.8, "accuracy_interval": [0.7, 0.88]},
    ]
    found = comparison_plots(
        {"runs": [run], "losses": [run | {"device": "torino", "test_rows": 60, "steps": steps}]}
    )
    [overview], [loss] = map(axes_of, found)
    low, high = overview.get_xlim()
    assert loss.get_xlim() == (low, high) and low < 70 and high > 96
    assert np.array(loss.collections[0].get_segments())[:, :, 0] == pytest.approx(
        np.array([[80, 96], [70, 88]])
    )
    assert "network readout" in found[1].note


def test_a_figure_is_drawn_once_for_each_file():
    drawings = []

    def draw(figure):
        figure.add_subplot()
        figure.canvas.mpl_connect("draw_event", drawings.append)

    Plot("", draw).files(["svg", "png"])
    assert len(drawings) == 2
