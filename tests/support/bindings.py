"""Workspaces whose contracts are bound to S3 or Iceberg wherever they name a folder."""

import io
import json

import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog

from support import Workspace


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
