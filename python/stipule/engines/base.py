"""The engine interface, under the module path that corral gives it."""

from stipule._engine_api import Engine, SourceRef, TableExpr

__all__ = ["Engine", "SourceRef", "TableExpr"]
