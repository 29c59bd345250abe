"""The models, as parameterised Qiskit circuits."""
