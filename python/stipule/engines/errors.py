"""The exceptions of the engines of data packages."""

from stipule.errors import Failed


class EngineNotAvailableError(Failed):
    """No such engine is registered, or a library that it needs is not installed."""


class UnsupportedSourceError(Failed, ValueError):
    """The source is not a path, or one of the dicts that `scan` takes."""
