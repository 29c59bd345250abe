"""Shows the library's progress on standard error: bars on a terminal, plain lines elsewhere."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import click

from qcompile import progress

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

_SECONDS_BETWEEN_LINES = 10
_SECONDS_BEFORE_A_BAR = 0.15
_BAR_WIDTH = 24

# The displays of bars that are on the terminal, for `paused` to stop.
_live_displays: list[Live] = []


@dataclass(eq=False)
class _Task:
    """A piece of work that is under way. Its `total` of steps is None if that is not known."""

    description: str
    total: int | None
    done: int = 0
    started: float = field(default_factory=time.monotonic)

    def advance(self, steps: int) -> None:
        self.done += steps

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def status(self) -> str:
        """Say how far the work has come or, if that is not known, how long it has taken."""
        if not self.total or not self.done:
            return f"{self.elapsed():.0f} s"
        seconds_left = max(0, self.elapsed() * (self.total / self.done - 1))
        return f"{self.done:,} of {self.total:,}, about {seconds_left:.0f} s left"


class _OpenTasks:
    """The tasks that are under way.

    Tasks only note their state here, and a timer in another thread shows it, so that thousands of
    short ones cost nothing. With `announce`, each kind of task also prints a line when it first
    starts.
    """

    def __init__(self, announce: bool) -> None:
        self._tasks: list[_Task] = []
        self._announce = announce
        self._announced: set[str] = set()

    @contextmanager
    def task(self, description: str, total: int | None) -> Iterator[progress.Advance]:
        """List a task while the block runs, and give the function that counts its steps."""
        if self._announce and description not in self._announced:
            self._announced.add(description)
            click.echo(f"{description}...", err=True)
        task = _Task(description, total)
        self._tasks.append(task)
        try:
            yield task.advance
        finally:
            self._tasks.remove(task)

    def bars(self) -> Table:
        """Return a progress bar for each task that has lasted long enough to be seen."""
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        grid = Table.grid(padding=(0, 2))
        for task in self._snapshot():
            if task.elapsed() > _SECONDS_BEFORE_A_BAR:
                bar = ProgressBar(task.total, task.done, width=_BAR_WIDTH)
                grid.add_row(Text(task.description), bar, Text(task.status()))
        return grid

    def print_lines(self, stopped: threading.Event) -> None:
        """Print a line about all the tasks every few seconds, until `stopped` is set."""
        while not stopped.wait(_SECONDS_BETWEEN_LINES):
            statuses = [f"{task.description}: {task.status()}" for task in self._snapshot()]
            if statuses:
                click.echo("; ".join(statuses), err=True)

    def _snapshot(self) -> list[_Task]:
        """Return a copy of the list, which other threads change while the timer reads it."""
        return list(self._tasks)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress of the library's work while the block runs."""
    on_terminal = sys.stderr.isatty()
    tasks = _OpenTasks(announce=not on_terminal)
    showing = _showing_bars if on_terminal else _showing_lines
    with progress.shown_on(tasks.task), showing(tasks):
        yield


@contextmanager
def _showing_bars(tasks: _OpenTasks) -> Iterator[None]:
    from rich.console import Console
    from rich.live import Live

    # With a descriptor of their own, the bars can be wiped once Ctrl-C has silenced standard error.
    descriptor = os.dup(sys.stderr.fileno())
    with os.fdopen(descriptor, "w", encoding=sys.stderr.encoding, errors="replace") as terminal:
        display = Live(
            console=Console(file=terminal),
            get_renderable=tasks.bars,
            transient=True,
            redirect_stdout=False,
        )
        with display:
            _live_displays.append(display)
            try:
                yield
            finally:
                _live_displays.pop()


@contextmanager
def _showing_lines(tasks: _OpenTasks) -> Iterator[None]:
    stopped = threading.Event()
    threading.Thread(target=tasks.print_lines, args=[stopped], daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


@contextmanager
def paused() -> Iterator[None]:
    """Take the bars off the terminal while the block runs, or they would draw over a question."""
    for display in _live_displays:
        display.stop()
    try:
        yield
    finally:
        for display in _live_displays:
            display.start()
