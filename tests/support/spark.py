"""Rows from Spark and from the engine, in one form."""

import json
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

import stipule
import stipule.spark

ANYONE = stipule.Caller("ann", "reporting", "acme")


def _plain(kind):
    """Times as integers, since Python's own end with the year 9999."""
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(_plain(kind.value_type))
    if pa.types.is_date(kind):
        return pa.int32()
    return pa.int64() if pa.types.is_timestamp(kind) or pa.types.is_duration(kind) else kind


def _in_micros(kind):
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.duration("us") if pa.types.is_duration(kind) else kind


def columns_of(rows, by="id"):
    """Each value as text, which tells the two zeros apart and has NaN equal itself."""
    table = rows if isinstance(rows, pa.Table) else rows.toArrow()
    return {
        name: [str(value) for value in column.cast(_in_micros(column.type)).cast(_plain(column.type)).to_pylist()]
        for name, column in zip(table.column_names, table.sort_by(by).columns, strict=True)
    }


def register(engine, document, rows):
    engine.register(json.dumps(document), rows)


def put(root, path, rows, **options):
    """Parquet written elsewhere, whose rules are all worked out live."""
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    with (root / path).open("wb") as file:
        pq.write_table(rows, file, **options)


def same_view(spark, engine, name="t", caller=ANYONE, rules=None):
    """Gives the rows, once they are the same on both."""
    theirs = columns_of(stipule.spark.view(spark, engine, name, caller))
    ours = columns_of(engine.view(name, caller).read_all())
    assert theirs["id"] == ours["id"]
    assert list(theirs) == list(ours)
    differences = {
        (rules or {}).get(column, column): [
            row for row in zip(ours["id"], ours[column], theirs[column], strict=True) if row[1] != row[2]
        ][:3]
        for column in ours
        if ours[column] != theirs[column]
    }
    assert not differences, "\n".join(f"{rule}: {rows}" for rule, rows in differences.items())
    return ours


def same_verdict(spark, engine, name="t"):
    theirs = stipule.spark.validate(spark, engine, name)
    ours = engine.validate(name)
    assert [
        (*each, ours["stats"].get(each[0])) for each in theirs["stats"].items() if each not in ours["stats"].items()
    ] == []
    assert theirs == ours
    return theirs


@contextmanager
def settings(spark, values):
    for name, value in values.items():
        spark.conf.set(f"spark.sql.{name}", value)
    try:
        yield
    finally:
        for name in values:
            spark.conf.unset(f"spark.sql.{name}")
