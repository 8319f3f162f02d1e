"""Reads descriptors and schemas, with their references resolved."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

import pydantic

from stipule import _native
from stipule.errors import Failed
from stipule.io.credentials import fetcher_for
from stipule.options import StrPath
from stipule.spec.model import DataPackage, Schema

_Model = TypeVar("_Model", DataPackage, Schema)


class SpecLoadError(Failed, ValueError):
    """A descriptor or a schema cannot be read, or has a reference that cannot be resolved."""


def _load(model: type[_Model], source: StrPath | Mapping[str, Any]) -> _Model:
    try:
        if isinstance(source, Mapping):
            return model.model_validate_json(_native.resolve_descriptor_text(json.dumps(dict(source))))
        return model.model_validate_json(_native.resolve_descriptor(source, fetcher_for(None)))
    except (Failed, pydantic.ValidationError) as error:
        raise SpecLoadError(str(error)) from error


def load_package(source: StrPath | Mapping[str, Any]) -> DataPackage:
    """Reads from a file or its folder, on disk or at a URL, or from a dict. A dict can refer only to itself."""
    return _load(DataPackage, source)


def load_schema(source: StrPath | Mapping[str, Any]) -> Schema:
    return _load(Schema, source)
