"""The [run] table of a spec."""

from typing import Annotated, Literal

from qcompile.settings import Count, Seed, Settings, Whole, or_word


class RunSettings(Settings):
    """Where a circuit runs, and with how many shots."""

    backend: str = "native"
    shots: Annotated[Count | None, or_word("exact")] = None
    seed: Seed = 0
    layout: Annotated[str | None, or_word("none")] = None
    qubits: Annotated[list[Whole] | None, or_word("all")] = None
    effort: Literal["quick", "thorough"] = "quick"
    fractional: bool = False
    dynamical_decoupling: bool = False
    twirling: bool = False
    rep_delay: Annotated[float | None, or_word("default")] = None
    instance: str | None = None
    rows_per_job: Count | None = None
    repeat: Whole = 0
