"""Specs: the settings of a run, how they are read, and their sweeps."""
