"""Runs a spec point by point, here or on a cluster, and keeps its record."""
