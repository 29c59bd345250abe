"""The OQMD fits of one or more records, grouped and tested as the paper does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qcompile.analysis import statistics
from qcompile.circuits.oqmd import CONTROL
from qcompile.errors import InputError, unknown
from qcompile.phrases import value_text
from qcompile.runner.record import Record
from qcompile.spec.tables import dotted

Fit = dict[str, Any]
CODE, CNOTS = "model.rotations", "cnots"
_SIGNIFICANT = 0.001


def fits_of(records: Sequence[Record]) -> list[Fit]:
    """Each fit with all of its point's keys. A point that several records share counts once."""
    fits, seen = [], set()
    for point in (point for record in records for point in record.points):
        if "fits" in point.details and point.key not in seen:
            seen.add(point.key)
            written, keys = (
                point.result["written_cost"],
                dict(dotted(point.record.spec)) | point.changes,
            )
            keys[CODE] = CONTROL if keys[CODE].lower() == CONTROL else keys[CODE].upper()
            shared = keys | {
                CNOTS: written["two_qubit"],
                "one_qubit": written["one_qubit"],
                "weights": point.result["weights"],
            }
            fits += [shared | fit for fit in point.details["fits"]]
    if not fits:
        raise InputError(
            "there are no OQMD fits here: these statistics are for runs with model.kind=oqmd"
        )
    return fits


def grouped(fits: list[Fit], keys: Sequence[str]) -> list[tuple[dict[str, Any], list[Fit]]]:
    groups: dict[str, tuple[dict[str, Any], list[Fit]]] = {}
    for key in keys:
        if key not in fits[0]:
            raise unknown("key to group by", key, fits[0])
    for fit in fits:
        group = {key: fit[key] for key in keys}
        groups.setdefault(value_text(list(group.values())), (group, []))[1].append(fit)
    return list(groups.values())


def accuracies(fits: list[Fit]) -> list[float]:
    return [fit["accuracy"] for fit in fits]


def arms(fits: list[Fit]) -> tuple[list[Fit], list[Fit]]:
    """The controls, and the fits with rotations."""
    return [fit for fit in fits if fit[CODE] == CONTROL], [
        fit for fit in fits if fit[CODE] != CONTROL
    ]


def picked(fits: list[Fit]) -> Fit:
    """By training loss, as a user could. The peak is picked on test rows, and so flatters."""
    return min(fits, key=lambda fit: fit["loss"])


def _chance_p(fit: Fit) -> float:
    """Chance is always naming the commonest class."""
    sizes = np.sum(fit["confusion"], axis=1)
    return statistics.against_chance(fit["accuracy"], int(sizes.sum()), sizes.max() / sizes.sum())


def _described(fits: list[Fit]) -> dict[str, Any]:
    chance = {(fit["accuracy"], sum(map(sum, fit["confusion"]))): fit for fit in fits}
    significant = {key: _chance_p(fit) < _SIGNIFICANT for key, fit in chance.items()}
    return statistics.summary(accuracies(fits)) | {
        "picked_by_loss": picked(fits)["accuracy"],
        "picked_chance_p": _chance_p(picked(fits)),
        "above_chance": float(
            np.mean([significant[fit["accuracy"], sum(map(sum, fit["confusion"]))] for fit in fits])
        ),
        **{
            name: float(np.mean([fit[name] for fit in fits]))
            for name in ("improvement", "all_classes", "overfit")
        },
    }


def _contrast(fits: list[Fit]) -> dict[str, Any] | None:
    control, treated = arms(fits)
    if not control or not treated:
        return None
    found = statistics.contrast(accuracies(control), accuracies(treated))
    for name, key in ("gate", "one_qubit"), ("parameter", "weights"):
        added = np.mean([fit[key] for fit in treated]) - np.mean([fit[key] for fit in control])
        found[f"peak_gain_per_{name}"] = float(found["peak_gain"] / added) if added > 0 else None
    return found | {"control": _described(control), "oqmd": _described(treated)}


def _contrasts(fits: list[Fit], keys: Sequence[str]) -> list[dict[str, Any]]:
    return [
        {"group": group, **found}
        for group, members in grouped(fits, keys)
        if (found := _contrast(members))
    ]


def study_of(fits: list[Fit], by: Sequence[str] = (CNOTS, CODE)) -> dict[str, Any]:
    """Each group described; OQMD against its control within each; and that gain along the ladder of CNOTs."""
    within = [key for key in by if key != CODE]
    contrasts = _contrasts(fits, within)
    rungs = contrasts if within == [CNOTS] else _contrasts(fits, [CNOTS])
    ladder = {
        name: statistics.trend(
            [rung["group"][CNOTS] for rung in rungs], [rung[name] for rung in rungs]
        )
        for name in (("peak_gain", "mean_gain") if len(rungs) > 1 else ())
    }
    groups = [{"group": group, **_described(members)} for group, members in grouped(fits, by)]
    return {"groups": groups, "contrasts": contrasts, "ladder": ladder}
