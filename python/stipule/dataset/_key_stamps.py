"""Records in a `DirtyTracker` the foreign keys that a validation found to hold."""

from collections.abc import Mapping
from typing import Any

from stipule.dataset.table import Table
from stipule.engines import Engine
from stipule.reports import Category, ValidationReport
from stipule.spec import DataPackage, ForeignKey, Schema


def _comma_joined(fields: str | list[str]) -> str:
    return fields if isinstance(fields, str) else ",".join(fields)


def stamp_valid_keys(
    tracker: Any, report: ValidationReport, spec: DataPackage, tables: Mapping[str, Table], engine: Engine | None
) -> None:
    """Stamps each foreign key that the report has checked, and has no issue for."""
    violated = {
        (issue.table, issue.column or issue.extra.get("key"))
        for issue in report.by_category(Category.FOREIGN_KEY)
        if "total_violations" not in issue.extra
    }
    for name, table in tables.items():
        resource = spec.resource(name)
        schema = table.schema or (resource and resource.table_schema)
        for key in schema.foreign_keys if isinstance(schema, Schema) and isinstance(schema.foreign_keys, list) else []:
            if not isinstance(key, ForeignKey) or isinstance(key.reference, dict):
                continue
            fields, target = _comma_joined(key.fields), key.reference.resource or name
            if {(name, fields), (name, None)} & violated or not {name, target} <= report.metadata["rows"].keys():
                continue
            try:
                tracker.stamp_fk_from_exprs(
                    name, fields, table, target, _comma_joined(key.reference.fields), tables[target], engine
                )
            except KeyError:
                continue
