"""A run's data as tables: the label, the classes, the columns, and what guessing scores."""

from qcompile.report.tables import Table, filled, percent
from qcompile.runner.data_summary import ClassSize, DataSummary
from qcompile.runner.record import Record

_MOST_LISTED = 12
_LONGEST_NAME = 40


def _short(name: object) -> str:
    text = str(name)
    return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 1]}…"


def _listed(names: list[str] | list[int]) -> str:
    """All of a few names, or the two ends of many."""
    shown = [str(name) for name in names]
    if len(shown) > _MOST_LISTED:
        shown = [*shown[:4], "…", *shown[-2:]]
    return ", ".join(shown)


def _counted(names: list[str]) -> str:
    return f"{len(names):,}: {_listed([_short(name) for name in names])}"


def _rows(size: ClassSize) -> int:
    return size["train_rows"] + size["test_rows"]


def _classes_text(classes: list[ClassSize]) -> str:
    """Of many classes, the largest and the smallest."""
    if len(classes) > _MOST_LISTED:
        classes = sorted(classes, key=_rows, reverse=True)
    sized = [f"{_short(size['label'])} ({_rows(size):,})" for size in classes]
    return f"{len(classes):,}: {_listed(sized)}"


def _columns_text(summary: DataSummary) -> str:
    count = f"{summary['features']:,}"
    if summary["image_shape"]:
        return f"{count}: pixels, {' × '.join(map(str, summary['image_shape']))}"
    return _counted(summary["columns"]) if summary["columns"] else count


def _left_out_text(left_out: list[str] | None) -> str:
    if left_out is None:
        return "not recorded"
    return _counted(left_out) if left_out else "none"


def _facts(summary: DataSummary) -> dict[str, str]:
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


def data_tables(record: Record) -> list[Table]:
    """What all points have in common and, for a sweep over data keys, a second table of what differs."""
    all_facts = [_facts(summary) for summary in record.data]
    if not all_facts:
        return []
    common = {
        name: text
        for name, text in all_facts[0].items()
        if all(facts[name] == text for facts in all_facts)
    }
    by_point = []
    for summary, facts in zip(record.data, all_facts, strict=True):
        differing = {name: text for name, text in facts.items() if name not in common}
        if differing:
            by_point.append({"points": _listed(summary["points"])} | differing)
    common_rows = [{"what": name, "found": text} for name, text in common.items()]
    return filled([Table("Data", common_rows), Table("Data, by point", by_point)])
