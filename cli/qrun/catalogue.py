"""Commands that say what is available."""

import click

from qrun.options import json_option
from qrun.output import print_json, print_table


@click.command()
@json_option
def backends(as_json: bool) -> None:
    """List the backends.

    \b
    Example:
      qrun backends
    """
    from qcompile.backends.names import FORMS

    rows = [{"name": name, "runs on": description} for name, description in FORMS.items()]
    if as_json:
        print_json({"backends": rows})
    else:
        print_table(rows)
