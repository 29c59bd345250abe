"""A spec: every setting of a run, checked.

The tables [data] and [run] are the same for all models. Which keys [model], [train] and [controls]
have depends on `model.kind`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from qcompile.backends.settings import RunSettings
from qcompile.data.settings import DataSettings
from qcompile.errors import InputError
from qcompile.models.kinds import ModelKind, model_kinds
from qcompile.models.settings import ModelSettings, PointSettings
from qcompile.settings import Settings, unknown_key

TABLE_NAMES = ("data", "model", "train", "run", "controls")
_COMMON_TABLES: dict[str, type[Settings]] = {"data": DataSettings, "run": RunSettings}
_DEFAULT_KIND = ModelSettings().kind


@dataclass(frozen=True)
class Spec(PointSettings[Any, Any, Any]):
    """The tables for the spec's kind of model, and its sweep.

    Attributes
    ----------
    other_keys
        Dotted keys that only other kinds of model have, where they differ from their defaults. A
        sweep over `model.kind` may lead to a kind that reads them.
    sweep
        Dotted keys with their lists or ranges, and any "cases".
    """

    other_keys: Mapping[str, Any] = field(default_factory=dict)
    sweep: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: Mapping[str, Any], sweep: Mapping[str, Any] | None = None) -> Spec:
        """From dotted keys, with defaults for the rest.

        Raises
        ------
        InputError
            If a key is unknown, or has a value that it cannot take.
        """
        kind = kind_named(settings.get("model.kind", _DEFAULT_KIND))
        table_classes = _COMMON_TABLES | kind.tables
        given: dict[str, dict[str, Any]] = {name: {} for name in TABLE_NAMES}
        other_keys: dict[str, Any] = {}
        for key, value in (dict(settings) | {"model.kind": kind.name}).items():
            table_name, _, name = key.partition(".")
            if table_name in given and name in table_classes[table_name].model_fields:
                given[table_name][name] = value
            else:
                other_keys |= _unless_default(key, value)
        tables: dict[str, Any] = {
            name: table_classes[name].checked(values, name) for name, values in given.items()
        }
        return cls(**tables, other_keys=other_keys, sweep=dict(sweep or {}))

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Spec:
        """The inverse of `document`."""
        settings = dict(dotted(document))
        sweep = settings.pop("sweep", {})
        return cls.of(settings, sweep)

    @property
    def kind(self) -> ModelKind:
        """Its kind of model."""
        return model_kinds()[self.model.kind]

    def at(self, changes: Mapping[str, Any]) -> Spec:
        """This spec at one point of its sweep, which these changes to dotted keys describe."""
        if "model.kind" in changes or not all(map(self._has_key, changes)):
            return Spec.of(self.changed_keys() | dict(changes))
        # A sweep may have 200,000 points, so the tables that stay are not checked again.
        tables = self._tables()
        for table_name, values in by_table(changes).items():
            table = tables[table_name]
            tables[table_name] = type(table).checked(dict(table) | values, table_name)
        return Spec(**tables, other_keys=self.other_keys)

    def changed_keys(self) -> dict[str, Any]:
        """The dotted keys that differ from their defaults, the sweep aside."""
        changed = {}
        for table_name, table in self._tables().items():
            for name, value in table.model_dump(exclude_defaults=True).items():
                changed[f"{table_name}.{name}"] = value
        return changed | dict(self.other_keys)

    def document(self) -> dict[str, Any]:
        """The resolved spec as records store it: each key of each kind of model that it runs."""
        document = {name: table.model_dump() for name, table in self._tables().items()}
        for kind in self._swept_kinds():
            for name, table_class in kind.tables.items():
                document[name] = table_class().model_dump() | document[name]
        for table_name, values in by_table(self.other_keys).items():
            document[table_name] |= values
        return document | {"sweep": dict(self.sweep)}

    def _tables(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in TABLE_NAMES}

    def _has_key(self, key: str) -> bool:
        table_name, _, name = key.partition(".")
        return table_name in TABLE_NAMES and name in type(getattr(self, table_name)).model_fields

    def _swept_kinds(self) -> list[ModelKind]:
        in_cases = [case.get("model.kind") for case in self.sweep.get("cases", ())]
        names = [*self.sweep.get("model.kind", ()), *filter(None, in_cases)]
        return [kind_named(name) for name in dict.fromkeys(names)]


def known_keys() -> list[str]:
    """Every dotted key of any kind of model, table by table."""
    keys = [
        f"{table_name}.{name}"
        for table_name, table in _COMMON_TABLES.items()
        for name in table.model_fields
    ]
    for kind in model_kinds().values():
        keys += kind.keys
    return sorted(dict.fromkeys(keys), key=lambda key: TABLE_NAMES.index(key.partition(".")[0]))


def unknown_spec_key(key: str, value: object = None) -> InputError:
    """The error for a key that no table of a spec has."""
    return unknown_key(key, [*known_keys(), "sweep"], value)


def kinds_with(key: str) -> list[ModelKind]:
    """The kinds of model that have this dotted key."""
    return [kind for kind in model_kinds().values() if key in kind.keys]


def dotted(document: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A document's dotted keys with their values.

    TOML reads an unquoted model.links as a table inside a table, and a quoted one as one key. Both
    mean the same.
    """
    for key, value in document.items():
        if key in TABLE_NAMES and isinstance(value, Mapping):
            for name, inner_value in value.items():
                yield f"{key}.{name}", inner_value
        else:
            yield key, value


def by_table(settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Dotted keys as tables, which is the inverse of `dotted`."""
    tables: dict[str, dict[str, Any]] = {}
    for key, value in settings.items():
        table_name, _, name = key.partition(".")
        tables.setdefault(table_name, {})[name] = value
    return tables


def kind_named(name: object) -> ModelKind:
    """The kind of model that a value of `model.kind` names, in any case."""
    kinds = model_kinds()
    if isinstance(name, str) and name.lower() in kinds:
        return kinds[name.lower()]
    *others, last = map(repr, kinds)
    raise InputError(f"model.kind cannot be {name!r}: it should be {', '.join(others)} or {last}")


def _unless_default(key: str, value: Any) -> dict[str, Any]:
    """Check another kind's key, and give it with its value unless that is the default."""
    owners = kinds_with(key)
    if not owners:
        raise unknown_spec_key(key)
    table_name, _, name = key.partition(".")
    table = owners[0].tables[table_name].checked({name: value}, table_name)
    changed = table.model_dump(exclude_defaults=True)
    return {key: changed[name]} if name in changed else {}
