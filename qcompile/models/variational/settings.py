"""The keys of trained circuits in a spec. The page on specs gives their meanings."""

from typing import Annotated, Literal

from pydantic import Field

from qcompile.models.settings import LayeredSettings, NoKeys, OwnCircuitSettings, PointSettings
from qcompile.settings import Count, Settings, Whole, or_word

DecoderName = Literal["learned", "modulo"]
DEFAULT_PENALTY = 0.01  # settled on made-up tables, by benchmarks/oqmd_accuracy.py


class DecodedSettings(LayeredSettings):
    """What the [model] tables of all trained circuits have."""

    decoder: DecoderName = "learned"


class VariationalSettings(DecodedSettings, OwnCircuitSettings):
    """The [model] table for a user's circuit."""


class OQMDSettings(DecodedSettings):
    """The [model] table for the OQMD paper's circuits."""

    qubits: Annotated[Count | None, or_word("auto")] = None
    feature_map: str = "z"
    feature_reps: Count = 1
    ansatz_reps: Whole = 0
    rotations: str = "ZXZ"


class OptimizerSettings(Settings):
    """The [train] table."""

    optimizer: str = "L-BFGS-B"
    iterations: Count = 200
    seeds: Annotated[int, Field(ge=1, le=100_000)] = 1
    monitor: Count = 50
    penalty: Annotated[Annotated[float, Field(ge=0)] | None, or_word("auto")] = None
    backend: str = "native"
    shots: Annotated[Count | None, or_word("exact")] = None


VariationalTables = PointSettings[DecodedSettings, OptimizerSettings, NoKeys]
