"""Edits that are queued, and then applied and validated together."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from types import TracebackType
from typing import Any, Protocol, Self

from stipule.editing import Edit, EditingError, EditResult, Session
from stipule.editing._protocols import EditablePackage
from stipule.options import StrPath
from stipule.reports import Severity, ValidationReport
from stipule.reports.types import NOT_RUN_CODES


class _ValidatablePackage(EditablePackage, Protocol):
    def validate(self) -> ValidationReport: ...


def coalesce(edits: Iterable[Edit]) -> list[Edit]:
    """`replace_table` drops the earlier edits of its table. Then neighbouring `add_rows` of one table become one."""
    queue = list(edits)
    replaced_at = {edit.table: index for index, edit in enumerate(queue) if edit.op == "replace_table"}
    surviving = [edit for index, edit in enumerate(queue) if index >= replaced_at.get(edit.table, 0)]

    def added_to(edit: Edit) -> str | None:
        return edit.table if edit.op == "add_rows" and isinstance(edit.payload.get("rows"), list | tuple) else None

    merged: list[Edit] = []
    for table, group in groupby(surviving, added_to):
        run = list(group)
        if table is not None and len(run) > 1:
            run = [replace(run[0], payload={"rows": [row for edit in run for row in edit.payload["rows"]]})]
        merged += run
    return merged


@dataclass
class BatchResult:
    session: Session
    results: list[EditResult]
    validation: ValidationReport


class BatchValidationError(EditingError):
    """A strict batch left the package with an error, or a check that could not run, and so was undone."""

    def __init__(self, report: ValidationReport) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        if errors := self.report.by_severity(Severity.ERROR):
            return f"the batch is undone, since the package would be invalid: {errors[0].message}"
        first = next(issue for issue in self.report.by_severity(Severity.WARNING) if issue.code in NOT_RUN_CODES)
        return f"the batch is undone, since a declared check could not run: {first.message}"


class Batch:
    """Nothing is applied until the block ends, or `flush`. A `strict` batch is undone unless the package passes."""

    def __init__(self, package: _ValidatablePackage, *, log_path: StrPath | None = None, strict: bool = False) -> None:
        self.package: Any = package  # Untyped, so that a caller may use all of `Package` through it.
        self.log_path = log_path
        self.strict = strict
        self.pending: list[Edit] = []
        self.last_result: BatchResult | None = None
        self._is_open = False

    def __enter__(self) -> Self:
        self._is_open = True
        return self

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._is_open = False
        if error_type is None:
            self.flush()
        self.pending = []

    def add_edit(self, edit: Edit) -> None:
        if not self._is_open:
            raise RuntimeError("a batch takes edits only inside its `with` block")
        self.pending.append(edit)

    def flush(self) -> BatchResult | None:
        edits, self.pending = coalesce(self.pending), []
        if not edits:
            return None
        with Session(self.package, log_path=self.log_path) as session:
            results = [session.add_edit(edit) for edit in edits]
            report = self.package.validate()
            if self.strict and not report.passed:
                raise BatchValidationError(report)
        self.last_result = BatchResult(session, results, report)
        return self.last_result
