"""Makes one class of labels that differ only in case, unless the case is what tells classes apart."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

_LONGEST_CODE = 2  # letters, as in the genotypes AA, Aa and aa
_SLIP_SHARE = 0.05  # Spellings that are rarer than this are slips, even in codes.
_MOST_NAMED = 3


@dataclass(frozen=True)
class Respelled:
    """Labels with one spelling for each class."""

    labels: np.ndarray
    notes: list[str]  # on spellings that were joined
    kept_apart: list[list[str]]  # sets of classes that differ only in case

    @property
    def cautions(self) -> list[str]:
        """Says which classes differ only in case, if any do."""
        if not self.kept_apart:
            return []
        names = " and ".join(map(repr, self.kept_apart[0]))
        return [
            f"labels such as {names} differ only in case, and are kept apart: spell them alike if they are one"
        ]


def _are_codes(spellings: list[str], all_are_short: bool) -> bool:
    """Whether these are such as `a` and `A`, or `AaBb` and `AABB`, and not one word as people type it."""
    letters = sum(map(str.isalpha, spellings[0]))
    typed_as_words = all(
        name in (name.lower(), name.upper(), name.capitalize(), name.title()) for name in spellings
    )
    return all_are_short or letters == 1 or not typed_as_words


def _meaningful(variants: list[list[str]], sizes: Counter[str]) -> list[list[str]]:
    """Those of the sets of spellings, each with its commonest first, in which case tells classes apart."""
    if len(variants) == 1 and len(variants[0]) == len(
        sizes
    ):  # Nothing else tells any classes apart.
        return variants
    all_are_short = all(sum(map(str.isalpha, name)) <= _LONGEST_CODE for name in sizes)
    codes = [spellings for spellings in variants if _are_codes(spellings, all_are_short)]
    rows = sum(sizes[name] for spellings in codes for name in spellings)
    rows_of_rarer_spellings = sum(sizes[name] for spellings in codes for name in spellings[1:])
    return codes if rows_of_rarer_spellings >= _SLIP_SHARE * rows else []


def _renamed(
    labels: np.ndarray, new_names: dict[str, str], kept_apart: list[list[str]], what: str
) -> Respelled:
    if not new_names:
        return Respelled(labels, [], kept_apart)
    names, places = np.unique(labels, return_inverse=True)
    renamed = np.array([new_names.get(name, name) for name in names.tolist()])
    examples = [f"{old!r} is read as {new!r}" for old, new in sorted(new_names.items())]
    more = f", and {len(examples) - _MOST_NAMED} more" if len(examples) > _MOST_NAMED else ""
    note = (
        f"{what} that differ only in case are one class: {', '.join(examples[:_MOST_NAMED])}{more}"
    )
    return Respelled(renamed[places], [note], kept_apart)


def one_spelling(labels: np.ndarray) -> Respelled:
    """Give `yes`, `Yes` and `YES` the commonest of those spellings.

    Codes such as `a` and `A` stay two classes, unless so few rows have the rarer spellings that these are slips.
    """
    names = np.unique(labels, sorted=False).tolist() if labels.dtype.kind == "U" else []
    if len({name.casefold() for name in names}) == len(names):
        return Respelled(labels, [], [])
    sizes = Counter(labels.tolist())
    by_letters: dict[str, list[str]] = {}
    for name in sorted(sizes, key=lambda name: (-sizes[name], name)):
        by_letters.setdefault(name.casefold(), []).append(name)
    variants = [spellings for spellings in by_letters.values() if len(spellings) > 1]
    kept_apart = _meaningful(variants, sizes)
    new_names = {
        name: spellings[0]
        for spellings in variants
        if spellings not in kept_apart
        for name in spellings[1:]
    }
    return _renamed(labels, new_names, kept_apart, "labels")


def spelled_like(test_labels: np.ndarray, training: Respelled) -> Respelled:
    """Give test labels the training rows' spelling, wherever case does not tell the training classes apart."""
    if test_labels.dtype.kind != "U" or training.labels.dtype.kind != "U":
        return Respelled(test_labels, [], [])
    classes = set(training.labels.tolist())
    by_letters = {name.casefold(): name for name in classes}
    new_names = {}
    for name in set(test_labels.tolist()) - classes:
        may_be_a_new_code = training.kept_apart and _are_codes([name], len(name) <= _LONGEST_CODE)
        is_in_doubt = any(
            name.casefold() == spellings[0].casefold() for spellings in training.kept_apart
        )
        if name.casefold() in by_letters and not may_be_a_new_code and not is_in_doubt:
            new_names[name] = by_letters[name.casefold()]
    return _renamed(test_labels, new_names, [], "test and training labels")
