"""How much memory a reservoir's features and readout take."""

from qcompile.machine import require_memory, require_room

_STANDARDISED_BYTES = 2
_OUTCOME_BYTES = 4
_WAY_OUT = "use fewer qubits or rows"


def feature_bytes(bits: int, rows: int, runs_again: bool) -> int:
    """The standardised features, and also the outcomes unless it is quicker to run them again."""
    bytes_a_feature = _STANDARDISED_BYTES + (0 if runs_again else _OUTCOME_BYTES)
    return bytes_a_feature * rows * 2**bits


def require_room_for(bits: int, rows: int, classes: int, runs: int, runs_again: bool) -> None:
    """Refuse features or a readout that cannot fit, before anything runs or is paid for."""
    features = feature_bytes(bits, rows, runs_again)
    require_room(features, f"the features of {rows} rows on {bits} qubits", _WAY_OUT)
    # Each run has a weight and Adagrad's sum for each class and its padding. The rest is scratch.
    bytes_an_outcome = 8 * runs * (classes + 4) + 64
    require_memory(bytes_an_outcome * 2**bits, f"the readout for {bits} qubits", _WAY_OUT)
