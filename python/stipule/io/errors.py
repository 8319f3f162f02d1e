"""The exceptions of finding, reading and writing a source."""

from stipule.errors import Failed


class FormatNotDetected(Failed, ValueError):
    """Neither the source's name nor what it holds gives a format."""


class WriteUnsupportedForSchemeError(Failed, ValueError):
    """Packages are written to local paths only."""
