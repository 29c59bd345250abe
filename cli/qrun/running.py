"""Commands that run a spec."""

from pathlib import Path
from typing import Any

import click

from qrun.display import showing_progress
from qrun.options import json_option, spec_options, store_option
from qrun.results import finish


@click.command()
@spec_options
@click.option(
    "--controls", is_flag=True, help="Also score the readout with no reservoir, and on random Fourier features."
)
@store_option
@json_option
def submit(
    spec_file: Path | None, overrides: dict[str, Any], controls: bool, store: Path | None, as_json: bool
) -> None:
    """Run a spec, store its record and print the result.

    With no spec: a reservoir on the embedded digits. The same submit again resumes, or returns what is stored.

    \b
    Example:
      qrun submit --data mnist --set model.links=boundary:1 --controls
    """
    from qcompile.study.spec import load_spec

    spec = load_spec(spec_file, ({"controls.pca": True, "controls.fourier": True} if controls else {}) | overrides)
    with showing_progress():
        from qcompile.study import run

        record = run.submit(spec, store=store)
    finish(record, as_json)
