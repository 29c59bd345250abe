"""Runs a spec and stores its record, a point at a time."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from qcompile import __version__, progress
from qcompile.errors import InputError, RunError
from qcompile.store.files import Store
from qcompile.store.keys import key_of
from qcompile.study.models import EXPERIMENTS, experiment_for
from qcompile.study.record import Record, StoreLike, point_file
from qcompile.study.spec import Spec, SpecLike, dotted, load_spec
from qcompile.study.sweep import Point, describe, points_of
from qcompile.study.workbench import Workbench

_ID_LENGTH = 12


@contextmanager
def naming(point: Point) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if point.changes:
            raise InputError(f"at {describe(point.changes)}: {error}") from None
        raise


def checked_points(spec: Spec, bench: Workbench) -> list[Point]:
    """The spec's points, once nothing is found that would stop one of them."""
    points = points_of(spec)
    kinds = {point.spec.model.kind for point in points}
    defaults = dict(dotted(Spec().model_dump()))
    given = {key for key, value in dotted(spec.model_dump()) if value != defaults[key]}.union(
        *(point.changes for point in points)
    )
    for kind, experiment in EXPERIMENTS.items():
        if kind not in kinds and (idle := sorted(given & experiment.own_keys)):
            raise InputError(
                f"{idle[0]} is a key of {kind} models, and would do nothing here: remove it, or set model.kind={kind}"
            )
    with progress.task("Checking the spec", len(points)) as advance:
        for point in points:
            with naming(point):
                experiment_for(point.spec, bench).check()
            advance(1)
    return points


def submit(spec: SpecLike = None, overrides: Mapping[str, Any] | None = None, *, store: StoreLike = None) -> Record:
    """Run a spec (a TOML file, or its tables as a dict) and return its record.

    What the store already holds is not run again, so the same call resumes a run that was cut short.
    """
    started, resolved, bench = time.perf_counter(), load_spec(spec, overrides), Workbench(Store(store))
    points = checked_points(resolved, bench)
    facts = {found.key: found for found in (bench.facts(point.spec.data) for point in points)}
    run = key_of(spec=resolved.model_dump(), data=list(facts), version=__version__)[:_ID_LENGTH]
    with bench.store.lock(run):
        earlier = bench.store.find_json("runs", run, "manifest.json") or {}
        manifest = {
            "id": run,
            "created": earlier.get("created") or _now(),
            "spec": resolved.model_dump(),
            "points": [point.changes for point in points],
            "notes": list(dict.fromkeys(note for found in facts.values() for note in found.description["notes"])),
        }

        def save(state: str, **more: Any) -> None:
            total = earlier.get("seconds", {}).get("total", 0) + time.perf_counter() - started
            seconds = earlier["seconds"] if earlier.get("state") == "done" else {"total": round(total, 3)}
            changing = {"state": state, "updated": _now(), "seconds": seconds}
            bench.store.write_json(manifest | changing | more, "runs", run, "manifest.json")

        save("running")
        try:
            _run_points(run, points, bench)
        except KeyboardInterrupt as interrupt:
            save("interrupted")
            interrupt.add_note(f"Interrupted. What had ended is stored: go on with qrun resume {run}")
            raise
        except Exception:
            save("failed")
            raise
        record = Record(bench.store, run)
        single = record.results[0]["accuracy"] if len(points) == len(record.points) == 1 else None
        save("failed" if record.failures else "done", accuracy=single)
    return Record(bench.store, run)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _is_stored(store: Store, run: str, index: int) -> bool:
    analysis = (store.find_json(*point_file(run, index)) or {}).get("analysis")
    return bool(analysis and store.find_json("analyses", f"{analysis}.json"))


def _run_points(run: str, points: list[Point], bench: Workbench) -> None:
    if len(points) == 1:
        bench.store.write_json({"analysis": experiment_for(points[0].spec, bench).run()}, *point_file(run, 0))
        return
    waiting = [index for index in range(len(points)) if not _is_stored(bench.store, run, index)]
    with progress.task("Running the sweep", len(waiting)) as advance:
        for index in waiting:
            try:
                end = {"analysis": experiment_for(points[index].spec, bench).run()}
            except (InputError, RunError) as error:
                end = {"error": str(error)}
            bench.store.write_json(end, *point_file(run, index))
            advance(1)
