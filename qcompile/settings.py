"""The base of every table of keys that users type, and its error messages."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from qcompile.errors import InputError, unknown

Count = Annotated[int, Field(ge=1, le=10**9)]
Whole = Annotated[int, Field(ge=0, le=10**6)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Positive = Annotated[float, Field(gt=0)]
Angle = float | str


def or_word(word: str) -> BeforeValidator:
    """TOML has no null, so a word such as "all" stands for a key's default of None."""
    return BeforeValidator(lambda value: None if value == word else value)


class Settings(BaseModel):
    """One table of keys. It cannot be changed, and takes no key and no type that it lacks."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _choice_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        is_choice = get_origin(annotation) is Literal and isinstance(value, str)
        if is_choice and value.lower() in get_args(annotation):
            return value.lower()
        return value

    @classmethod
    def checked(cls, values: Mapping[str, Any], table: str = "") -> Self:
        """Validate what a user typed. A message calls a key `table.key`.

        Raises
        ------
        InputError
            For the first key that is unknown, or whose value breaks a rule.
        """
        try:
            return cls.model_validate(values)
        except ValidationError as failure:
            raise cls._explained(failure, table) from None

    @classmethod
    def dotted_keys(cls) -> list[str]:
        """Its keys, where those of a table inside it are written as `table.key`."""
        keys = []
        for name, field in cls.model_fields.items():
            inner = field.annotation
            if isinstance(inner, type) and issubclass(inner, Settings):
                keys += [f"{name}.{key}" for key in inner.dotted_keys()]
            else:
                keys.append(name)
        return keys

    @classmethod
    def _explained(cls, failure: ValidationError, table: str) -> InputError:
        first = failure.errors()[0]
        if first["type"] == "value_error":
            return InputError(str(first["ctx"]["error"]))
        known = cls.dotted_keys()
        # The place of an error goes on past its key, into a list or into one of several types.
        paths = list(accumulate(map(str, first["loc"]), "{}.{}".format))
        key = next((path for path in paths if path in known), paths[-1])
        if first["type"] == "extra_forbidden":
            return unknown_key(key, known, first["input"])
        rules = dict.fromkeys(
            error["msg"].removeprefix("Input should ")
            for error in failure.errors()
            if error["input"] == first["input"]
        )
        if table:
            key = f"{table}.{key}"
        return InputError(f"{key} cannot be {first['input']!r}: it should {' or '.join(rules)}")


def unknown_key(key: str, known: Sequence[str], value: object = None) -> InputError:
    """The error for a dotted key that is not among those `known`, with the nearest that is."""
    if isinstance(value, dict) and value:
        # A misspelled table is nearer to a known key once its first key is joined to it.
        key = f"{key}.{next(iter(value))}"
    # A key under the wrong table, or under none, is nearer than any misspelling.
    name = key.rpartition(".")[2].lower()
    elsewhere = [repr(other) for other in known if other.rpartition(".")[2] == name]
    if elsewhere:
        return InputError(f"unknown key {key!r}: did you mean {' or '.join(elsewhere)}?")
    return unknown("key", key, known)
