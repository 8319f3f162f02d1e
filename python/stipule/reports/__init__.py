"""What validation finds, and its renderings."""

from stipule.reports.render import render_html, render_json, render_rich
from stipule.reports.types import Category, Issue, Severity, ValidationReport, severity_rank

__all__ = [
    "Category",
    "Issue",
    "Severity",
    "ValidationReport",
    "render_html",
    "render_json",
    "render_rich",
    "severity_rank",
]
