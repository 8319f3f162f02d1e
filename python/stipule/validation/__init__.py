"""The passes of `Package.validate`, one at a time, and the report's types."""

from typing import TYPE_CHECKING

from stipule.reports import Category, Issue, Severity, ValidationReport, render_html, render_json, render_rich
from stipule.validation.sync_state import DirtyTracker, FKStamp, TableHash

if TYPE_CHECKING:
    from stipule.dataset import Package

__all__ = [
    "Category",
    "DirtyTracker",
    "FKStamp",
    "Issue",
    "Severity",
    "TableHash",
    "ValidationReport",
    "check_foreign_keys",
    "check_schema",
    "check_structural",
    "render_html",
    "render_json",
    "render_rich",
]


def _run_pass(
    package: "Package", category: Category, report: ValidationReport | None, strict: bool
) -> ValidationReport:
    result = package.validate(
        schema=category is Category.SCHEMA,
        structural=category is Category.STRUCTURAL,
        foreign_keys=category is Category.FOREIGN_KEY,
        sync_state=False,
        strict=strict,
    )
    result.issues = [issue for issue in result.issues if issue.category is not Category.DATA_QUALITY]
    if report is None:
        return result
    report.issues += result.issues
    return report


def check_structural(
    package: "Package", *, report: ValidationReport | None = None, strict: bool = False
) -> ValidationReport:
    """Checks the descriptor, the files, and their headers and records."""
    return _run_pass(package, Category.STRUCTURAL, report, strict)


def check_schema(
    package: "Package", *, report: ValidationReport | None = None, strict: bool = False
) -> ValidationReport:
    """Checks each cell's type and constraints, and the primary and unique keys."""
    return _run_pass(package, Category.SCHEMA, report, strict)


def check_foreign_keys(
    package: "Package", *, report: ValidationReport | None = None, strict: bool = False
) -> ValidationReport:
    return _run_pass(package, Category.FOREIGN_KEY, report, strict)
