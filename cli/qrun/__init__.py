"""The qrun command: parses, calls qcompile, prints."""
