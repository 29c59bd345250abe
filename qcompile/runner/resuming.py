"""Prepares a stored run again, on the rows and values that it had."""

from qcompile.data.settings import DataSettings
from qcompile.runner.facts import DataFacts, facts_of
from qcompile.runner.prepared_run import PreparedRun
from qcompile.runner.record import Record
from qcompile.runner.stored_data import ChangedDataError, data_keys, stored_facts
from qcompile.runner.workspace import Workbench
from qcompile.spec.sweep import points_of
from qcompile.spec.tables import Spec


def prepared_again(record: Record) -> PreparedRun:
    """The run with its stored facts, so that neither a changed source nor new rules for reading one strand its counts.

    Raises
    ------
    InputError
        If facts are not stored, and the source does not give the same ones today.
    """
    spec = Spec.checked(record.spec)
    points = points_of(spec)
    keys = data_keys(record, points)
    # Manifests have named the release that began them ever since OQMD has trained in rounds.
    bench = Workbench(record.store, begun_without_rounds="begun_by" not in record.manifest)
    tables = {point.spec.data.model_dump_json(): point.spec.data for point in points}
    for text, settings in tables.items():
        facts = stored_facts(record.store, keys[text]) if text in keys else None
        bench.adopt(settings, facts or _facts_from_source(record, settings, bench), {})
    return PreparedRun(spec, record.store, bench)


def _facts_from_source(record: Record, settings: DataSettings, bench: Workbench) -> DataFacts:
    """A run that began without tail maps goes on without them."""
    for keep_tails in False, True:
        facts = facts_of(bench.dataset(settings), keep_tails)
        if facts.key in record.manifest["data"]:
            return facts
    raise ChangedDataError(settings)


def require_encodings(prepared: PreparedRun) -> None:
    """Read the source now if an encoding needs it, so that a refusal comes before the record is changed."""
    for index in prepared.distinct():
        settings = prepared.points[index].spec.data
        counts = prepared.encoding_counts[index]
        lacking = [count for count in counts if not prepared.bench.has_encoding(settings, count)]
        # The controls of a point that has its results are not trained again.
        if counts[0] in lacking or (lacking and not prepared.is_stored(index)):
            prepared.bench.dataset(settings)
