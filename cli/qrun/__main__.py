"""Runs the command as `python -m qrun`."""

from qrun.main import main

if __name__ == "__main__":
    main()
