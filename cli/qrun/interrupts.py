"""Makes Ctrl-C, at any moment, end the program with one line and status 130.

Catching KeyboardInterrupt is not enough. It may be raised inside an extension's import, numba's
compiler or a finalizer, which print it, turn it into another error, or drop it and go on. So the
signal itself is noted, and from then on the ending is certain. The exception only gives the work a
chance to tidy up, which the store does not rely on.
"""

import _thread
import atexit
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED_STATUS = 130
_SECONDS_TO_TIDY_UP = 5
_STANDARD_ERROR = 2  # its file descriptor
_SHOW_CURSOR = "\x1b[?25h"  # The progress bars hide it.


@contextmanager
def ending_on_ctrl_c() -> Iterator[None]:
    """Wrap a whole program, so that Ctrl-C is sure to end it.

    A first Ctrl-C lets the program tidy up for a few seconds, and a second ends it at once.
    """
    handler = _InterruptHandler()
    # A shell starts its background jobs with the signal ignored, and they must stay so.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, handler.on_signal)
    # This is registered first, so it runs last. After that Python has no handlers, and there is
    # nothing left to stop.
    atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        handler.on_work_ended()


class _InterruptHandler:
    """Notes a Ctrl-C, and exits when the work has unwound, has dropped it, or is out of time."""

    def __init__(self) -> None:
        self._interrupt: KeyboardInterrupt | None = None
        self._is_working = True
        self._real_stderr = os.dup(_STANDARD_ERROR)
        self._exiting = _thread.allocate_lock()

    def on_signal(self, number: int, frame: object) -> None:
        """Interrupt the work or, if that has been done or the work is over, exit."""
        if self._interrupt or not self._is_working:
            self._exit()
            return
        self._interrupt = KeyboardInterrupt()
        # Whatever the libraries have to say about being cut short, in Python, C or Rust, is of no
        # use to the user.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, _STANDARD_ERROR)
        sys.unraisablehook = self._on_dropped_error
        # This avoids `threading`, whose locks the interrupted code may hold.
        _thread.start_new_thread(self._exit_after_a_while, ())
        raise self._interrupt

    def on_work_ended(self) -> None:
        """Exit if there was a Ctrl-C, whatever became of its exception."""
        self._is_working = False
        if self._interrupt:
            self._exit()

    def _on_dropped_error(self, dropped: sys.UnraisableHookArgs) -> None:
        if dropped.exc_value is self._interrupt:
            self._exit()

    def _exit_after_a_while(self) -> None:
        time.sleep(_SECONDS_TO_TIDY_UP)
        self._exit()

    def _exit(self) -> None:
        """Print the line and exit at once, unless that is already under way."""
        if not self._exiting.acquire(blocking=False):
            return
        try:
            # The work that was stopped adds a note that says how to go on.
            notes = getattr(self._interrupt, "__notes__", ["Interrupted."])
            line = " ".join(notes) + "\n"
            if os.isatty(self._real_stderr):
                line = _SHOW_CURSOR + line
            os.write(self._real_stderr, line.encode())
        finally:
            os._exit(INTERRUPTED_STATUS)
