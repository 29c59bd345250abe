"""Long work announces its progress here. The library is silent until a caller installs a display.

Work says what it does with `task`, and a program such as the command shows that with `shown_on`.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

# Is called with the number of steps that were just done.
Advance = Callable[[int], object]
# Takes a task's description and its total of steps, and shows the task while the context is open.
Display = Callable[[str, int | None], AbstractContextManager[Advance]]


def silent(description: str, total: int | None) -> AbstractContextManager[Advance]:
    """Show nothing of a task. This is the default display."""
    return nullcontext(lambda steps: None)


_display: ContextVar[Display] = ContextVar("display", default=silent)


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Announce work of `total` steps, or of unknown length, for as long as the context is open.

    The context gives a function that any thread may call with the number of steps just done.
    """
    display = _display.get()
    return display(description, total)


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    """Show the tasks that this thread starts on `display`, for as long as the context is open."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
