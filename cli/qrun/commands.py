"""The command group. Each command imports what it needs when it runs, so that --help is quick."""

from typing import Any

import click

from qcompile import __version__
from qcompile.errors import InputError, RunError
from qrun import analysis, catalogue, compiling, records, running
from qrun.interrupts import INTERRUPTED_STATUS
from qrun.output import printable


class Commands(click.Group):
    """Turns each kind of error into one line and an exit status."""

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except InputError as error:
            _stop(_with_notes(error), 2)
        except KeyboardInterrupt:
            # Click would add "Aborted!" to the line that `ending_on_ctrl_c` prints.
            raise click.exceptions.Exit(INTERRUPTED_STATUS) from None
        except BrokenPipeError:
            raise
        except (RunError, OSError) as error:
            _stop(_with_notes(error), 1)
        except MemoryError as error:
            _stop(f"Error: out of memory ({error or 'no size given'}): use fewer rows or qubits", 1)


def _with_notes(error: Exception) -> str:
    notes = getattr(error, "__notes__", [])
    return ". ".join([f"Error: {error}".rstrip("."), *notes]) if notes else f"Error: {error}"


def _stop(message: str, status: int) -> None:
    click.echo(printable(message.replace("\n", " ")), err=True)
    raise click.exceptions.Exit(status)


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="qrun")
def qrun() -> None:
    """Build, compile and run quantum classifiers.

    Start with `qrun submit`, which trains a modular reservoir on the embedded digits.

    \b
    Shell completion, for bash (or zsh_source, fish_source):
      eval "$(_QRUN_COMPLETE=bash_source qrun)"
    """


for module in running, compiling, records, analysis, catalogue:
    for command in vars(module).values():
        if isinstance(command, click.Command):
            qrun.add_command(command)
