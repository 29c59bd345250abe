"""Joins labels that differ only in case into one class, unless the case tells classes apart."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

_LONGEST_CODE = 2  # letters, as in the genotypes AA, Aa and aa
_TYPO_SHARE = 0.05  # Spellings that are rarer than this are typos, even in codes.
_MOST_EXAMPLES = 3  # in a note

# Labels that differ only in case, with the commonest first.
_Spellings = list[str]


@dataclass(frozen=True)
class Respelled:
    """Labels with one spelling for each class.

    Attributes
    ----------
    labels
        The label of each row.
    notes
        A note on the spellings that were joined, if any were.
    kept_apart
        The sets of classes that differ only in case, and were not joined.
    """

    labels: np.ndarray
    notes: list[str] = field(default_factory=list)
    kept_apart: list[_Spellings] = field(default_factory=list)

    @property
    def cautions(self) -> list[str]:
        """A caution that names classes which differ only in case, if any do."""
        if not self.kept_apart:
            return []
        names = " and ".join(map(repr, self.kept_apart[0]))
        return [
            f"labels such as {names} differ only in case, and are kept apart: "
            "spell them alike if they are one"
        ]


def one_spelling(labels: np.ndarray) -> Respelled:
    """Give labels such as `yes`, `Yes` and `YES` the commonest of those spellings.

    Codes such as `a` and `A` stay two classes, unless so few rows have the rarer spellings that
    these are typos.
    """
    if not _is_text(labels):
        return Respelled(labels)
    names = np.unique(labels, sorted=False).tolist()
    if len({name.casefold() for name in names}) == len(names):
        return Respelled(labels)

    row_counts = Counter(labels.tolist())
    variants = _case_variants(row_counts)
    kept_apart = _distinct_classes(variants, row_counts)
    new_names = {}
    for spellings in variants:
        if spellings not in kept_apart:
            commonest, *rarer = spellings
            new_names.update(dict.fromkeys(rarer, commonest))
    return Respelled(_renamed(labels, new_names), _joining_notes("labels", new_names), kept_apart)


def spelled_like(test_labels: np.ndarray, training: Respelled) -> Respelled:
    """Give test labels the training rows' spelling, unless case tells training classes apart."""
    if not _is_text(test_labels) or not _is_text(training.labels):
        return Respelled(test_labels)
    classes = set(training.labels.tolist())
    class_of_caseless = {name.casefold(): name for name in classes}
    ambiguous = {spellings[0].casefold() for spellings in training.kept_apart}

    new_names = {}
    for name in set(test_labels.tolist()) - classes:
        caseless = name.casefold()
        if caseless not in class_of_caseless or caseless in ambiguous:
            continue
        is_short = len(name) <= _LONGEST_CODE
        may_be_a_new_code = training.kept_apart and _are_codes([name], is_short)
        if not may_be_a_new_code:
            new_names[name] = class_of_caseless[caseless]
    notes = _joining_notes("test and training labels", new_names)
    return Respelled(_renamed(test_labels, new_names), notes)


def _is_text(labels: np.ndarray) -> bool:
    return labels.dtype.kind == "U"


def _count_letters(name: str) -> int:
    return len([character for character in name if character.isalpha()])


def _case_variants(row_counts: Counter[str]) -> list[_Spellings]:
    """Return the sets of labels that differ only in case."""
    commonest_first = sorted(row_counts, key=lambda name: (-row_counts[name], name))
    spellings_of_caseless = defaultdict(list)
    for name in commonest_first:
        spellings_of_caseless[name.casefold()].append(name)
    return [spellings for spellings in spellings_of_caseless.values() if len(spellings) > 1]


def _are_codes(spellings: _Spellings, all_are_short: bool) -> bool:
    """Return whether these are codes, and not one word in the ways that people type it.

    `a` and `A` are codes, and so are `AaBb` and `AABB`.
    """
    if all_are_short or _count_letters(spellings[0]) == 1:
        return True
    return not all(_is_cased_as_a_word(name) for name in spellings)


def _is_cased_as_a_word(name: str) -> bool:
    return name in (name.lower(), name.upper(), name.capitalize(), name.title())


def _distinct_classes(variants: list[_Spellings], row_counts: Counter[str]) -> list[_Spellings]:
    """Return those of the sets of spellings in which case tells classes apart."""
    only_case_differs = len(variants) == 1 and len(variants[0]) == len(row_counts)
    if only_case_differs:  # Joining these would leave a single class.
        return variants

    all_are_short = all(_count_letters(name) <= _LONGEST_CODE for name in row_counts)
    codes = [spellings for spellings in variants if _are_codes(spellings, all_are_short)]
    rows_of_commonest = 0
    rows_of_rarer = 0
    for commonest, *rarer in codes:
        rows_of_commonest += row_counts[commonest]
        rows_of_rarer += sum(row_counts[name] for name in rarer)
    are_typos = rows_of_rarer < _TYPO_SHARE * (rows_of_commonest + rows_of_rarer)
    return [] if are_typos else codes


def _renamed(labels: np.ndarray, new_names: dict[str, str]) -> np.ndarray:
    if not new_names:
        return labels
    names, name_of_row = np.unique(labels, return_inverse=True)
    renamed = np.array([new_names.get(name, name) for name in names.tolist()])
    return renamed[name_of_row]


def _joining_notes(subject: str, new_names: dict[str, str]) -> list[str]:
    """Return a note with the first few spellings that were replaced, if any were."""
    if not new_names:
        return []
    examples = [f"{old!r} is read as {new!r}" for old, new in sorted(new_names.items())]
    listed = ", ".join(examples[:_MOST_EXAMPLES])
    if len(examples) > _MOST_EXAMPLES:
        listed += f", and {len(examples) - _MOST_EXAMPLES} more"
    return [f"{subject} that differ only in case are one class: {listed}"]
