"""The qrun command, which parses its arguments, calls qcompile and prints what comes back.

Each command imports what it needs when it runs, so that --help and completion are quick. A
command's docstring is its help text.
"""
