"""A spec that has been checked from end to end, with its points and its id."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from qcompile import __version__, progress
from qcompile.backends.acquisition import Acquisition
from qcompile.backends.base import Job
from qcompile.backends.pricing import Price
from qcompile.errors import InputError
from qcompile.store.files import Store
from qcompile.store.keys import key_of
from qcompile.store.runs import point_file
from qcompile.study.experiment import Experiment
from qcompile.study.facts import DataFacts
from qcompile.study.models import EXPERIMENTS, experiment_for
from qcompile.study.spec import Spec, dotted
from qcompile.study.sweep import Point, points_of
from qcompile.study.values import describe
from qcompile.study.workbench import Workbench

_ID_LENGTH = 12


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
    for kind, experiment in EXPERIMENTS.items():
        if kind not in kinds and (idle := sorted(given & experiment.own_keys)):
            raise InputError(
                f"{idle[0]} is a key of {kind} models, and would do nothing here: remove it, or set model.kind={kind}"
            )


class PreparedRun:
    """Building one finds whatever would stop a point, before anything runs or is stored."""

    def __init__(self, spec: Spec, store: Store, bench: Workbench | None = None) -> None:
        self.spec, self.store, self.bench, self.points = spec, store, bench or Workbench(store), points_of(spec)
        _refuse_idle_keys(spec, self.points)
        self.keys: list[str] = []
        self.facts: dict[str, DataFacts] = {}
        self.paid: set[int] = set()  # the points that use a real device
        self.need_account: set[int] = set()
        with progress.task("Checking the spec", len(self.points)) as advance:
            for index, point in enumerate(self.points):
                with naming(point):
                    (experiment := self.experiment(index)).check()
                self.keys.append(experiment.key)
                self.facts[experiment.facts.key] = experiment.facts
                for backend in experiment.backends():
                    self.paid |= {index} if backend.is_paid else set()
                    self.need_account |= {index} if backend.chip and backend.chip.is_live else set()
                advance(1)

    @cached_property
    def id(self) -> str:
        return key_of(spec=self.spec.model_dump(), points=self.keys, version=__version__)[:_ID_LENGTH]

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for facts in self.facts.values() for note in facts.description["notes"]))

    def experiment(self, index: int) -> Experiment:
        return experiment_for(self.points[index].spec, self.bench)

    def is_stored(self, index: int) -> bool:
        end = self.store.find_json(*point_file(self.keys[index])) or {}
        if "analysis" not in end or "partial" in end:
            return False
        return bool(self.store.find_json("analyses", f"{end['analysis']}.json"))

    def _is_whole(self, index: int) -> bool:
        end = self.store.read_json(*point_file(self.keys[index]))
        acquisition = Acquisition(self.store, end["acquisition"])
        if not (acquisition.is_begun() and self.store.find_arrays("analyses", f"{end['analysis']}.npz")):
            return False
        described = acquisition.description()
        return not described["shots"] or len(acquisition.counted_rows()) == described["rows"]

    def distinct(self) -> list[int]:
        """Of points that are the same thing, the first."""
        return sorted({key: index for index, key in reversed(list(enumerate(self.keys)))}.values())

    def waiting(self, or_damaged: bool = False) -> list[int]:
        """The distinct points with no result yet."""
        return [
            index
            for index in self.distinct()
            if not self.is_stored(index) or (or_damaged and not self._is_whole(index))
        ]

    def planned_jobs(self, indices: Iterable[int]) -> Iterator[tuple[Job, int]]:
        """Points that share an acquisition, as two readouts on the same counts do, run it once."""
        seen = set()
        for index in indices:
            with naming(self.points[index]):
                for job, times in self.experiment(index).planned_jobs():
                    if (key := key_of(**job.identity)) not in seen:
                        seen.add(key)
                        yield job, times

    def unpaid(self) -> Price:
        """What real devices would still charge."""
        jobs = self.planned_jobs(sorted(self.paid.intersection(self.waiting())))
        return sum((job.backend.price(job) * times for job, times in jobs if job.backend.is_paid), Price())
