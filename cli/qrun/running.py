"""The commands that run a spec, or say what that would cost."""

import contextlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qcompile
from qcompile.errors import InputError
from qrun.display import paused, showing_progress
from qrun.options import (
    budget_option,
    fixed_format_option,
    html_option,
    json_option,
    refuse_overwriting,
    run_argument,
    running_options,
    spec_options,
    store_option,
)
from qrun.output import print_json, print_notes, print_tables, write_file, write_page
from qrun.results import finish

if TYPE_CHECKING:
    from qcompile.backends.pricing import Price
    from qcompile.runner.budget import Approve
    from qcompile.runner.prepared_run import PreparedRun

_CONTROL_SETTINGS = {"controls.pca": True, "controls.fourier": True}


@click.command()
@spec_options
@click.option(
    "--controls",
    is_flag=True,
    help="Also score the readout with no reservoir, and on random Fourier features.",
)
@click.option("--again", is_flag=True, help="Repeat a finished run, as a new record.")
@running_options
def submit(
    spec_file: Path | None,
    overrides: dict[str, Any],
    controls: bool,
    as_json: bool,
    **run_options: Any,
) -> None:
    """Run a spec, store its record and print the result.

    With no spec: a reservoir on the embedded digits. The same submit again resumes, or returns what
    is stored. Before a real device is used it shows the plan and asks; with no terminal it needs
    --budget.

    \b
    Example:
      qrun submit --data mnist --set model.links=boundary:1 --controls
    """
    from qcompile.spec.loading import load_spec

    if controls:
        overrides = _CONTROL_SETTINGS | overrides
    spec = load_spec(spec_file, overrides)
    if controls and not spec.kind.has_controls and not spec.sweep:
        raise InputError("--controls is for reservoirs: remove it, or set model.kind=reservoir")
    with showing_progress():
        record = qcompile.submit(spec, approve=_approval(), **run_options)
    finish(record, as_json)


@click.command()
@run_argument()
@click.option(
    "--partial",
    is_flag=True,
    help="Analyse the counts that there are, and send nothing.",
)
@running_options
def resume(run: str, as_json: bool, **run_options: Any) -> None:
    """Go on with a run that was detached, interrupted or failed.

    It keeps to the budget that the run was given. --budget replaces that total.

    \b
    Example:
      qrun resume last
    """
    with showing_progress():
        record = qcompile.resume(run, approve=_approval(), **run_options)
    finish(record, as_json)


@click.command()
@spec_options
@budget_option
@store_option
@json_option
def plan(
    spec_file: Path | None,
    overrides: dict[str, Any],
    budget: float | None,
    store: Path | None,
    as_json: bool,
) -> None:
    """Say what a submit would cost, and run nothing.

    It gives jobs, executions, QPU seconds, fidelity, memory and time. A simulated device is priced
    as the real one, with no account. With --budget it proposes rows, shots and an encoding, by
    simulation.

    \b
    Example:
      qrun plan --data mnist --backend native:fez --budget 600
    """
    with showing_progress():
        run_plan = qcompile.plan(spec_file, overrides, budget=budget, store=store)
    if as_json:
        print_json(run_plan)
    else:
        _print_plan(run_plan)


@click.command()
@spec_options
@click.option("--max-two-qubit", type=int, help="The most two-qubit gates, after compiling.")
@fixed_format_option(
    "--output",
    "-o",
    file_format="TOML",
    help="Where the winner's spec goes. [default: best-ID.toml]",
)
@html_option
@store_option
@json_option
def search(
    spec_file: Path | None,
    overrides: dict[str, Any],
    max_two_qubit: int | None,
    output: Path | None,
    html: Path | None,
    store: Path | None,
    as_json: bool,
) -> None:
    """Find the most accurate model for its gates on a layout.

    For a reservoir it searches links and θ_c, for OQMD rungs and codes, and for your own circuit
    layers and the input range. A spec's own sweep replaces those.

    \b
    Example:
      qrun search --layout heavyhex:3 --max-two-qubit 30 -o best.toml
    """
    from qcompile.spec.loading import load_spec

    spec = load_spec(spec_file, overrides)
    refuse_overwriting(output, spec_file)
    with showing_progress():
        from qcompile.analysis.search import winner_spec

        record = qcompile.search(spec, max_two_qubit=max_two_qubit, store=store)
        write_file(output or Path(f"best-{record.id}.toml"), winner_spec(record))
        if html:
            from qcompile.report.pages import run_page

            write_page(run_page(record), html)
    finish(record, as_json)


def _print_plan(run_plan: Mapping[str, Any]) -> None:
    from qcompile.report.plan_tables import plan_tables

    print_notes(run_plan["notes"])
    print_tables(plan_tables(run_plan))


def _approval() -> Approve | None:
    """Return the function that asks before QPU time is spent, or None if no one is there to ask."""
    has_terminal = sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()
    return _ask if has_terminal else None


def _ask(prepared: PreparedRun, price: Price, budget: float) -> bool:
    """Show the plan of a run on a real device, and return whether the user agrees to pay for it."""
    from qcompile.runner.plan import plan_of

    run_plan = plan_of(prepared, timed=False)
    question = (
        f"Spend about {price.billed_seconds} QPU seconds, "
        f"and at most {budget:.0f} on this run in all?"
    )
    # Standard output is kept for the result, which may be JSON.
    with paused(), contextlib.redirect_stdout(sys.stderr):
        _print_plan(run_plan)
        return click.confirm(question, err=True)
