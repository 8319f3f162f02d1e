"""A workspace whose contract `t` is bound to a Delta table, which `deltalake` writes."""

import json

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake

from support import Workspace, contract


class OnDelta(Workspace):
    def __init__(self, folder):
        super().__init__(folder)
        self.location = self.root / "lake" / "t"
        self.storage_options = None

    def on_s3(self, minio):
        self.environment |= minio.environment
        self.location = f"s3://{minio.new_bucket()}/lake/t"
        self.storage_options = {name: value for name, value in minio.environment.items() if value}
        self.storage_options["allow_http"] = "true"

    def theirs(self, version=None):
        return DeltaTable(self.location, version, self.storage_options)

    def their_write(self, rows, mode="append", **options):
        write_deltalake(self.location, pa.table(rows), mode=mode, storage_options=self.storage_options, **options)

    def their_rows(self, sql, version=None):
        return pa.table(QueryBuilder().register("t", self.theirs(version)).execute(sql).read_all()).to_pylist()

    def govern(self, columns, *rules, **keys):
        self.run("register", self.document(contract(columns, *rules, binding={"delta": str(self.location)}, **keys)))

    def commit_file(self, version):
        return self.location / "_delta_log" / f"{version:020}.json"

    def commit(self, *actions):
        self.commit_file(self.theirs().version() + 1).write_text("".join(json.dumps(each) + "\n" for each in actions))
