"""Prepares a stored run again, on the rows, values and circuits that it had."""

from collections.abc import Sequence
from contextlib import suppress

from qcompile.data.settings import DataSettings
from qcompile.runner.facts import DataFacts, facts_of
from qcompile.runner.prepared_run import PreparedRun
from qcompile.runner.record import Record
from qcompile.runner.stored_data import ChangedDataError
from qcompile.runner.workspace import Given, Workspace, data_name
from qcompile.spec.sweep import SweepPoint, points_of
from qcompile.spec.tables import Spec
from qcompile.store.files import DamagedFileError


def prepared_again(record: Record) -> PreparedRun:
    """The run with its stored facts, so that no change to a source or a reader strands its counts.

    Raises
    ------
    InputError
        If facts are not stored, and the source does not give the same ones today.
    """
    spec = Spec.from_document(record.spec)
    points = points_of(spec)
    keys = _data_keys(record, points)
    sources = Workspace(record.store)
    facts = {}
    for name, settings in {data_name(point.spec.data): point.spec.data for point in points}.items():
        stored = DataFacts.stored(record.store, keys[name]) if name in keys else None
        facts[name] = stored or _facts_from_source(record, settings, sources)
    given = Given(
        facts=facts,
        circuit_keys=record.manifest.get("circuits", {}),
        begun_in_format_1="begun_by" not in record.manifest,
    )
    return PreparedRun(spec, Workspace(record.store, given))


def require_preprocessings(prepared: PreparedRun) -> None:
    """Read the source now if it is needed, so that a refusal comes before the record is changed."""
    workspace = prepared.workspace
    for index in prepared.distinct():
        settings = prepared.points[index].spec.data
        models_count, *controls_counts = prepared.checked[index].component_counts
        needed = [models_count]
        if controls_counts and not prepared.is_stored(index):
            needed += controls_counts  # The controls of a point with results are not trained again.
        if not all(workspace.has_preprocessing(settings, count) for count in needed):
            workspace.dataset(settings)


def _data_keys(record: Record, points: Sequence[SweepPoint]) -> dict[str, str]:
    """The key of the facts that the run had for each of its [data] tables, by `data_name`.

    The manifest lists the keys in the order of the points, but only once where two tables gave the
    same rows. In that case a table is known by a point that has a result, or else left out.
    """
    names = [data_name(point.spec.data) for point in points]
    distinct_names = list(dict.fromkeys(names))
    keys = record.manifest["data"]
    if len(keys) == 1:
        return dict.fromkeys(distinct_names, keys[0])
    if len(keys) == len(distinct_names):
        return dict(zip(distinct_names, keys, strict=True))
    known = {}
    for point in record.points:
        with suppress(DamagedFileError):
            known[names[point.index]] = point.analysis["data"]
    return known


def _facts_from_source(record: Record, settings: DataSettings, sources: Workspace) -> DataFacts:
    """A run that began without tail maps goes on without them."""
    for keep_tails in False, True:
        facts = facts_of(sources.dataset(settings), keep_tails)
        if facts.key in record.manifest["data"]:
            return facts
    raise ChangedDataError(settings)
