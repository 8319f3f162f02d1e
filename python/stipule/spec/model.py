"""The parts of a descriptor. Attributes are in snake case, and unknown keys are kept."""

from typing import Any, Self

import pydantic
from pydantic.alias_generators import to_camel

LENIENT = "lenient"


class _DescriptorModel(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(
        extra="allow", alias_generator=to_camel, validate_by_name=True, validate_by_alias=True
    )

    @pydantic.field_validator("*", mode="wrap")
    @classmethod
    def _keep_invalid_values(
        cls, value: Any, handler: pydantic.ValidatorFunctionWrapHandler, info: pydantic.ValidationInfo
    ) -> Any:
        """A package with an invalid descriptor still opens, so that `validate` can report the error."""
        try:
            checked = handler(value)
        except pydantic.ValidationError:
            if info.context != LENIENT:
                raise
            return value
        # Lenient mode does not coerce scalars either, or `validate` could not report "true" for a boolean.
        return value if info.context == LENIENT and isinstance(value, str | int | float) else checked

    def to_dict(self) -> dict[str, Any]:
        """Returns the JSON form that a descriptor has, with keys in camel case."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True, warnings=False)


class Constraints(_DescriptorModel):
    required: bool | None = None
    unique: bool | None = None
    enum: list[Any] | None = None
    minimum: Any = None
    maximum: Any = None
    exclusive_minimum: Any = None
    exclusive_maximum: Any = None
    min_length: int | None = None
    max_length: int | None = None
    pattern: str | None = None
    json_schema: dict[str, Any] | None = None


class Field(_DescriptorModel):
    name: str
    type: str | None = None
    format: str | None = None
    title: str | None = None
    description: str | None = None
    constraints: Constraints | None = None
    categories: list[Any] | None = None
    missing_values: list[str | dict[str, Any]] | None = None

    @pydantic.model_validator(mode="after")
    def _categories_as_enum(self) -> Self:
        constraints = self.constraints or Constraints()
        if isinstance(self.categories, list) and isinstance(constraints, Constraints) and constraints.enum is None:
            values = [category.get("value") if isinstance(category, dict) else category for category in self.categories]
            self.constraints = constraints.model_copy(update={"enum": values})
        return self


class ForeignKeyReference(_DescriptorModel):
    resource: str = ""
    fields: str | list[str]


class ForeignKey(_DescriptorModel):
    fields: str | list[str]
    reference: ForeignKeyReference


class Schema(_DescriptorModel):
    fields: list[Field]
    primary_key: str | list[str] | None = None
    unique_keys: list[list[str]] = []
    foreign_keys: list[ForeignKey] = []
    missing_values: list[str | dict[str, Any]] = [""]
    fields_match: str | list[str] | None = None


class Resource(_DescriptorModel):
    name: str
    path: str | list[str] | None = None
    data: Any = None
    type: str | None = None
    title: str | None = None
    description: str | None = None
    format: str | None = None
    mediatype: str | None = None
    encoding: str | None = None
    dialect: dict[str, Any] | str | None = None
    required: bool | None = None
    table_schema: Schema | str | None = pydantic.Field(None, alias="schema", union_mode="left_to_right")


class DataPackage(_DescriptorModel):
    name: str | None = None
    title: str | None = None
    description: str | None = None
    version: str | None = None
    resources: list[Resource] = []

    def resource(self, name: str) -> Resource | None:
        return next((entry for entry in self.resources if isinstance(entry, Resource) and entry.name == name), None)
