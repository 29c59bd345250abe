"""Readers of data sets and of users' files."""
