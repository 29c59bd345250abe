"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from qcompile.errors import InputError
from qcompile.report.file_names import is_stream, refuse_other_format
from qrun import completion

Command = Callable[..., Any]
NameCheck = Callable[[click.Context, click.Parameter, Path | None], Path | None]

store_option = click.option(
    "--store",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where records live. [default: QRUN_STORE, or your data folder]",
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object and nothing else."
)
output_file = click.Path(dir_okay=False, readable=False, path_type=Path)
budget_option = click.option(
    "--budget",
    type=float,
    metavar="SECONDS",
    help="The most QPU time that a real device may take, in all.",
)


def run_argument(name: str = "run", **options: Any) -> Callable[[Command], Command]:
    return click.argument(name, shell_complete=completion.runs, **options)


def refuse_overwriting(output: Path | None, source: Path | None) -> None:
    if output and source and output.resolve() == source.resolve():
        raise InputError(f"--output would overwrite {source}: choose another name")


def holding(content: str) -> NameCheck:
    """For an option that writes one format, whatever the name, unless the name promises another."""

    def check(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
        if path and not context.resilient_parsing:
            refuse_other_format(path, content)
        return path

    return check


def ending_in(*suffixes: str) -> NameCheck:
    """For an option whose suffix chooses the format. Only a pipe or device may have none."""

    def check(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
        if not path or (not path.suffix and is_stream(path)):
            return path
        if path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"its name must end in {' or '.join(suffixes)}")
        return path

    return check


html_option = click.option(
    "--html",
    type=output_file,
    callback=holding("HTML"),
    help="Also write a page, with its plots and tables in a folder beside it.",
)
draw_option = click.option(
    "--draw",
    type=output_file,
    callback=ending_in(".png", ".svg", ".pdf"),
    help="Draw the chip, as PNG, SVG or PDF.",
)


def running_options(command: Command) -> Command:
    for option in (
        json_option,
        store_option,
        click.option("--scheduler", metavar="ADDRESS", help="Run a sweep on this dask cluster."),
        click.option(
            "--workers",
            type=int,
            help="Processes for a sweep on this machine. [default: as many as help]",
        ),
        click.option(
            "--detach",
            is_flag=True,
            help="Return once the device has the jobs. Collect them with `qrun resume`.",
        ),
        budget_option,
    ):
        command = option(command)
    return command


_SHORTCUTS = {
    "data": "data.source",
    "backend": "run.backend",
    "layout": "run.layout",
    "shots": "run.shots",
    "seed": "run.seed",
}


def spec_options(command: Command) -> Command:
    """Gives the command `spec_file` and `overrides`, a dict of the spec's keys."""

    @click.argument("spec_file", metavar="[SPEC]", required=False, type=click.Path(path_type=Path))
    @click.option(
        "--data",
        type=click.Path(),
        metavar="NAME|PATH",
        help="digits, iris, wine, breast-cancer, mnist, fashion-mnist, cifar10, tfds:NAME, a file or a folder.",
    )
    @click.option(
        "--backend",
        metavar="NAME",
        shell_complete=completion.backends,
        help="Where the circuit runs: see `qrun backends`.",
    )
    @click.option(
        "--layout",
        multiple=True,
        metavar="NAME|FILE",
        shell_complete=completion.layouts,
        help="Compile for this coupling graph: see `qrun layouts`. Repeatable.",
    )
    @click.option("--shots", type=int, help="Shots a row. [default: exact, or 1024 with noise]")
    @click.option("--seed", type=int, help="Drives shots and training, never the split.")
    @click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        shell_complete=completion.spec_keys,
        help="Set a key of the spec. Repeatable.",
    )
    @wraps(command)
    def with_overrides(settings: tuple[str, ...], **arguments: Any) -> Any:
        from qcompile.spec.tables import parse_setting

        given = {key: arguments.pop(name) for name, key in _SHORTCUTS.items()}
        layouts, given["run.layout"] = list(given["run.layout"]), None
        given |= (
            {"sweep.run.layout": layouts}
            if len(layouts) > 1
            else {"run.layout": layouts[0]}
            if layouts
            else {}
        )
        overrides = dict(map(parse_setting, settings)) | {
            key: value for key, value in given.items() if value is not None
        }
        return command(overrides=overrides, **arguments)

    return with_overrides
