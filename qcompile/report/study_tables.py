"""Comparisons and OQMD statistics as tables."""

from typing import Any

from qcompile.report.tables import Table, figure, filled, interval, percent, points, settings, spread


def comparison_tables(comparison: dict[str, Any]) -> list[Table]:
    runs = [
        {key: run[key] for key in ("run", "model", "backend", "readout")}
        | {"shots": run["shots"] or "exact", "two-qubit gates": run["two_qubit"], "test rows": run["test_rows"]}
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
        | {"p": figure(pair["p"]), "agreement": percent(pair["agreement"]), "distance": figure(pair["distance"])}
        | {"by shots alone": figure(pair.get("shot_noise_distance")), "no distance": pair.get("no_distance")}
        for pair in comparison["pairs"]
    ]
    note = (
        "Differences are in points, paired by row. The distance is the mean total variation between outcome "
        "distributions."
    )
    tables = [Table("Stored models", runs), Table(f"Against {runs[0]['run']}", pairs, note)]
    for loss in comparison["losses"]:
        steps = [
            {
                "step": step["step"],
                "accuracy": percent(step["accuracy"]),
                "change": points(step.get("difference")),
                "95% interval": interval(step.get("interval")),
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
        tables.append(
            Table(
                f"Where {loss['run']} lost accuracy on {loss['device']}",
                steps,
                "Every step trains the same kind of readout.",
            )
        )
        tables.append(
            Table(
                f"Qubits of {loss['run']} that stray most",
                strays,
                f"The error in the chance of reading 1, against {loss['against']}.",
            )
        )
    return filled(tables)


def statistics_tables(study: dict[str, Any]) -> list[Table]:
    groups = [
        settings(group["group"])
        | {"fits": group["fits"], "peak": percent(group["peak"]), "picked by loss": percent(group["picked_by_loss"])}
        | {name: percent(group[name]) for name in ("mean", "median", "mode")}
        | {
            "SD": spread(group["sd"]),
            "95% interval": interval(group["interval"]),
            "Shapiro p": figure(group["shapiro_p"]),
        }
        | {"above chance": percent(group["above_chance"]), "Δ": points(group["improvement"])}
        | {"all classes": percent(group["all_classes"]), "overfit": percent(group["overfit"])}
        for group in study["groups"]
    ]
    contrasts = [
        settings(found["group"])
        | {"control": percent(found["control"]["mean"]), "OQMD": percent(found["oqmd"]["mean"])}
        | {"mean gain": points(found["mean_gain"]), "Welch 95%": interval(found["interval"]), "U": round(found["u"])}
        | {
            "p": figure(found["p"]),
            "effect size": figure(found["effect_size"]),
            "peak gain": points(found["peak_gain"]),
        }
        | {"gain picked by loss": points(found["oqmd"]["picked_by_loss"] - found["control"]["picked_by_loss"])}
        | {
            "peak gain a gate": points(found["peak_gain_per_gate"]),
            "a parameter": points(found["peak_gain_per_parameter"]),
        }
        for found in study["contrasts"]
    ]
    ladder = [
        {
            "of": name.replace("_", " "),
            "points a CNOT": points(line["slope"]),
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
                "The peak is picked on test rows, so it flatters. Above chance: the share of fits with a "
                "binomial p below 0.001.",
            ),
            Table(
                "OQMD against its control",
                contrasts,
                "Gains are in points. p is Mann–Whitney's, two-sided, and the effect size is rank-biserial.",
            ),
            Table("Least-squares lines over the ladder", ladder),
        ]
    )
