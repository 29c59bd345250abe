"""Ctrl-C at any moment ends the program with one line and status 130.

Catching KeyboardInterrupt is not enough. It may be raised inside an extension's import, numba's compiler or a
finalizer, which print it, turn it into another error, or drop it and go on. So the signal itself is noted, and from
then on the ending is certain. The exception only gives the work a chance to tidy up, which the store does not rely on.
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
_STANDARD_ERROR = 2
_SHOW_CURSOR = "\x1b[?25h"  # The progress bars hide it.


class _Ending:
    def __init__(self) -> None:
        self.interrupt: KeyboardInterrupt | None = None
        self.is_working = True
        self._errors = os.dup(_STANDARD_ERROR)
        self._last_word = _thread.allocate_lock()

    def on_signal(self, number: int, frame: object) -> None:
        if self.interrupt or not self.is_working:
            self.leave()
            return
        self.interrupt = KeyboardInterrupt()
        # Whatever the libraries have to say about being cut short, in Python, C or Rust, is of no use to the user.
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STANDARD_ERROR)
        sys.unraisablehook = self._on_dropped_error
        # Not `threading`, whose locks the interrupted code may hold.
        _thread.start_new_thread(self._leave_in_time, ())
        raise self.interrupt

    def _on_dropped_error(self, dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_value is self.interrupt:
            self.leave()

    def _leave_in_time(self) -> None:
        time.sleep(_SECONDS_TO_TIDY_UP)
        self.leave()

    def leave(self) -> None:
        """Print the line and exit at once, unless that is already under way."""
        if not self._last_word.acquire(blocking=False):
            return
        try:
            # The work that was stopped adds a note that says how to go on.
            line = " ".join(getattr(self.interrupt, "__notes__", ["Interrupted."]))
            start = _SHOW_CURSOR if os.isatty(self._errors) else ""
            os.write(self._errors, f"{start}{line}\n".encode())
        finally:
            os._exit(INTERRUPTED_STATUS)


@contextmanager
def ending_on_ctrl_c() -> Iterator[None]:
    """Wraps a whole program. A first Ctrl-C lets it tidy up for a few seconds, and a second ends it at once."""
    ending = _Ending()
    # A shell starts its background jobs with the signal ignored, and they must stay so.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, ending.on_signal)
    # Registered first, so it runs last. After that Python has no handlers, and there is nothing left to stop.
    atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        ending.is_working = False
        if ending.interrupt:
            ending.leave()
