"""Issues, and the report that gathers them."""

import json
from dataclasses import dataclass, field, fields
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from stipule import _native
from stipule._notebook import card
from stipule.options import StrPath

_SHOWN_IN_NOTEBOOK = 20
_NOT_RUN = ("structural.not_checked", "fk.unverifiable", "structural.spec_missing")


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


class Category(StrEnum):
    SCHEMA = "schema"
    STRUCTURAL = "structural"
    FOREIGN_KEY = "foreign_key"
    SYNC_STATE = "sync_state"
    DATA_QUALITY = "data_quality"


def severity_rank(severity: Severity) -> int:
    """Errors sort first."""
    return list(Severity).index(severity)


@dataclass(frozen=True)
class Issue:
    """One finding. `code` is stable, and `row` counts the table's rows from 0."""

    severity: Severity
    category: Category
    code: str
    message: str
    table: str | None = None
    column: str | None = None
    row: int | None = None
    fix_hint: str | None = None
    extra: dict[str, Any] = field(default_factory=dict, compare=False)

    def to_dict(self) -> dict[str, Any]:
        plain = {"severity": str(self.severity), "category": str(self.category), "extra": dict(self.extra)}
        return {each.name: getattr(self, each.name) for each in fields(self)} | plain


def _total(issues: list[Issue]) -> int:
    """A summary stands for its rule's rows that are not listed."""

    def number(issue: Issue, key: str) -> int:
        value = issue.extra.get(key)
        return value if isinstance(value, int) else 0

    total = sum(
        number(issue, "total_violations") - number(issue, "sample_shown") if "total_violations" in issue.extra else 1
        for issue in issues
    )
    return max(total, 1 if issues else 0)


def _saved(text: str, path: StrPath | None) -> str:
    if path is not None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")
    return text


def _flat(value: object) -> object:
    """The engine's renderers take plain values, and lists of them."""
    if isinstance(value, list | tuple):
        return [each if isinstance(each, str | int | float | None) else str(each) for each in value]
    return value if isinstance(value, str | int | float | None) else str(value)


@dataclass
class ValidationReport:
    """A rule lists its first 100 rows, and then a summary whose `extra` has `total_violations`."""

    spec_version: str | None = None
    source: str | None = None
    issues: list[Issue] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    created_at: datetime = field(default_factory=datetime.now)

    @property
    def verdict(self) -> Literal["invalid", "unchecked", "no_schema", "valid"]:
        """`unchecked` if a declared check could not run, and `no_schema` if a table only lacks a schema."""
        if self.has_errors:
            return "invalid"
        not_run = {issue.severity for issue in self.issues if issue.code in _NOT_RUN}
        return "unchecked" if Severity.WARNING in not_run else "no_schema" if not_run else "valid"

    @property
    def passed(self) -> bool:
        """Whether every declared check ran, and found no error."""
        return self.verdict in ("valid", "no_schema")

    @property
    def has_errors(self) -> bool:
        return self.count(Severity.ERROR) > 0

    @property
    def has_warnings(self) -> bool:
        return self.count(Severity.WARNING) > 0

    @property
    def is_clean(self) -> bool:
        return not self.has_errors and not self.has_warnings

    def add_issue(self, issue: Issue) -> None:
        self.issues.append(issue)

    def add(self, *, severity: Severity, category: Category, code: str, message: str, **kw: Any) -> Issue:
        issue = Issue(Severity(severity), Category(category), code, message, **kw)
        self.add_issue(issue)
        return issue

    def by_severity(self, severity: Severity) -> list[Issue]:
        return [issue for issue in self.issues if issue.severity == severity]

    def by_category(self, category: Category) -> list[Issue]:
        return [issue for issue in self.issues if issue.category == category]

    def by_table(self, table: str) -> list[Issue]:
        return [issue for issue in self.issues if issue.table == table]

    def count(self, severity: Severity | None = None) -> int:
        """Exact: it counts the rows that are not listed as issues too."""
        return _total(self.issues if severity is None else self.by_severity(severity))

    def to_dict(self) -> dict[str, Any]:
        summary = {severity.value: self.count(severity) for severity in Severity}
        summary |= {"data_quality": _total(self.by_category(Category.DATA_QUALITY)), "is_clean": self.is_clean}
        return {
            "report_version": "1",
            "spec_version": self.spec_version,
            "source": self.source,
            "created_at": self.created_at.isoformat(),
            "metadata": self.metadata | ({"verdict": self.verdict} if "not_run" in self.metadata else {}),
            "summary": summary,
            "issues": [issue.to_dict() for issue in self.issues],
        }

    def to_json(self, path: StrPath | None = None, *, indent: int | None = 2) -> str:
        return _saved(json.dumps(self.to_dict(), indent=indent, default=str), path)

    def to_rich(self) -> str:
        """As the command line prints it, under a line that names the source."""
        heading = " ".join(filter(None, [self.source, self.spec_version and f"(spec {self.spec_version})"]))
        return (f"{heading}\n" if heading else "") + _native.report_text(self._for_engine()).rstrip()

    def to_html(self, path: StrPath | None = None, *, title: str | None = None, include_map: bool = True) -> str:
        """One page, which needs no network."""
        left_out = () if include_map else ("x", "y")
        return _saved(_native.report_html(self._for_engine(left_out) | {"title": title}), path)

    def __str__(self) -> str:
        return self.to_rich()

    def _repr_html_(self) -> str:
        shown = sorted(self.issues, key=lambda issue: severity_rank(issue.severity))[:_SHOWN_IN_NOTEBOOK]
        rows = [(issue.severity, issue.code, issue.message, issue.fix_hint or "") for issue in shown]
        header = ["severity", "code", "message", "hint"] if rows else []
        verdict = self.to_rich().splitlines()[-1]
        return card(self.source or "Validation report", verdict, header, rows, len(self.issues) - len(shown))

    def _for_engine(self, left_out: tuple[str, ...] = ()) -> dict[str, Any]:
        issues = [
            issue.to_dict()
            | {"extra": {str(key): _flat(each) for key, each in issue.extra.items() if key not in left_out}}
            for issue in self.issues
        ]
        # The metadata is free-form, unless the engine has filled it.
        tallies = {key: self.metadata[key] for key in ("rows", "counts") if "not_run" in self.metadata}
        created_at = self.created_at.astimezone().isoformat()
        return {"source": self.source, "created_at": created_at, "issues": issues, **tallies}


def report_from_engine(text: str, source: str | None, metadata: dict[str, Any]) -> ValidationReport:
    found = json.loads(text)
    issues = [
        Issue(**each | {"severity": Severity(each["severity"]), "category": Category(each["category"])})
        for each in found["issues"]
    ]
    # It would be out of date once an issue is added.
    del found["metadata"]["verdict"]
    return ValidationReport(source=source, issues=issues, metadata=metadata | found["metadata"])
