"""What the shell offers on Tab.

Each public function is a `shell_complete` callback of click. It takes the command's context, the
option or argument, and what has been typed of its value.
"""

import glob
from collections.abc import Iterable
from pathlib import Path

from click import Context, Parameter
from click.shell_completion import CompletionItem


def layouts(context: Context, parameter: Parameter, typed: str) -> list[CompletionItem]:
    """Offer the families of layouts, the devices, and files."""
    from qcompile.layouts.devices import device_names
    from qcompile.layouts.families import FORMS

    families = [f"{family}:" for family in FORMS]
    return _names_or_files([*families, *device_names()], typed)


def backends(context: Context, parameter: Parameter, typed: str) -> list[CompletionItem]:
    """Offer the backends, once for each device where they take one, and files."""
    from qcompile.backends.names import FORMS
    from qcompile.layouts.devices import device_names

    names = []
    for form in FORMS:
        # What follows "@", and a profile's file, are for the user to fill in.
        if "@" not in form and "PROFILE" not in form:
            names += [form.replace("DEVICE", device) for device in device_names()]
    distinct_names = dict.fromkeys(names)
    return _names_or_files(distinct_names, typed)


def spec_keys(context: Context, parameter: Parameter, typed: str) -> list[CompletionItem]:
    """Offer the dotted keys of a spec, also after "sweep."."""
    from qcompile.spec.tables import known_keys

    prefix = "sweep." if typed.startswith("sweep.") else ""
    settings = [f"{prefix}{key}=" for key in known_keys()]
    return _matching(settings, typed)


def reading_keys(context: Context, parameter: Parameter, typed: str) -> list[CompletionItem]:
    """Offer the keys that say how a file of new rows is read."""
    from qcompile.data.settings import READING_DEFAULTS

    return _matching([f"{key}=" for key in READING_DEFAULTS], typed)


def runs(context: Context, parameter: Parameter, typed: str) -> list[CompletionItem]:
    """Offer "last" and the ids of the runs in the store that the command names."""
    from qcompile.store.files import Store
    from qcompile.store.runs import manifests

    store = Store(context.params.get("store"))
    return _matching(["last", *manifests(store)], typed)


def _matching(names: Iterable[str], typed: str) -> list[CompletionItem]:
    return [CompletionItem(name) for name in names if name.startswith(typed)]


def _names_or_files(names: Iterable[str], typed: str) -> list[CompletionItem]:
    matching_names = _matching(names, typed)
    if not matching_names:
        return [CompletionItem(typed, type="file")]
    # Shells complete files themselves only when they are offered nothing else.
    paths = Path().glob(f"{glob.escape(typed)}*")
    file_names = [f"{path}/" if path.is_dir() else str(path) for path in paths]
    return matching_names + _matching(file_names, typed)
