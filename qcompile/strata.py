"""Takes fair samples of rows: with the classes in proportion."""

import numpy as np


def stratified_order(labels: np.ndarray, seed: int) -> np.ndarray:
    """A random order of the rows in which every leading part has the classes in proportion."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    _, codes, sizes = np.unique(labels[shuffled], return_inverse=True, return_counts=True)
    rank = np.empty(len(labels))
    rank[np.argsort(codes, kind="stable")] = np.concatenate(
        [np.arange(size) / size for size in sizes]
    )
    return shuffled[np.argsort(rank, kind="stable")]


def held_out_groups(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Which rows to hold out: about `count`, with the classes in proportion and no group divided.

    Rows of one group have the same number in `groups`. A group counts towards the class of its first row, and each
    class keeps at least one group.
    """
    generator = np.random.default_rng(seed)
    _, first_rows, group_of_row, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    class_of_group = np.unique(labels[first_rows], return_inverse=True)[1]
    is_held_out = np.zeros(len(sizes), bool)
    owed = 0.0  # What one class gives too much or too little, the next makes good.
    for code in range(class_of_group.max() + 1):
        members = generator.permutation(np.flatnonzero(class_of_group == code))
        share = sizes[members].sum() * count / len(labels)
        owed += share
        # A group that alone is more than the class's share is taken last.
        members = members[np.argsort(sizes[members] > share, kind="stable")]
        totals = np.cumsum(sizes[members[:-1]])
        if len(totals):
            last = np.abs(totals - owed).argmin()
            is_held_out[members[: last + 1]] = True
            owed -= totals[last]
    return is_held_out[group_of_row]
