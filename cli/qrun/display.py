"""Shows the library's progress on standard error: bars on a terminal, plain lines elsewhere."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import click

from qcompile import progress

_SECONDS_BETWEEN_LINES = 10
_SECONDS_BEFORE_A_BAR = 0.15
_live: list[Any] = []


@dataclass(eq=False)
class _Task:
    description: str
    total: int | None
    done: int = 0
    started: float = field(default_factory=time.monotonic)

    def advance(self, steps: int) -> None:
        self.done += steps

    def status(self) -> str:
        elapsed = time.monotonic() - self.started
        if not self.total or not self.done:
            return f"{elapsed:.0f} s"
        return f"{self.done:,} of {self.total:,}, about {max(0, elapsed * (self.total / self.done - 1)):.0f} s left"


class _Board:
    """Tasks only note their state here, and a timer draws it, so that thousands of short ones cost nothing."""

    def __init__(self, announce: bool) -> None:
        self.tasks: list[_Task] = []
        self._announce, self._announced = announce, set[str]()

    @contextmanager
    def task(self, description: str, total: int | None) -> Iterator[progress.Advance]:
        if self._announce and description not in self._announced:
            self._announced.add(description)
            click.echo(f"{description}...", err=True)
        self.tasks.append(task := _Task(description, total))
        try:
            yield task.advance
        finally:
            self.tasks.remove(task)

    def bars(self) -> Any:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        grid = Table.grid(padding=(0, 2))
        for task in list(self.tasks):
            if time.monotonic() - task.started > _SECONDS_BEFORE_A_BAR:
                grid.add_row(
                    Text(task.description),
                    ProgressBar(task.total, task.done, width=24),
                    Text(task.status()),
                )
        return grid

    def print_lines(self, stopped: threading.Event) -> None:
        while not stopped.wait(_SECONDS_BETWEEN_LINES):
            if tasks := list(self.tasks):
                click.echo(
                    "; ".join(f"{task.description}: {task.status()}" for task in tasks), err=True
                )


@contextmanager
def showing_progress() -> Iterator[None]:
    board = _Board(announce=not sys.stderr.isatty())
    with progress.shown_on(board.task):
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            # A handle of their own, so that the bars can still be wiped once Ctrl-C has silenced standard error.
            with (
                os.fdopen(
                    os.dup(sys.stderr.fileno()), "w", encoding=sys.stderr.encoding, errors="replace"
                ) as terminal,
                Live(
                    console=Console(file=terminal),
                    get_renderable=board.bars,
                    transient=True,
                    redirect_stdout=False,
                ) as live,
            ):
                _live.append(live)
                try:
                    yield
                finally:
                    _live.pop()
            return
        stopped = threading.Event()
        threading.Thread(target=board.print_lines, args=[stopped], daemon=True).start()
        try:
            yield
        finally:
            stopped.set()


@contextmanager
def paused() -> Iterator[None]:
    """For a question, which the bars would draw over."""
    for live in _live:
        live.stop()
    try:
        yield
    finally:
        for live in _live:
            live.start()
