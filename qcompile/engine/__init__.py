"""The native simulator: a circuit is lowered once, and rows stream through numba kernels."""
