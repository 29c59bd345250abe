"""The options and arguments that several commands share, and checks of the names of outputs."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from qcompile.errors import InputError
from qcompile.report.file_names import is_stream, refuse_other_format
from qrun import completion

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

_OUTPUT_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


def fixed_format_option(*flags: str, file_format: str, help: str) -> Decorator:
    """Return an option that names an output in one format: "CSV", "HTML" or "TOML".

    It takes any name but one that promises another format.
    """

    def check(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
        # Parsing is resilient during shell completion, which must not fail.
        if path and not context.resilient_parsing:
            refuse_other_format(path, file_format)
        return path

    return click.option(*flags, type=_OUTPUT_FILE, callback=check, help=help)


def format_by_suffix_option(*flags: str, suffixes: tuple[str, ...], help: str) -> Decorator:
    """Return an option that names an output whose suffix, one of `suffixes`, chooses its format.

    Only the name of a pipe or a device may have no suffix.
    """

    def check(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
        if not path or path.suffix.lower() in suffixes:
            return path
        if not path.suffix and is_stream(path):
            return path
        raise click.BadParameter(f"its name must end in {' or '.join(suffixes)}")

    return click.option(*flags, type=_OUTPUT_FILE, callback=check, help=help)


def refuse_overwriting(output: Path | None, source: Path | None) -> None:
    """Raise InputError if the output would replace the file that the command reads."""
    if output and source and output.resolve() == source.resolve():
        raise InputError(f"--output would overwrite {source}: choose another name")


def run_argument(name: str = "run", **options: Any) -> Decorator:
    """Return an argument that names a stored run. `options` go to `click.argument`."""
    return click.argument(name, shell_complete=completion.runs, **options)


store_option = click.option(
    "--store",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where records live. [default: QRUN_STORE, or your data folder]",
)
json_option = click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print one JSON object and nothing else.",
)
budget_option = click.option(
    "--budget",
    type=float,
    metavar="SECONDS",
    help="The most QPU time that a real device may take, in all.",
)
html_option = fixed_format_option(
    "--html",
    file_format="HTML",
    help="Also write a page, with its plots and tables in a folder beside it.",
)
draw_option = format_by_suffix_option(
    "--draw",
    suffixes=(".png", ".svg", ".pdf"),
    help="Draw the chip, as PNG, SVG or PDF.",
)
_detach_option = click.option(
    "--detach",
    is_flag=True,
    help="Return once the device has the jobs. Collect them with `qrun resume`.",
)
_workers_option = click.option(
    "--workers",
    type=int,
    help="Processes for a sweep on this machine. [default: as many as help]",
)
_scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run a sweep on this dask cluster.",
)


def running_options(command: Command) -> Command:
    """Give a command the options that change how a run goes, and never what it finds."""
    in_help_order = [
        budget_option,
        _detach_option,
        _workers_option,
        _scheduler_option,
        store_option,
        json_option,
    ]
    for add_option in reversed(in_help_order):
        command = add_option(command)
    return command


def spec_options(command: Command) -> Command:
    """Give a command the SPEC argument and the options that set a spec's keys.

    The command receives them as `spec_file`, and as `overrides`, a dict of dotted keys.
    """

    @click.argument("spec_file", metavar="[SPEC]", required=False, type=click.Path(path_type=Path))
    @click.option(
        "--data",
        type=click.Path(),
        metavar="NAME|PATH",
        help=(
            "digits, iris, wine, breast-cancer, mnist, fashion-mnist, cifar10, tfds:NAME, "
            "a file or a folder."
        ),
    )
    @click.option(
        "--backend",
        metavar="NAME",
        shell_complete=completion.backends,
        help="Where the circuit runs: see `qrun backends`.",
    )
    @click.option(
        "--layout",
        "layouts",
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
    def with_overrides(
        data: str | None,
        backend: str | None,
        layouts: tuple[str, ...],
        shots: int | None,
        seed: int | None,
        settings: tuple[str, ...],
        **arguments: Any,
    ) -> Any:
        shortcuts = {
            "data.source": data,
            "run.backend": backend,
            "run.layout": layouts[0] if len(layouts) == 1 else None,
            "run.shots": shots,
            "run.seed": seed,
            "sweep.run.layout": list(layouts) if len(layouts) > 1 else None,
        }
        given = {key: value for key, value in shortcuts.items() if value is not None}
        return command(overrides=parse_settings(settings) | given, **arguments)

    return with_overrides


def parse_settings(settings: tuple[str, ...]) -> dict[str, Any]:
    """Return the value of each dotted key, from the KEY=VALUE texts that --set was given."""
    from qcompile.spec.loading import parse_setting

    return dict(parse_setting(setting) for setting in settings)
