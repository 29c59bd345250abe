"""Finds rows that are copies of one another, so that no split puts them on both sides."""

import numpy as np
from scipy.special import pdtrc

# Columns that depend on each other repeat rows more often than independent ones, so chance gets this benefit.
_DEPENDENCE = 3
_SIGNIFICANCE = 0.01
_SAMPLED_ROWS = 20_000
_LARGEST_TRUTH_TABLE = 16  # distinct rows
_FINE_SHARE = (
    0.9  # A column is a fine measurement if it has this many values for each distinct row.
)


def fingerprints(features: np.ndarray) -> np.ndarray:
    """A 64-bit number for each row, which equal rows of one type share and others all but never do."""
    row_bytes = np.ascontiguousarray(features).view(np.uint8)
    # Short words leave most of a product's bits to the weight, even where rows differ only in a sign.
    words = row_bytes if row_bytes.shape[1] % 2 else row_bytes.view(np.uint16)
    weights = np.random.default_rng(0).integers(1 << 64, size=words.shape[1], dtype=np.uint64)
    return np.einsum("rw,w->r", words, weights)


def count_repeats(rows: np.ndarray, known: np.ndarray) -> int:
    """How many of the `rows` are also among the `known` rows."""
    common = np.result_type(rows, known)
    known_prints = fingerprints(known.astype(common, copy=False))
    return int(np.isin(fingerprints(rows.astype(common, copy=False)), known_prints).sum())


def _others_alike(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each row, how many other rows of its class have its value."""
    value_codes = np.unique(values, return_inverse=True)[1]
    _, places, sizes = np.unique(
        classes * len(values) + value_codes, return_inverse=True, return_counts=True
    )
    return sizes[places] - 1


def _more_than_chance(features: np.ndarray, classes: np.ndarray, rows_with_twin: int) -> bool:
    """Whether more rows have a twin in their class than would if each column drew its values on its own."""
    generator = np.random.default_rng(0)
    sample = generator.choice(len(classes), min(len(classes), _SAMPLED_ROWS), replace=False)
    sampled_classes = classes[sample]
    others_in_class = np.bincount(classes)[sampled_classes] - 1
    others_in_sample = np.maximum(np.bincount(sampled_classes)[sampled_classes] - 1, 1)
    match_chance = np.ones(
        len(sample)
    )  # that another row of the class equals this one in the columns so far
    # Each column only lowers the chance, so the order changes no answer. A mixed one gets past an image's blank edge.
    for column in generator.permutation(features.shape[1]):
        match_chance *= _others_alike(features[sample, column], sampled_classes) / others_in_sample
        twin_chance = 1 - (1 - match_chance) ** others_in_class
        expected_pairs = _DEPENDENCE * twin_chance.mean() * len(classes) / 2
        chance_of_so_many = pdtrc(rows_with_twin // 2 - 1, expected_pairs)  # Poisson's upper tail
        if chance_of_so_many < _SIGNIFICANCE:
            return True
    return False


def _fine_columns(distinct: np.ndarray) -> int:
    """How many columns are measured so finely that they alone tell nearly all these rows apart."""
    values = 1 + np.count_nonzero(np.diff(np.sort(distinct, axis=0), axis=0), axis=0)
    return int(np.count_nonzero(values >= _FINE_SHARE * len(distinct)))


def find_copies(features: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """For each row, the number of the first row with the same features; or None if the table has no copies.

    Equal rows are not always copies. Coarse measurements and columns of few values repeat by nature: new rows will
    repeat them too, and holding all of one pattern back would make a table such as XOR impossible to learn. So rows
    count as copies only where far more of them repeat than their columns' values would by chance.
    """
    prints = fingerprints(features)
    if np.diff(np.sort(prints)).all():
        return None
    _, first_rows, patterns = np.unique(prints, return_index=True, return_inverse=True)
    classes = np.unique(labels, return_inverse=True)[1]
    rows_with_twin = int(np.count_nonzero(_others_alike(patterns, classes)))
    if not rows_with_twin:
        return None
    has_few_patterns = len(first_rows) <= _LARGEST_TRUTH_TABLE
    if has_few_patterns and not _fine_columns(features[first_rows]):
        return None
    if _more_than_chance(features, classes, rows_with_twin):
        return first_rows[patterns]
    # In a narrow table the copies themselves make their values look common. But two fine measurements never agree.
    if not has_few_patterns and _fine_columns(features[first_rows]) >= 2:
        return first_rows[patterns]
    return None
