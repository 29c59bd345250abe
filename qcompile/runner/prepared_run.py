"""A spec that has been checked from end to end, with its points and its id."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, cast

from qcompile import __version__, progress
from qcompile.backends.acquisition import Acquisition
from qcompile.backends.base import Job
from qcompile.backends.pricing import Billing, Price, job_kind
from qcompile.errors import InputError
from qcompile.models.base import Model, PlannedJob
from qcompile.phrases import describe
from qcompile.runner.facts import DataFacts
from qcompile.runner.point import Point
from qcompile.runner.workspace import Workspace
from qcompile.spec.sweep import SweepPoint, points_of, refuse_idle_keys, which_points
from qcompile.spec.tables import Spec
from qcompile.store.keys import key_of
from qcompile.store.runs import (
    Ending,
    analysis_files,
    fit_files,
    point_file,
    preprocessing_file,
)

ID_LENGTH = 12

PricedJob = tuple[Job, Price]


class Condition(Enum):
    """How much of a point the store holds."""

    UNTRAINED = auto()  # Its results, model or weights are missing or damaged.
    DAMAGED = auto()  # It has those, and a file that they were made from needs mending.
    WHOLE = auto()


@dataclass(frozen=True)
class CheckedPoint:
    """What checking a point found. Its model is not kept, since that may hold large arrays."""

    key: str
    component_counts: list[int | None]  # its model's, and then its controls'
    memory: int
    notes: list[str]
    is_paid: bool  # whether it uses a real device
    needs_account: bool  # whether it uses a real device, or today's calibration of one


@contextmanager
def naming(point: SweepPoint) -> Iterator[None]:
    """Make bad input that is met inside say which point of a sweep it is at."""
    try:
        yield
    except InputError as error:
        if point.changes:
            error.args = (f"at {describe(point.changes)}: {error}",)
        raise


class PreparedRun:
    """A run's points. Making one finds whatever would stop any, before anything runs or is stored.

    Points are named by their index in the sweep.
    """

    def __init__(self, spec: Spec, workspace: Workspace) -> None:
        self.spec = spec
        self.workspace = workspace
        self.store = workspace.store
        self.points = points_of(spec)
        refuse_idle_keys(spec, self.points)

        self.facts: dict[str, DataFacts] = {}  # of each data set, by its key
        self.checked: list[CheckedPoint] = []
        with progress.task("Checking the spec", len(self.points)) as advance:
            for index, sweep_point in enumerate(self.points):
                with naming(sweep_point):
                    self.checked.append(self._check(self.point(index)))
                advance(1)
        self.keys = [checked.key for checked in self.checked]
        self.paid = {index for index, checked in enumerate(self.checked) if checked.is_paid}
        self._whole_acquisitions: set[str] = set()

    def _check(self, point: Point) -> CheckedPoint:
        point.check()
        facts = self.workspace.facts(point.spec.data)
        self.facts[facts.key] = facts
        backends = point.model.backends().values()
        return CheckedPoint(
            key=point.key,
            component_counts=point.model.component_counts(),
            memory=point.model.memory(),
            notes=point.model.notes(),
            is_paid=any(backend.is_paid for backend in backends),
            needs_account=any(backend.chip and backend.chip.is_live for backend in backends),
        )

    @cached_property
    def id(self) -> str:
        """Names the run by its spec, its points and our version."""
        return key_of(spec=self.spec.document(), points=self.keys, version=__version__)[:ID_LENGTH]

    @property
    def notes(self) -> list[str]:
        """Those on the data, and then those on the models, which name their points in a sweep."""
        data_notes = [note for facts in self.facts.values() for note in facts.description["notes"]]
        notes = list(dict.fromkeys(data_notes))
        points_of_note: dict[str, list[int]] = {}
        for index, checked in enumerate(self.checked):
            for note in checked.notes:
                points_of_note.setdefault(note, []).append(index)
        for note, indices in points_of_note.items():
            is_for_all = len(indices) == len(self.points)
            notes.append(note if is_for_all else f"at {which_points(self.points, indices)}: {note}")
        return notes

    def point(self, index: int) -> Point:
        """A point that is ready to run."""
        return Point(self.points[index].spec, self.workspace)

    def model(self, index: int) -> Model:
        """A point's model."""
        return self.point(index).model

    def distinct(self) -> list[int]:
        """The points, less any that is the same thing as an earlier one."""
        first_with_key: dict[str, int] = {}
        for index, key in enumerate(self.keys):
            first_with_key.setdefault(key, index)
        return list(first_with_key.values())

    # What the store holds.

    def ending(self, index: int) -> Ending:
        """How the point last ended. It is empty if nothing is stored."""
        return cast(Ending, self.store.find_json(*point_file(self.keys[index])) or {})

    def is_stored(self, index: int) -> bool:
        """Whether the point has its results, from all of its rows."""
        return bool(self._results(self.ending(index)))

    def waiting(self) -> list[int]:
        """The distinct points that have no result yet."""
        return [index for index in self.distinct() if not self.is_stored(index)]

    def condition(self, index: int) -> Condition:
        """What the store lacks of the point. Files that points share are read once."""
        ending = self.ending(index)
        results = self._results(ending)
        if not results:
            return Condition.UNTRAINED
        _, model_file = analysis_files(ending["analysis"])
        weights_key = results["details"].get("weights")
        trained_files = [model_file, *fit_files(weights_key)] if weights_key else [model_file]
        if not all(self.store.is_whole(*file) for file in trained_files):
            return Condition.UNTRAINED

        acquisition = Acquisition(self.store, results["acquisition"])
        if acquisition.key not in self._whole_acquisitions and not acquisition.is_whole():
            return Condition.DAMAGED
        self._whole_acquisitions.add(acquisition.key)
        if "error" in ending or not self.store.is_whole(*preprocessing_file(results["encoding"])):
            return Condition.DAMAGED
        return Condition.WHOLE

    def inherit_paid_acquisitions(self, earlier_keys: list[str]) -> None:
        """Tell the points what was paid for under the keys that another release gave them."""
        for index, earlier_key in enumerate(earlier_keys):
            if index not in self.paid or "acquisition" in self.ending(index):
                continue
            earlier = self.store.find_json(*point_file(earlier_key)) or {}
            key = earlier.get("acquisition")
            if key and Acquisition(self.store, key).is_paid_for():
                ending = Ending(acquisition=key)
                self.store.write_json(ending, *point_file(self.keys[index]), durable=True)

    def _results(self, ending: Ending) -> dict[str, Any] | None:
        if "analysis" not in ending or "partial" in ending:
            return None
        results_file, _ = analysis_files(ending["analysis"])
        return self.store.find_json(*results_file)

    # What is left to pay for.

    def priced_jobs(self, indices: Iterable[int]) -> Iterator[PricedJob]:
        """Each job of these points, with the price of all its runs."""
        # Only the first job of a kind pays for a pilot, and a larger one for part of one.
        most_rows_of_kind: dict[str, int] = {}
        for job, times in self._planned_jobs(indices):
            backend = job.backend
            if not (job.shots and backend.default_shots):
                yield job, backend.price(job) * times
                continue
            assert job.prepared.device
            kind = job_kind(job.prepared.device, job.shots, backend.options)
            tried_rows = most_rows_of_kind.get(kind, 0)
            price = backend.price(job, tried_rows)
            if price.jobs:
                most_rows_of_kind[kind] = max(tried_rows, len(job.values))
                if times > 1:
                    price += backend.price(job, most_rows_of_kind[kind]) * (times - 1)
            yield job, price

    def unpaid_jobs(self) -> list[PricedJob]:
        """Those that a real device would still charge for."""
        priced = self.priced_jobs(sorted(self.paid.intersection(self.waiting())))
        return [(job, price) for job, price in priced if job.backend.is_paid and price.jobs]

    def _planned_jobs(self, indices: Iterable[int]) -> Iterator[PlannedJob]:
        """Points that share an acquisition, as two readouts on the same counts do, run it once."""
        seen = set()
        for index in indices:
            with naming(self.points[index]):
                for planned in self.model(index).planned_jobs():
                    key = key_of(**planned.job.identity)
                    if key not in seen:
                        seen.add(key)
                        yield planned


def total_price(priced: Iterable[PricedJob]) -> Price:
    """The sum of these jobs' prices."""
    return sum((price for _, price in priced), Price())


def billing_of(priced: Iterable[PricedJob]) -> list[Billing]:
    """Who pays for these jobs, once for each real device. Raises `InputError` if nobody may."""
    first_jobs: dict[tuple[str | None, str], Job] = {}
    for job, price in priced:
        if job.backend.is_paid and price.jobs and job.prepared.device:
            first_jobs.setdefault((job.backend.options.instance, job.prepared.device.name), job)
    return [job.backend.billing(job) for job in first_jobs.values()]
