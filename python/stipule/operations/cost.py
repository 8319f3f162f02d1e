"""A rough estimate of how long work takes, and an approval gate on that estimate."""

import logging
from dataclasses import dataclass

_LOG = logging.getLogger("stipule.operations")
_SUFFIX = "_per_million_rows"

COEFFICIENTS: dict[str, float] = {
    name + _SUFFIX: seconds
    for name, seconds in {
        "read_parquet": 0.5,
        "read_csv": 2.0,
        "read_duckdb": 0.3,
        "write_parquet": 0.6,
        "write_csv": 2.5,
        "validate_schema": 1.0,
        "validate_fk": 1.5,
        "validate_structural": 1.2,
        "scope_bbox": 0.2,
        "scope_polygon": 0.8,
    }.items()
}
"""Seconds, as corral has them, so that a program's thresholds keep their meaning. The command line has its own."""


@dataclass(frozen=True)
class OperationCost:
    op_name: str
    n_rows: int
    n_tables: int = 1
    fmt: str | None = None

    def est_seconds(self) -> float:
        general = COEFFICIENTS.get(self.op_name + _SUFFIX, 1.0)
        return COEFFICIENTS.get(f"{self.op_name}_{self.fmt}{_SUFFIX}", general) * (self.n_rows / 1e6) * self.n_tables


class ApprovalRequired(Exception):
    def __init__(self, cost: OperationCost, threshold_s: float) -> None:
        super().__init__(cost, threshold_s)
        self.cost = cost
        self.threshold_s = threshold_s

    def __str__(self) -> str:
        return (
            f"{self.cost.op_name} may take about {self.cost.est_seconds():.0f} s, and the threshold is "
            f"{self.threshold_s:g} s; say `approve=True` to go on"
        )


def gate(
    op_cost: OperationCost,
    *,
    approve: bool = False,
    estimate_threshold_s: float = 30.0,
    approval_threshold_s: float = 180.0,
) -> OperationCost:
    """Logs an estimate from the first threshold, and needs approval from the second."""
    seconds = op_cost.est_seconds()
    if seconds >= estimate_threshold_s:
        _LOG.info("%s of %d rows may take about %.0f s", op_cost.op_name, op_cost.n_rows, seconds)
    if seconds >= approval_threshold_s and not approve:
        raise ApprovalRequired(op_cost, approval_threshold_s)
    return op_cost
