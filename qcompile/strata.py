"""Orders rows so that any leading part of them is a fair sample."""

import numpy as np


def stratified_order(labels: np.ndarray, seed: int) -> np.ndarray:
    """A random order of the rows in which every leading part has the classes in proportion."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    _, codes, sizes = np.unique(labels[shuffled], return_inverse=True, return_counts=True)
    rank = np.empty(len(labels))
    rank[np.argsort(codes, kind="stable")] = np.concatenate([np.arange(size) / size for size in sizes])
    return shuffled[np.argsort(rank, kind="stable")]
