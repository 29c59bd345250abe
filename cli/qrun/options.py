"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]

store_option = click.option(
    "--store",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where records live. [default: QRUN_STORE, or your data folder]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
output_file = click.Path(dir_okay=False, path_type=Path)

_SHORTCUTS = {"data": "data.source", "backend": "run.backend", "shots": "run.shots", "seed": "run.seed"}


def spec_options(command: Command) -> Command:
    """Gives the command `spec_file` and `overrides`, a dict of the spec's keys."""

    @click.argument("spec_file", metavar="[SPEC]", required=False, type=click.Path(path_type=Path))
    @click.option(
        "--data",
        type=click.Path(),
        metavar="NAME|PATH",
        help="digits, iris, wine, breast-cancer, mnist, fashion-mnist, cifar10, tfds:NAME, a file or a folder.",
    )
    @click.option("--backend", metavar="NAME", help="Where the circuit runs: see `qrun backends`.")
    @click.option("--shots", type=int, help="Shots a row. [default: exact, or 1024 with noise]")
    @click.option("--seed", type=int, help="Drives shots and training, never the split.")
    @click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Set a key of the spec. Repeatable.")
    @wraps(command)
    def with_overrides(settings: tuple[str, ...], **arguments: Any) -> Any:
        from qcompile.study.spec import parse_setting

        given = {key: arguments.pop(name) for name, key in _SHORTCUTS.items()}
        overrides = dict(map(parse_setting, settings)) | {
            key: value for key, value in given.items() if value is not None
        }
        return command(overrides=overrides, **arguments)

    return with_overrides
