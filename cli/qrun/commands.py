"""The group that holds every command, and the way that errors end one."""

from typing import Any, NoReturn

import click

from qcompile import __version__
from qcompile.errors import InputError, RunError
from qrun import analysis, catalogue, compiling, records, running
from qrun.interrupts import INTERRUPTED_STATUS
from qrun.output import BAD_INPUT_STATUS, FAILED_STATUS, say_on_stderr


class _OneLineErrors(click.Group):
    """A group of commands that turns each kind of error into one line and an exit status."""

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except InputError as error:
            _stop(_message_of(error), BAD_INPUT_STATUS)
        except KeyboardInterrupt:
            # Click would add "Aborted!" to the line that `ending_on_ctrl_c` prints.
            raise click.exceptions.Exit(INTERRUPTED_STATUS) from None
        except BrokenPipeError:
            raise  # The reader has had enough, and click ends quietly.
        except (RunError, OSError) as error:
            _stop(_message_of(error), FAILED_STATUS)
        except MemoryError as error:
            size = str(error) or "no size given"
            _stop(f"Error: out of memory ({size}): use fewer rows or qubits", FAILED_STATUS)


def _message_of(error: Exception) -> str:
    """Return the error's message, followed by any notes that were added to it on its way up."""
    message = f"Error: {error}"
    notes = getattr(error, "__notes__", [])
    if not notes:
        return message
    return ". ".join([message.rstrip("."), *notes])


def _stop(message: str, status: int) -> NoReturn:
    say_on_stderr(message.replace("\n", " "))
    raise click.exceptions.Exit(status)


@click.group(
    cls=_OneLineErrors,
    commands=[
        running.submit,
        running.resume,
        running.plan,
        running.search,
        compiling.compile_command,
        records.list_runs,
        records.status,
        records.cancel,
        analysis.compare,
        analysis.stats,
        analysis.report,
        analysis.export,
        analysis.predict,
        catalogue.backends,
        catalogue.layouts,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="qrun")
def qrun() -> None:
    """Build, compile and run quantum classifiers.

    Start with `qrun submit`, which trains a modular reservoir on the embedded digits.

    \b
    Shell completion, for bash (or zsh_source, fish_source):
      eval "$(_QRUN_COMPLETE=bash_source qrun)"
    """
