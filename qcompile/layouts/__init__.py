"""Layouts: graphs of qubits and couplers, named by their shape or read from files and devices."""
