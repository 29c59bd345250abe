"""The program's entry. It imports nothing slow before Ctrl-C is taken care of."""

import gc

from qrun.interrupts import ending_on_ctrl_c


def main() -> None:
    """Run the command that the program's arguments name, and exit with its status."""
    # Importing the libraries makes a million objects that live to the end. Scanning them for
    # garbage again and again, and once more on the way out, costs most of a second.
    gc.set_threshold(200_000, 20, 100)
    try:
        with ending_on_ctrl_c():
            from qrun.commands import qrun

            qrun(prog_name="qrun")
    finally:
        gc.freeze()
