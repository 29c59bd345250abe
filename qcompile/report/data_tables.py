"""A run's data as tables: the label, the classes, the columns, and what guessing scores."""

from qcompile.report.table import Table, nonempty, percent, shortened
from qcompile.runner.data_summary import ClassSize, DataSummary
from qcompile.runner.record import Record

_LONGEST_NAME = 40
# A longer list is shown by its first and its last few items.
_MOST_LISTED = 12
_FIRST_LISTED = 4
_LAST_LISTED = 2


def data_tables(record: Record) -> list[Table]:
    """Return a table of what the data of all points have in common.

    A sweep over data keys gets a second table, of what differs between its points.
    """
    all_facts = [_facts(summary) for summary in record.data]
    if not all_facts:
        return []

    common = {}
    for name, text in all_facts[0].items():
        if all(facts[name] == text for facts in all_facts):
            common[name] = text
    common_rows = [{"what": name, "found": text} for name, text in common.items()]

    point_rows = []
    for summary, facts in zip(record.data, all_facts, strict=True):
        differing = {name: text for name, text in facts.items() if name not in common}
        if differing:
            point_rows.append({"points": _listed(summary["points"]), **differing})

    return nonempty([Table("Data", common_rows), Table("Data, by point", point_rows)])


def _facts(summary: DataSummary) -> dict[str, str]:
    """Return the text of each line of the table, under the line's name."""
    label = summary["label"]
    commonest = _short(summary["commonest_class"])
    guessing = percent(summary["commonest_class_accuracy"])
    return {
        "label": "the source's own" if label is None else f"column {_short(label)}",
        "classes (rows)": _classes_text(summary["classes"]),
        "rows": f"{summary['train_rows']:,} for training, {summary['test_rows']:,} for testing",
        "columns used": _columns_text(summary),
        "columns left out": _left_out_text(summary["left_out"]),
        "guessing scores": f"{guessing} on the test rows, with the commonest class, {commonest}",
    }


def _classes_text(classes: list[ClassSize]) -> str:
    """List the classes with their sizes. Of many, only the largest and smallest are shown."""
    if len(classes) > _MOST_LISTED:
        classes = sorted(classes, key=_row_count, reverse=True)
    sized = [f"{_short(size['label'])} ({_row_count(size):,})" for size in classes]
    return f"{len(classes):,}: {_listed(sized)}"


def _row_count(size: ClassSize) -> int:
    return size["train_rows"] + size["test_rows"]


def _columns_text(summary: DataSummary) -> str:
    count = f"{summary['features']:,}"
    if summary["image_shape"]:
        shape = " × ".join(map(str, summary["image_shape"]))
        return f"{count}: pixels, {shape}"
    return _counted(summary["columns"]) if summary["columns"] else count


def _left_out_text(left_out: list[str] | None) -> str:
    if left_out is None:
        return "not recorded"
    return _counted(left_out) if left_out else "none"


def _counted(names: list[str]) -> str:
    """Give the number of names and then list them, as in "3: a, b, c"."""
    short_names = [_short(name) for name in names]
    return f"{len(names):,}: {_listed(short_names)}"


def _listed(items: list[str] | list[int]) -> str:
    """List all of a few items, or the two ends of many."""
    shown = [str(item) for item in items]
    if len(shown) > _MOST_LISTED:
        shown = [*shown[:_FIRST_LISTED], "…", *shown[-_LAST_LISTED:]]
    return ", ".join(shown)


def _short(name: object) -> str:
    return shortened(str(name), _LONGEST_NAME)
