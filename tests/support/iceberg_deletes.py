"""Commits delete files to a pyiceberg table, as Flink and Trino do. pyiceberg itself writes none."""

import copy
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriterV2,
    write_manifest_list,
)
from pyiceberg.schema import Schema
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate
from pyiceberg.typedef import Record

POSITION_IDS = {"file_path": 2147483546, "pos": 2147483545}


class DeleteManifestWriter(ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}

    def _with_partition(self, format_version):
        """pyiceberg has `equality_ids` as longs, and the specification as ints."""
        text = super()._with_partition(format_version).model_dump_json()
        return Schema.model_validate_json(text.replace('136,"element":"long"', '136,"element":"int"'))


def live_files(table):
    """The data files, oldest first."""
    manifests = table.refresh().current_snapshot().manifests(table.io) if table.refresh().current_snapshot() else []
    entries = [entry for each in manifests for entry in each.fetch_manifest_entry(table.io)]
    entries.sort(key=lambda entry: entry.sequence_number)
    return [entry.data_file for entry in entries if entry.data_file.content == DataFileContent.DATA]


def new_url(table, suffix):
    return f"{table.location()}/{'data' if suffix == 'parquet' else 'metadata'}/{uuid.uuid4()}.{suffix}"


def write_file(table, content, rows, ids, partition, spec_id, **more):
    rows = pa.table(rows)
    fields = [field.with_metadata({"PARQUET:field_id": str(ids[field.name])}) for field in rows.schema]
    output = table.io.new_output(new_url(table, "parquet"))
    with output.create() as stream:
        pq.write_table(rows.cast(pa.schema(fields)), stream)
    file = DataFile.from_args(
        content=content,
        file_path=output.location,
        file_format=FileFormat.PARQUET,
        partition=partition,
        record_count=len(rows),
        file_size_in_bytes=len(output),
        **more,
    )
    file.spec_id = table.spec().spec_id if spec_id is None else spec_id
    return file


def field_ids(table):
    return {field.name: field.field_id for field in table.schema().fields}


def data_file(table, rows, partition=()):
    return write_file(table, DataFileContent.DATA, rows, field_ids(table), Record(*partition), None)


def copy_of(table, file):
    twin = copy.deepcopy(file)
    twin[1] = new_url(table, "parquet")
    with table.io.new_input(file.file_path).open() as source, table.io.new_output(twin.file_path).create() as target:
        target.write(source.read())
    return twin


def position_deletes(table, *targets):
    """Each target is a data file and its positions. The files are of one partition."""
    pairs = sorted((file.file_path, position) for file, positions in targets for position in positions)
    rows = {"file_path": [path for path, _ in pairs], "pos": [position for _, position in pairs]}
    first = targets[0][0]
    return write_file(table, DataFileContent.POSITION_DELETES, rows, POSITION_IDS, first.partition, first.spec_id)


def equality_deletes(table, rows, partition=(), spec_id=None):
    ids = field_ids(table)
    keys = [ids[name] for name in pa.table(rows).column_names]
    return write_file(
        table, DataFileContent.EQUALITY_DELETES, rows, ids, Record(*partition), spec_id, equality_ids=keys
    )


def commit(table, *files):
    """Adds data files and delete files, in one snapshot."""
    metadata, parent = table.refresh().metadata, table.current_snapshot()
    snapshot_id, sequence_number = metadata.new_snapshot_id(), metadata.next_sequence_number()
    manifests = list(parent.manifests(table.io)) if parent else []
    for file in files:
        kind = ManifestWriterV2 if file.content == DataFileContent.DATA else DeleteManifestWriter
        output = table.io.new_output(new_url(table, "avro"))
        with kind(table.specs()[file.spec_id], table.schema(), output, snapshot_id, "deflate") as writer:
            writer.add(
                ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, snapshot_id=snapshot_id, data_file=file)
            )
        manifests.append(writer.to_manifest_file())
    output, parent_id = table.io.new_output(new_url(table, "avro")), parent and parent.snapshot_id
    with write_manifest_list(2, output, snapshot_id, parent_id, sequence_number, "deflate") as writer:
        writer.add_manifests(manifests)
    snapshot = Snapshot(
        snapshot_id=snapshot_id,
        parent_snapshot_id=parent_id,
        sequence_number=sequence_number,
        manifest_list=output.location,
        summary=Summary(Operation.OVERWRITE),
        schema_id=table.schema().schema_id,
    )
    moved = SetSnapshotRefUpdate(snapshot_id=snapshot_id, ref_name="main", type="branch")
    table.catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), moved))
    table.refresh()
