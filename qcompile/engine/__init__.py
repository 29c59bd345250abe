"""The native simulator: a circuit is lowered once, and rows of values stream through numba kernels."""
