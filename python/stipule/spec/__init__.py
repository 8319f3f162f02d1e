"""Descriptors and Table Schemas, as objects."""

from stipule.spec.loader import SpecLoadError, load_package, load_schema
from stipule.spec.model import Constraints, DataPackage, Field, ForeignKey, ForeignKeyReference, Resource, Schema

__all__ = [
    "Constraints",
    "DataPackage",
    "Field",
    "ForeignKey",
    "ForeignKeyReference",
    "Resource",
    "Schema",
    "SpecLoadError",
    "load_package",
    "load_schema",
]
