"""Takes stratified samples of rows: samples that have the classes in proportion."""

import numpy as np


def stratified_order(labels: np.ndarray, seed: int) -> np.ndarray:
    """Return the row numbers in a random order whose every leading part is stratified.

    So the first n rows are a fair sample for any n, and a smaller sample lies inside a larger one.
    """
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    _, class_of_row, class_sizes = np.unique(
        labels[shuffled], return_inverse=True, return_counts=True
    )
    # Each class's rows are spaced evenly from 0 to 1, so sorting by position interleaves them.
    rows_by_class = np.argsort(class_of_row, kind="stable")
    positions = np.empty(len(labels))
    positions[rows_by_class] = np.concatenate([np.arange(size) / size for size in class_sizes])
    return shuffled[np.argsort(positions, kind="stable")]


def held_out_groups(labels: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Choose rows to hold out, with the classes in proportion and no group of rows divided.

    A group counts towards the class of its first row, and each class keeps at least one group.

    Parameters
    ----------
    labels
        The class of each row.
    groups
        A number for each row, which the rows of one group share.
    count
        About how many rows to hold out.
    seed
        Seeds the choice among each class's groups.

    Returns
    -------
    numpy.ndarray
        For each row, whether it is held out.
    """
    generator = np.random.default_rng(seed)
    _, first_rows, group_of_row, group_sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    classes, class_of_group = np.unique(labels[first_rows], return_inverse=True)
    is_held_out = np.zeros(len(group_sizes), bool)
    rows_wanted = 0.0  # What one class gives too much or too little, the next makes good.
    for class_number in range(len(classes)):
        class_groups = generator.permutation(np.flatnonzero(class_of_group == class_number))
        class_share = group_sizes[class_groups].sum() * count / len(labels)
        rows_wanted += class_share

        # A group that alone is more than the class's share goes to the back.
        is_too_large = group_sizes[class_groups] > class_share
        class_groups = class_groups[np.argsort(is_too_large, kind="stable")]
        candidates = class_groups[:-1]  # The class keeps its last group.
        if not len(candidates):
            continue
        running_totals = np.cumsum(group_sizes[candidates])
        nearest = np.abs(running_totals - rows_wanted).argmin()
        is_held_out[candidates[: nearest + 1]] = True
        rows_wanted -= running_totals[nearest]
    return is_held_out[group_of_row]
