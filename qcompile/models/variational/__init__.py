"""A circuit whose own weights are trained. OQMD is one such model."""
