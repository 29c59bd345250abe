"""Comparisons and OQMD statistics as tables."""

from typing import Any

from qcompile.report.tables import (
    Table,
    figure,
    filled,
    interval,
    percent,
    points,
    settings,
    spread,
)

DELTA_NOTE = "Δ is a fit's best watched test accuracy less that at its start, in points."


def _loss_tables(loss: dict[str, Any]) -> list[Table]:
    steps = [
        {
            "step": step["step"],
            "readout": loss["readout"],
            "accuracy": percent(step["accuracy"]),
            "change": points(step.get("difference")),
            "95% interval of the change": interval(step.get("interval")),
        }
        for step in loss["steps"]
    ]
    strays = [
        {
            "qubit": stray["qubit"],
            "bit": stray["bit"],
            "RMS": figure(stray["rms"]),
            "by shots alone": figure(stray["shot_noise"]),
            "bias": figure(stray["bias"]),
        }
        for stray in loss["stray_qubits"]
    ]
    held = (
        "Every step scores this run's trained weights."
        if loss["model"] == "oqmd"
        else f"Every step trains this run's kind of readout, {loss['readout']}, so its exact step may differ from "
        "an exact run with another."
    )
    return [
        Table(
            f"Where {loss['run']} lost accuracy on {loss['device']}",
            steps,
            f"{held} A change is from the step before, in points; if its interval holds 0, it may be chance.",
        ),
        Table(
            f"Qubits of {loss['run']} that stray most",
            strays,
            f"The error in the chance of reading 1, against {loss['against']}.",
        ),
    ]


def comparison_tables(comparison: dict[str, Any]) -> list[Table]:
    runs = [
        {key: run[key] for key in ("run", "model", "backend", "readout")}
        | {
            "shots": run["shots"] or "exact",
            "two-qubit gates": run["two_qubit"],
            "test rows": run["test_rows"],
        }
        | {"accuracy": percent(run["accuracy"]), "95% interval": interval(run["interval"])}
        for run in comparison["runs"]
    ]
    pairs = [
        {
            "run": pair["second"],
            "rows": pair["rows"],
            "difference": points(pair["difference"]),
            "95% interval": interval(pair["interval"]),
        }
        | {
            "p": figure(pair["p"]),
            "agreement": percent(pair["agreement"]),
            "distance": figure(pair["distance"]),
        }
        | {
            "by shots alone": figure(pair.get("shot_noise_distance")),
            "no distance": pair.get("no_distance"),
        }
        for pair in comparison["pairs"]
    ]
    note = (
        "Differences are in points, paired by row. The distance is the mean total variation between outcome "
        "distributions."
    )
    tables = [Table("Stored models", runs), Table(f"Against {runs[0]['run']}", pairs, note)]
    return filled(
        [*tables, *(table for loss in comparison["losses"] for table in _loss_tables(loss))]
    )


def statistics_tables(study: dict[str, Any]) -> list[Table]:
    groups = [
        settings(group["group"])
        | {
            "fits": group["fits"],
            "peak": percent(group["peak"]),
            "picked by loss": percent(group["picked_by_loss"]),
        }
        | {name: percent(group[name]) for name in ("mean", "median", "mode")}
        | {
            "SD": spread(group["sd"]),
            "95% interval": interval(group["interval"]),
            "Shapiro p": figure(group["shapiro_p"]),
        }
        for group in study["groups"]
    ]
    training = [
        settings(group["group"])
        | {"mean Δ": points(group["improvement"]), "above chance": percent(group["above_chance"])}
        | {
            "predict all classes": percent(group["all_classes"]),
            "overfit": percent(group["overfit"]),
        }
        for group in study["groups"]
    ]
    contrasts = [
        settings(found["group"])
        | {"control": percent(found["control"]["mean"]), "OQMD": percent(found["oqmd"]["mean"])}
        | {
            "mean gain": points(found["mean_gain"]),
            "Welch 95%": interval(found["interval"]),
            "U": round(found["u"]),
        }
        | {
            "p": figure(found["p"]),
            "effect size": figure(found["effect_size"]),
            "peak gain": points(found["peak_gain"]),
        }
        | {
            "gain picked by loss": points(
                found["oqmd"]["picked_by_loss"] - found["control"]["picked_by_loss"]
            )
        }
        | {
            "peak gain per added gate": points(found["peak_gain_per_gate"]),
            "peak gain per added parameter": points(found["peak_gain_per_parameter"]),
        }
        for found in study["contrasts"]
    ]
    ladder = [
        {
            "of": name.replace("_", " "),
            "points per CNOT": points(line["slope"]),
            "at no CNOT": points(line["intercept"]),
            "Pearson r": figure(line["r"]),
            "p": figure(line["p"]),
        }
        for name, line in study["ladder"].items()
        if line
    ]
    return filled(
        [
            Table(
                "Test accuracy of the fits",
                groups,
                "The peak is picked on test rows, so it flatters; picked by loss is the fit with the lowest training "
                "loss. The interval is Student's for the mean, cut off at 0 and 100%. A small Shapiro p says that "
                "the accuracies are not normal, so the interval is rough.",
            ),
            Table(
                "How the fits trained",
                training,
                f"{DELTA_NOTE} The rest are shares of the fits.\n"
                "Above chance: better than always naming the commonest class, with a binomial p below 0.001.\n"
                "Predict all classes: every class is predicted for at least one test row.\n"
                "Overfit: test accuracy ended more than 5 points below its best watched value.",
            ),
            Table(
                "OQMD against its control",
                contrasts,
                "The control has no rotations. Gains are in points, and the added one-qubit gates and parameters are "
                "those of the rotations. U and p are Mann–Whitney's, two-sided, and the effect size is rank-biserial.",
            ),
            Table("Least-squares lines over the ladder", ladder),
        ]
    )
