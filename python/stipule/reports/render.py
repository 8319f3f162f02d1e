"""A report's renderings, as functions."""

from stipule.reports.types import ValidationReport


def render_rich(report: ValidationReport) -> str:
    return report.to_rich()


def render_json(report: ValidationReport, *, indent: int | None = 2) -> str:
    return report.to_json(indent=indent)


def render_html(report: ValidationReport, *, title: str | None = None, include_map: bool = True) -> str:
    return report.to_html(title=title, include_map=include_map)
