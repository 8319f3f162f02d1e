"""The parts of `dataset.Table` and `dataset.Package` that editing uses.

`Package.batch` makes `dataset` depend on editing, so editing cannot import those classes.
"""

from collections.abc import Sequence
from typing import Any, Protocol
from weakref import WeakSet

from stipule._engine_api import TableExpr
from stipule._frames import Frame
from stipule.editing.types import AppliedEdit


class EditableTable(Protocol):
    dirty: bool
    _expr: TableExpr
    _frame_history: WeakSet[Frame]

    @property
    def _frame(self) -> Frame: ...
    def _set_frame(self, frame: Frame) -> None: ...
    def _frame_from(self, source: Any) -> Frame: ...


class EditablePackage(Protocol):
    dirty_tracker: Any
    _edits: WeakSet[AppliedEdit]

    def __getitem__(self, name: str) -> EditableTable: ...
    def __contains__(self, name: object) -> bool: ...
    def keys(self) -> list[str]: ...
    def items(self) -> Sequence[tuple[str, EditableTable]]: ...
