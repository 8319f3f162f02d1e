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


def _run(package: "Package", only: Category, report: ValidationReport | None, strict: bool) -> ValidationReport:
    found = package.validate(
        schema=only is Category.SCHEMA,
        structural=only is Category.STRUCTURAL,
        foreign_keys=only is Category.FOREIGN_KEY,
        sync_state=False,
        strict=strict,
    )
    found.issues = [issue for issue in found.issues if issue.category is not Category.DATA_QUALITY]
    if report is None:
        return found
    report.issues += found.issues
    return report


def check_structural(
    package: "Package", *, report: ValidationReport | None = None, strict: bool = False
) -> ValidationReport:
    """The descriptor, the files, and their headers and records."""
    return _run(package, Category.STRUCTURAL, report, strict)


def check_schema(
    package: "Package", *, report: ValidationReport | None = None, strict: bool = False
) -> ValidationReport:
    """Each cell's type and constraints, and the keys that must not repeat."""
    return _run(package, Category.SCHEMA, report, strict)


def check_foreign_keys(
    package: "Package", *, report: ValidationReport | None = None, strict: bool = False
) -> ValidationReport:
    return _run(package, Category.FOREIGN_KEY, report, strict)
