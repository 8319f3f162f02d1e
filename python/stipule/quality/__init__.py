"""Rules of data quality that are written in Python. For rules in CEL, see `Package.validate`."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from stipule.reports import Severity, ValidationReport

if TYPE_CHECKING:
    from stipule.dataset import Package

__all__ = ["Rule", "RuleConfig", "get_rule", "list_rules", "register_rule", "run_quality"]

_ENTRY_POINT_GROUPS = ("corral.quality.rules", "stipule.quality.rules")


@runtime_checkable
class Rule(Protocol):
    """`run` may take a third argument, its `RuleConfig`."""

    code: str
    description: str
    severity: Severity

    def applies_to(self, package: Package) -> bool: ...
    def run(self, package: Package, report: ValidationReport) -> None: ...


@dataclass
class RuleConfig:
    enabled: bool = True
    severity_override: Severity | None = None
    thresholds: dict[str, Any] = field(default_factory=dict)


_REGISTRY: dict[str, Rule] = {}


def _resolve_rules(target: Any, origin: str) -> list[Rule]:
    """A plugin names a rule, its class, a list of either, or a function that returns one of those or registers them."""
    if isinstance(target, Rule) and not isinstance(target, type):
        return [target]
    if isinstance(target, list | tuple):
        return [rule for item in target for rule in _resolve_rules(item, origin)]
    if callable(target):
        result = target()
        return [] if result is None else _resolve_rules(result, origin)
    raise TypeError(f"{origin} is no Rule: it needs `code`, `description`, `severity`, `applies_to` and `run`")


def register_rule(rule: Rule) -> None:
    """The rule replaces any other with the same code."""
    _REGISTRY.update({resolved.code: resolved for resolved in _resolve_rules(rule, type(rule).__name__)})


def _all_rules() -> dict[str, Rule]:
    """A plugin that cannot be loaded raises, since a report without its rules would look clean."""
    plugins = [point for group in _ENTRY_POINT_GROUPS for point in entry_points(group=group)]
    return {rule.code: rule for point in plugins for rule in _resolve_rules(point.load(), point.value)} | _REGISTRY


def list_rules() -> list[str]:
    return sorted(_all_rules())


def get_rule(code: str) -> Rule:
    return _all_rules()[code]


def _accepts_config(rule: Rule) -> bool:
    try:
        inspect.signature(rule.run).bind(None, None, None)
    except TypeError:
        return False
    return True


def run_quality(
    package: Package, *, config: dict[str, RuleConfig] | None = None, report: ValidationReport | None = None
) -> ValidationReport:
    """Runs every registered rule and plugin that is enabled and applies. `config` is keyed by rule code."""
    report = ValidationReport(source=getattr(package, "source", None)) if report is None else report
    for code, rule in _all_rules().items():
        rule_config = (config or {}).get(code, RuleConfig())
        if not rule_config.enabled or not rule.applies_to(package):
            continue
        first = len(report.issues)
        rule.run(package, report, *([rule_config] if _accepts_config(rule) else []))
        if rule_config.severity_override is not None:
            report.issues[first:] = [
                replace(issue, severity=rule_config.severity_override) for issue in report.issues[first:]
            ]
    return report
