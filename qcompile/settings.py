"""The base of every table of keys that users type, and its error messages."""

from collections.abc import Iterator, Mapping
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
Seed = Annotated[int, Field(ge=0, lt=2**32)]


def or_word(word: str) -> BeforeValidator:
    """TOML has no null, so a word such as "all" stands for a key's default of None."""
    return BeforeValidator(lambda value: None if value == word else value)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _choice_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        is_choice = (
            get_origin(kind) is Literal
            and isinstance(value, str)
            and value.lower() in get_args(kind)
        )
        return value.lower() if is_choice else value

    @classmethod
    def dotted_keys(cls) -> Iterator[str]:
        """Dotted, for tables inside this one."""
        for name, field in cls.model_fields.items():
            if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
                yield from (f"{name}.{inner}" for inner in field.annotation.dotted_keys())
            else:
                yield name

    @classmethod
    def unknown_key(cls, key: str) -> InputError:
        # A key under the wrong table, or under none, is nearer than any misspelling.
        elsewhere = [
            known
            for known in cls.dotted_keys()
            if known.rpartition(".")[2] == key.rpartition(".")[2].lower()
        ]
        if elsewhere:
            return InputError(
                f"unknown key {key!r}: did you mean {' or '.join(map(repr, elsewhere))}?"
            )
        return unknown("key", key, cls.dotted_keys())

    @classmethod
    def checked(cls, document: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(document)
        except ValidationError as failure:
            first = failure.errors()[0]
            known = set(cls.dotted_keys())
            paths = [
                ".".join(map(str, first["loc"][:length]))
                for length in range(1, len(first["loc"]) + 1)
            ]
            key = next((path for path in paths if path in known), paths[-1] if paths else "")
            if first["type"] == "extra_forbidden":
                inner = (
                    next(iter(first["input"]), None) if isinstance(first["input"], dict) else None
                )
                raise cls.unknown_key(f"{key}.{inner}" if inner else key) from None
            if first["type"] == "value_error":
                raise InputError(str(first["ctx"]["error"])) from None
            rules = [
                error["msg"].removeprefix("Input should ")
                for error in failure.errors()
                if error["input"] == first["input"]
            ]
            raise InputError(
                f"{key} cannot be {first['input']!r}: it should {' or '.join(dict.fromkeys(rules))}"
            ) from None
