"""Coupling graphs: built in, from files, from devices."""
