"""A fixed circuit whose outcomes a classical readout learns from."""
