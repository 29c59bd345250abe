"""The choices of projection and readout, for a spec to check without importing what they name."""

from typing import Literal

ProjectionName = Literal["auto", "pca", "columns"]
ReadoutName = Literal["auto", "softmax", "slow-softmax", "network"]  # then the quickest first
