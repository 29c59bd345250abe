"""Specs, sweeps and records."""
