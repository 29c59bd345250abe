"""A spec that has been checked from end to end, with its points and its id."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from functools import cached_property
from typing import Any

from qcompile import __version__, progress
from qcompile.backends.acquisition import Acquisition
from qcompile.backends.base import Job
from qcompile.backends.pricing import Billing, Price, job_kind
from qcompile.errors import InputError
from qcompile.phrases import describe, listing
from qcompile.runner.experiment import Experiment
from qcompile.runner.facts import DataFacts
from qcompile.runner.models import EXPERIMENTS, experiment_for
from qcompile.runner.workspace import Workbench
from qcompile.spec.sweep import Point, points_of, which_points
from qcompile.spec.tables import Spec, dotted
from qcompile.store.files import Store
from qcompile.store.keys import key_of
from qcompile.store.runs import analysis_files, encoding_file, fit_files, point_file

_ID_LENGTH = 12


class Condition(Enum):
    """How much of a point the store holds."""

    UNTRAINED = auto()  # Its results, model or weights are missing or damaged.
    DAMAGED = auto()  # It has those, and a file that they were made from needs mending.
    WHOLE = auto()


@contextmanager
def naming(point: Point) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (f"at {describe(point.changes)}: {error}",) if point.changes else error.args
        raise


def _refuse_idle_keys(spec: Spec, points: list[Point]) -> None:
    kinds, defaults = {point.spec.model.kind for point in points}, dict(dotted(Spec().model_dump()))
    given = {key for key, value in dotted(spec.model_dump()) if value != defaults[key]}
    given = given.union(*(point.changes for point in points))
    in_use = given & set().union(*(EXPERIMENTS[kind].own_keys for kind in kinds))
    for kind, experiment in EXPERIMENTS.items():
        idle = sorted(given & experiment.own_keys)
        if kind not in kinds and idle:
            and_remove = f" and remove {listing(sorted(in_use))}" if in_use else ""
            raise InputError(
                f"{idle[0]} is a key of {kind} models, and would do nothing here: remove it, or set "
                f"model.kind={kind}{and_remove}"
            )


class PreparedRun:
    """Building one finds whatever would stop a point, before anything runs or is stored."""

    def __init__(self, spec: Spec, store: Store, bench: Workbench | None = None) -> None:
        self.spec, self.store, self.bench, self.points = (
            spec,
            store,
            bench or Workbench(store),
            points_of(spec),
        )
        _refuse_idle_keys(spec, self.points)
        self.keys: list[str] = []
        self.encoding_counts: list[
            list[int | None]
        ] = []  # of each point: its model's components, then its controls'
        self.facts: dict[str, DataFacts] = {}
        self.paid: set[int] = set()  # the points that use a real device
        self.need_account: set[int] = set()
        self._whole_acquisitions: set[str] = set()
        self._points_of_note: dict[str, list[int]] = {}
        with progress.task("Checking the spec", len(self.points)) as advance:
            for index, point in enumerate(self.points):
                with naming(point):
                    (experiment := self.experiment(index)).check()
                self.keys.append(experiment.key)
                self.encoding_counts.append(experiment.encoding_counts())
                self.facts[experiment.facts.key] = experiment.facts
                for note in experiment.notes():
                    self._points_of_note.setdefault(note, []).append(index)
                for backend in experiment.backends():
                    self.paid |= {index} if backend.is_paid else set()
                    self.need_account |= {index} if backend.chip and backend.chip.is_live else set()
                advance(1)

    @cached_property
    def id(self) -> str:
        return key_of(spec=self.spec.model_dump(), points=self.keys, version=__version__)[
            :_ID_LENGTH
        ]

    @property
    def notes(self) -> list[str]:
        """Those on the data, and then those on the models. Each is given once, with its points unless it is for all."""
        notes = list(
            dict.fromkeys(
                note for facts in self.facts.values() for note in facts.description["notes"]
            )
        )
        for note, indices in self._points_of_note.items():
            is_for_all = len(indices) == len(self.points)
            notes.append(note if is_for_all else f"at {which_points(self.points, indices)}: {note}")
        return notes

    def experiment(self, index: int) -> Experiment:
        return experiment_for(self.points[index].spec, self.bench)

    def end(self, index: int) -> dict[str, str]:
        """How the point last ended: its analysis and acquisition, or its error. Empty if nothing is stored."""
        return self.store.find_json(*point_file(self.keys[index])) or {}

    def inherit_paid_acquisitions(self, earlier_keys: list[str]) -> None:
        """Another release gives a run's points new keys, under which they must still know what was paid for."""
        for index, earlier_key in enumerate(earlier_keys):
            if index not in self.paid or "acquisition" in self.end(index):
                continue
            acquisition = (self.store.find_json(*point_file(earlier_key)) or {}).get("acquisition")
            if acquisition and Acquisition(self.store, acquisition).is_paid_for():
                self.store.write_json(
                    {"acquisition": acquisition}, *point_file(self.keys[index]), durable=True
                )

    def _results(self, end: dict[str, str]) -> dict[str, Any] | None:
        if "analysis" not in end or "partial" in end:
            return None
        results_file, _ = analysis_files(end["analysis"])
        return self.store.find_json(*results_file)

    def is_stored(self, index: int) -> bool:
        """Whether the point has its results, from all of its rows."""
        return bool(self._results(self.end(index)))

    def condition(self, index: int) -> Condition:
        """What the store lacks of the point. Files that points share are read once."""
        end = self.end(index)
        results = self._results(end)
        if not results:
            return Condition.UNTRAINED
        _, model_file = analysis_files(end["analysis"])
        weights = results["details"].get("weights")
        trained_files = [model_file, *(fit_files(weights) if weights else ())]
        if not all(self.store.is_whole(*file) for file in trained_files):
            return Condition.UNTRAINED
        acquisition = Acquisition(self.store, results["acquisition"])
        if acquisition.key not in self._whole_acquisitions and not acquisition.is_whole():
            return Condition.DAMAGED
        self._whole_acquisitions.add(acquisition.key)
        if "error" in end or not self.store.is_whole(*encoding_file(results["encoding"])):
            return Condition.DAMAGED
        return Condition.WHOLE

    def distinct(self) -> list[int]:
        """Of points that are the same thing, the first."""
        return sorted({key: index for index, key in reversed(list(enumerate(self.keys)))}.values())

    def waiting(self) -> list[int]:
        """The distinct points with no result yet."""
        return [index for index in self.distinct() if not self.is_stored(index)]

    def planned_jobs(self, indices: Iterable[int]) -> Iterator[tuple[Job, int]]:
        """Points that share an acquisition, as two readouts on the same counts do, run it once."""
        seen = set()
        for index in indices:
            with naming(self.points[index]):
                for job, times in self.experiment(index).planned_jobs():
                    if (key := key_of(**job.identity)) not in seen:
                        seen.add(key)
                        yield job, times

    def priced_jobs(self, indices: Iterable[int]) -> Iterator[tuple[Job, Price]]:
        """Each planned job with the price of all its runs. Only the first of each kind pays for a pilot job."""
        largest_of_kind: dict[str, int] = {}
        for job, times in self.planned_jobs(indices):
            backend = job.backend
            if not (job.shots and backend.default_shots):
                yield job, backend.price(job) * times
                continue
            assert job.prepared.device
            kind = job_kind(job.prepared.device, job.shots, backend.options)
            price = backend.price(job, largest_of_kind.get(kind, 0))
            if price.jobs:
                largest_of_kind[kind] = max(largest_of_kind.get(kind, 0), len(job.values))
            if price.jobs and times > 1:
                price += backend.price(job, largest_of_kind[kind]) * (times - 1)
            yield job, price

    def unpaid_jobs(self) -> list[tuple[Job, Price]]:
        """Those that a real device would still charge for."""
        priced = self.priced_jobs(sorted(self.paid.intersection(self.waiting())))
        return [(job, price) for job, price in priced if job.backend.is_paid and price.jobs]


def billing_of(priced: list[tuple[Job, Price]]) -> list[Billing]:
    """Who pays for these jobs, once for each real device. Raises `InputError` if nobody may."""
    first_jobs: dict[tuple[str | None, str], Job] = {}
    for job, price in priced:
        if job.backend.is_paid and price.jobs and job.prepared.device:
            first_jobs.setdefault((job.backend.options.instance, job.prepared.device.name), job)
    return [job.backend.billing(job) for job in first_jobs.values()]
