"""What the shell offers on Tab. Each function imports what it needs, so that --help stays quick."""

import glob
from collections.abc import Iterable
from pathlib import Path

import click
from click.shell_completion import CompletionItem


def _matching(names: Iterable[str], typed: str) -> list[CompletionItem]:
    return [CompletionItem(name) for name in names if name.startswith(typed)]


def _names_or_files(names: Iterable[str], typed: str) -> list[CompletionItem]:
    if not (found := _matching(names, typed)):
        return [CompletionItem(typed, type="file")]
    # Shells complete files themselves only when they are offered nothing else.
    return found + _matching(
        (f"{path}{'/' * path.is_dir()}" for path in Path().glob(f"{glob.escape(typed)}*")), typed
    )


def layouts(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    from qcompile.layouts.devices import device_names
    from qcompile.layouts.families import FORMS

    return _names_or_files([*(f"{family}:" for family in FORMS), *device_names()], typed)


def backends(
    context: click.Context, parameter: click.Parameter, typed: str
) -> list[CompletionItem]:
    from qcompile.backends.names import FORMS
    from qcompile.layouts.devices import device_names

    forms = [form for form in FORMS if "@" not in form and "PROFILE" not in form]
    names = dict.fromkeys(
        form.replace("DEVICE", device) for form in forms for device in device_names()
    )
    return _names_or_files(names, typed)


def spec_keys(
    context: click.Context, parameter: click.Parameter, typed: str
) -> list[CompletionItem]:
    from qcompile.spec.tables import Spec

    prefix = "sweep." * typed.startswith("sweep.")
    return _matching((f"{prefix}{key}=" for key in Spec.dotted_keys() if key != "sweep"), typed)


def reading_keys(
    context: click.Context, parameter: click.Parameter, typed: str
) -> list[CompletionItem]:
    from qcompile.data.settings import READING_DEFAULTS

    return _matching((f"{key}=" for key in READING_DEFAULTS), typed)


def runs(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    from qcompile.store.files import Store
    from qcompile.store.runs import manifests

    return _matching(["last", *manifests(Store(context.params.get("store")))], typed)
