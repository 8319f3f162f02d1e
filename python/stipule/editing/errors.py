"""What editing raises."""

from stipule.errors import Failed


class EditingError(Failed):
    """The edit was not made."""


class UnknownTable(EditingError):
    """The package has no table of that name."""


class UnsupportedEditOp(EditingError):
    """The op is none of the four."""


class InvalidPayload(EditingError):
    """The payload lacks a part, or has a value that its column would change."""


class RollbackError(EditingError):
    """Nothing was undone."""
