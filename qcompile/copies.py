"""Finds rows that are copies of one another, so that no split puts them on both sides."""

import numpy as np
from scipy.special import pdtrc

# Columns that depend on each other repeat rows more often than independent ones do, so the number
# of repeats that chance would give is raised by this factor.
_DEPENDENCE_FACTOR = 3
_SIGNIFICANCE = 0.01
_SAMPLED_ROWS = 20_000
_LARGEST_TRUTH_TABLE = 16  # distinct rows
# A column is a fine measurement if it has this many values for each distinct row.
_FINE_SHARE = 0.9


def find_copies(features: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """Group the rows that are copies of one another.

    Equal rows are not always copies. Coarse measurements and columns of few values repeat by
    nature: new rows will repeat them too, and holding all of one pattern back would make a table
    such as XOR impossible to learn. So rows count as copies only where far more of them repeat than
    their columns' values would by chance.

    Returns
    -------
    numpy.ndarray or None
        For each row, the number of the first row with the same features. None if the table has no
        copies.
    """
    hashes = _row_hashes(features)
    all_rows_differ = np.diff(np.sort(hashes)).all()
    if all_rows_differ:
        return None

    # A pattern is one distinct row of features.
    _, first_rows, pattern_of_row = np.unique(hashes, return_index=True, return_inverse=True)
    _, class_of_row = np.unique(labels, return_inverse=True)
    repeated_rows = int(np.count_nonzero(_others_alike(pattern_of_row, class_of_row)))
    if not repeated_rows:
        return None

    has_few_patterns = len(first_rows) <= _LARGEST_TRUTH_TABLE
    if has_few_patterns and not _count_fine_columns(features[first_rows]):
        return None
    if _repeats_exceed_chance(features, class_of_row, repeated_rows):
        return first_rows[pattern_of_row]
    # In a narrow table the copies themselves make their values look common. But two rows never
    # agree in two fine measurements by chance.
    if not has_few_patterns and _count_fine_columns(features[first_rows]) >= 2:
        return first_rows[pattern_of_row]
    return None


def count_repeats(rows: np.ndarray, known: np.ndarray) -> int:
    """Return how many of the `rows` are also among the `known` rows."""
    common_type = np.result_type(rows, known)
    known_hashes = _row_hashes(known.astype(common_type, copy=False))
    hashes = _row_hashes(rows.astype(common_type, copy=False))
    return int(np.isin(hashes, known_hashes).sum())


def _row_hashes(features: np.ndarray) -> np.ndarray:
    """Return a 64-bit number for each row: a sum of its bytes with fixed random weights.

    Equal rows of one type share it, and others all but never do.
    """
    row_bytes = np.ascontiguousarray(features).view(np.uint8)
    has_odd_length = row_bytes.shape[1] % 2 == 1
    # Short words leave most of a product's bits to the weight, even where rows differ only in sign.
    words = row_bytes if has_odd_length else row_bytes.view(np.uint16)
    weights = np.random.default_rng(0).integers(1 << 64, size=words.shape[1], dtype=np.uint64)
    return np.einsum("rw,w->r", words, weights)


def _others_alike(values: np.ndarray, class_of_row: np.ndarray) -> np.ndarray:
    """Return, for each row, how many other rows of its class have its value."""
    _, value_of_row = np.unique(values, return_inverse=True)
    class_and_value = class_of_row * len(values) + value_of_row
    _, group_of_row, sizes = np.unique(class_and_value, return_inverse=True, return_counts=True)
    return sizes[group_of_row] - 1


def _repeats_exceed_chance(
    features: np.ndarray, class_of_row: np.ndarray, repeated_rows: int
) -> bool:
    """Return whether more rows repeat within their class than independent columns would explain."""
    row_count = len(class_of_row)
    generator = np.random.default_rng(0)
    sample = generator.choice(row_count, min(row_count, _SAMPLED_ROWS), replace=False)
    sampled_classes = class_of_row[sample]
    others_in_class = np.bincount(class_of_row)[sampled_classes] - 1
    others_in_sample = np.maximum(np.bincount(sampled_classes)[sampled_classes] - 1, 1)
    found_pairs = repeated_rows // 2

    # For each sampled row, the chance that another row of its class equals it in the columns so
    # far. Each column only lowers it, so their order changes no answer. A shuffled order gets past
    # an image's blank edge sooner.
    match_chance = np.ones(len(sample))
    for column in generator.permutation(features.shape[1]):
        match_chance *= _others_alike(features[sample, column], sampled_classes) / others_in_sample
        repeat_chance = 1 - (1 - match_chance) ** others_in_class
        expected_pairs = _DEPENDENCE_FACTOR * repeat_chance.mean() * row_count / 2
        chance_of_so_many = pdtrc(found_pairs - 1, expected_pairs)  # Poisson's upper tail
        if chance_of_so_many < _SIGNIFICANCE:
            return True
    return False


def _count_fine_columns(distinct_rows: np.ndarray) -> int:
    """Return how many columns are measured so finely that each tells nearly all rows apart."""
    steps = np.diff(np.sort(distinct_rows, axis=0), axis=0)
    values_in_column = 1 + np.count_nonzero(steps, axis=0)
    return int(np.count_nonzero(values_in_column >= _FINE_SHARE * len(distinct_rows)))
