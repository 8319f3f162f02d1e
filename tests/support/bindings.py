"""Workspaces whose contracts are bound to S3 or Iceberg wherever they name a folder."""

import io
import json
import uuid

import pyarrow.parquet as pq
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.catalog.sql import SqlCatalog

from bench.s3_server import KEY, REGION, SECRET
from support import Workspace, iceberg_deletes


class Rebound(Workspace):
    def document(self, content):
        binding = content.get("binding", {}) if isinstance(content, dict) else {}
        if binding.get("parquet", "").startswith("data/"):
            rest = {key: value for key, value in binding.items() if key != "parquet"}
            content = {**content, "binding": self.binding_for(binding["parquet"].strip("/")) | rest}
        return super().document(content)

    def manifest(self, binding="data/t", name="t"):
        found = [json.loads(text) for path, text in self.stored(binding).items() if path.endswith(f"/{name}.json")]
        return max(found, key=lambda manifest: manifest["commit"])

    def data_files(self, binding="data/t"):
        """Without those that have been replaced, which a folder would no longer hold."""
        return sorted(file["path"] for file in self.manifest(binding)["files"])

    def all_data_files(self):
        return sorted(path for path in self.stored() if path.endswith(".parquet"))

    def read_data(self, path, binding="data/t"):
        return pq.read_table(io.BytesIO(self.stored(binding)[path]))

    def holds(self, text, binding="data/t"):
        """The names of the files, of the table's or of the workspace's, in which the text can be found."""
        files = self.stored(binding) | {str(path): path.read_bytes() for path in self.root.rglob("*") if path.is_file()}
        found = []
        for name, content in files.items():
            rows = str(pq.read_table(io.BytesIO(content)).to_pydict()) if name.endswith(".parquet") else ""
            if text in name or text.encode() in content or text in rows:
                found.append(name)
        return found


class OnS3(Rebound):
    def __init__(self, folder, minio, bucket):
        super().__init__(folder)
        self.minio, self.bucket = minio, bucket
        self.environment |= minio.environment

    def binding_for(self, folder):
        return {"parquet": f"s3://{self.bucket}/{folder}/"}

    def stored(self, binding="data/t"):
        get = self.minio.client.get_object
        keys = self.minio.keys(self.bucket, binding + "/")
        return {key.removeprefix(binding + "/"): get(Bucket=self.bucket, Key=key)["Body"].read() for key in keys}

    def put(self, key, content):
        self.minio.client.put_object(Bucket=self.bucket, Key=key, Body=content)

    def snapshot(self):
        return super().snapshot() | {f"workspace/data/{path}": content for path, content in self.stored("data").items()}


class OnIceberg(Rebound):
    def binding_for(self, folder):
        return {"iceberg": folder.replace("/", ".")}

    def stored(self, binding="data/t"):
        folder = self.root / "warehouse" / binding
        files = [path for path in folder.rglob("*") if path.is_file()]
        return {str(path.relative_to(folder)).removeprefix("data/"): path.read_bytes() for path in files}

    def catalog(self):
        (self.root / "_peql").mkdir(exist_ok=True)
        uri = f"sqlite:///{self.root}/_peql/catalog.db"
        return SqlCatalog("default", uri=uri, warehouse=f"file://{self.root}/warehouse")

    def theirs(self, name="data.t"):
        """The table as pyiceberg has it."""
        return self.catalog().load_table(name)


class OnIcebergInS3(OnS3):
    binding_for = OnIceberg.binding_for

    def __init__(self, folder, minio, bucket):
        super().__init__(folder, minio, bucket)
        self.environment["STIPULE_ICEBERG_WAREHOUSE"] = f"s3://{bucket}"

    def stored(self, binding="data/t"):
        return {path.removeprefix("data/"): content for path, content in super().stored(binding).items()}

    def store_properties(self):
        keys = {"s3.access-key-id": KEY, "s3.secret-access-key": SECRET}
        return {"s3.endpoint": self.minio.endpoint, "s3.region": REGION, **keys}

    def catalog(self):
        (self.root / "_peql").mkdir(exist_ok=True)
        uri = f"sqlite:///{self.root}/_peql/catalog.db"
        return SqlCatalog("default", uri=uri, warehouse=f"s3://{self.bucket}", **self.store_properties())


class WithDeletes(OnIceberg):
    """After a write, another tool stores each row a second time, and deletes one copy or the other by its position."""

    def run(self, *args, **options):
        outcome = super().run(*args, **options)
        if args[0] == "write":
            catalog, changes = self.catalog(), []
            (name,) = [name for space in catalog.list_namespaces() for name in catalog.list_tables(space)]
            table = catalog.load_table(name)
            for file in iceberg_deletes.live_files(table):
                twin = iceberg_deletes.copy_of(table, file)
                halves = [(each, range(first, file.record_count, 2)) for first, each in enumerate((file, twin))]
                changes += [twin, iceberg_deletes.position_deletes(table, *halves)]
            if changes:
                iceberg_deletes.commit(table, *changes)
        return outcome


class OnRestCatalog(OnIcebergInS3):
    """Each workspace has a namespace of its own in the catalog, which it is not told of until a test does so."""

    def __init__(self, folder, minio, catalog, namespace=None):
        OnS3.__init__(self, folder, minio, catalog.bucket)
        self.url = catalog.url
        self.namespace = namespace or f"n{uuid.uuid4().hex}"
        self.identifier = f"{self.namespace}.t"

    def binding_for(self, folder):
        return {"iceberg": self.namespace + "." + folder.removeprefix("data/")}

    def stored(self, binding="data/t"):
        return super().stored(self.namespace + binding.removeprefix("data"))

    def catalog(self):
        return RestCatalog("lake", uri=self.url, **self.store_properties())

    def theirs(self):
        return self.catalog().load_table(self.identifier)
