"""The base of every table of keys that users type, and its error messages."""

from collections.abc import Mapping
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
    def _explained(cls, failure: ValidationError, table: str) -> InputError:
        first = failure.errors()[0]
        if first["type"] == "value_error":
            return InputError(str(first["ctx"]["error"]))
        name = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            return unknown("key", name, cls.model_fields)
        # A value that may have several types fails once for each.
        rules = dict.fromkeys(
            error["msg"].removeprefix("Input should ")
            for error in failure.errors()
            if error["input"] == first["input"]
        )
        key = f"{table}.{name}" if table else name
        return InputError(f"{key} cannot be {first['input']!r}: it should {' or '.join(rules)}")
