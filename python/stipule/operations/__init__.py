"""Batches of edits, and a gate for work that may take long."""

from stipule.operations.batch import Batch, BatchResult, BatchValidationError, coalesce
from stipule.operations.cost import COEFFICIENTS, ApprovalRequired, OperationCost, gate

__all__ = [
    "COEFFICIENTS",
    "ApprovalRequired",
    "Batch",
    "BatchResult",
    "BatchValidationError",
    "OperationCost",
    "coalesce",
    "gate",
]
