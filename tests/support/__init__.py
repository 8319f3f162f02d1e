"""Drives the `stipule` command in a workspace of its own."""

import hashlib
import itertools
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

REPO = Path(__file__).resolve().parents[2]
STIPULE = shutil.which("stipule") or str(REPO / "build" / "bin" / "stipule")
# Only so that a hang fails one test instead of stalling the suite.
TIMEOUT = 120
# Far from UTC, so that anything which follows the machine's zone gives a wrong answer.
ENVIRONMENT = {**os.environ, "TZ": "Pacific/Chatham"}

ORDERS = {
    "contract": "sales/orders",
    "version": 1,
    "owner": "acme",
    "binding": {"parquet": "data/orders/"},
    "expose": [
        {"name": "id", "type": "int64"},
        {"name": "email", "type": "utf8"},
        {"name": "amount", "type": "float64"},
    ],
    "rules": [
        {"id": "no_ads", "op": "decide", "expr": "ctx.purpose != 'ads'"},
        {"id": "own", "op": "admit", "expr": "ctx.tenant == 'acme' || row.supplier == ctx.tenant"},
        {"id": "positive", "op": "assert", "expr": "row.amount > 0", "on_fail": "drop"},
        {"id": "has_email", "op": "assert", "expr": "has(row.email)", "on_fail": "report"},
        {
            "id": "mask",
            "op": "transform",
            "column": "email",
            "expr": "ctx.tenant == 'acme' ? row.email : hash_sha256(row.email)",
        },
        {"id": "some_rows", "op": "guarantee", "expr": "dataset.row_count > 0", "on_fail": "deny"},
    ],
}
ORDERS_HEADER = "id,supplier,email,amount\n"
ORDERS_CSV = ORDERS_HEADER + "1,globex,a@x.io,40.0\n2,initech,,15.5\n3,globex,c@x.io,7.25\n4,globex,d@x.io,-2.0\n"
ORDER_IDS = 'SELECT id FROM "sales/orders" ORDER BY id'
# All that a caller is told of a faulty file, whose name and contents may be hidden from them.
UNREADABLE = "cannot be read; `stipule validate` says which, and why"
ACME = ("--tenant", "acme")


def contract(columns, *rules, name="t", **keys):
    """A contract with no owner that exposes `columns`, a map of name to type."""
    return {
        "contract": name,
        "version": 1,
        "binding": {"parquet": "data/t/"},
        "expose": [{"name": column, "type": kind} for column, kind in columns.items()],
        "rules": list(rules),
        **keys,
    }


def rule(name, op, expr, **keys):
    return {"id": name, "op": op, "expr": expr, **keys}


def sha256(data):
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def is_hash(text):
    return re.fullmatch("[0-9a-f]{64}", text) is not None


def utc_time(text):
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", text)
    return datetime.fromisoformat(text)


def data_hash(folder, paths):
    return sha256("".join(f"{path}:{sha256((folder / path).read_bytes())}\n" for path in sorted(paths)))


def json_lines(text):
    # Not splitlines(), which also splits at characters that JSON strings may hold.
    return [json.loads(line) for line in text.split("\n") if line]


@dataclass
class Outcome:
    code: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def json(self):
        return json.loads(self.raw)

    @property
    def rows(self):
        return [list(row.values()) for row in json_lines(self.out)]


class Workspace:
    """`root` is the workspace and the current directory. Input files go beside it, in `inputs`."""

    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "workspace"
        self.inputs = folder / "inputs"
        self.root.mkdir(parents=True)
        self.inputs.mkdir()
        self.environment = dict(ENVIRONMENT)
        self._numbers = itertools.count()

    def start(self, *args, **options):
        options = {"cwd": self.root, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen([STIPULE, *map(str, args)], stdin=subprocess.DEVNULL, env=self.environment, **options)

    def run(self, *args, code=0, **options):
        """Runs a command, which must exit with `code`, or with one of several."""
        with self.start(*args, **options) as process:
            try:
                out, err = process.communicate(timeout=TIMEOUT)
            finally:
                process.kill()
        outcome = Outcome(process.returncode, out, err.decode(errors="replace"))
        assert outcome.code in (code if isinstance(code, tuple) else (code,)), outcome.err[:4000]
        return outcome

    def fails(self, *args, says=(), code=2, **options):
        """Runs a command that must fail, say each of `says`, print no result, and change no file."""
        before = self.snapshot()
        outcome = self.run(*args, code=code, **options)
        assert re.search("^refused: " if code == 1 else "^error: ", outcome.err, re.MULTILINE), outcome.err
        for text in [says] if isinstance(says, str) else says:
            assert text in outcome.err
        assert outcome.raw == b""
        assert self.snapshot() == before
        return outcome

    def refuses(self, *args, says=()):
        return self.fails(*args, says=says, code=1)

    def snapshot(self):
        """Every file in and around the workspace, bar the audit log and the marker that is made with it."""
        return {
            str(path.relative_to(self.folder)): sha256(path.read_bytes())
            for path in self.folder.rglob("*")
            if path.is_file() and path not in (self.audit_log, self.audit_log.with_name("format.json"))
        }

    def file(self, name, content):
        path = self.inputs / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def csv(self, content):
        return self.file(f"rows{next(self._numbers)}.csv", content)

    def parquet(self, table, path=None, **options):
        """Saves a table, or a map of name to values: as an input, or at `path` under the workspace."""
        path = self.root / path if path else self.inputs / f"rows{next(self._numbers)}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(table), path, **options)
        return path

    def document(self, content):
        if not isinstance(content, str | bytes):
            content = yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=10**6)
        return self.file(f"document{next(self._numbers)}.yaml", content)

    def register(self, document, sample, *flags, code=0):
        return self.run("register", self.document(document), "--schema", sample, *flags, code=code)

    def write(self, target, rows, *flags, **options):
        """Writes under a contract given by name, or as a mapping."""
        target = target if isinstance(target, str) else self.document(target)
        return self.run("write", target, "--input", rows, *flags, **options)

    def rows(self, sql, *flags):
        return self.run("query", sql, "--format", "json", *flags).rows

    def column(self, sql, *flags):
        return [value for (value,) in self.rows(sql, *flags)]

    def table(self, sql, *flags):
        return pa.ipc.open_file(self.run("query", sql, "--format", "arrow", *flags).raw).read_all()

    def envelope(self, sql, *flags):
        return json.loads(self.run("query", sql, "--envelope", *flags).err)

    def validate(self, name="t", code=0):
        return self.run("validate", name, code=code).json

    def manifest(self, binding="data/t", name="t"):
        return json.loads((self.root / binding / "_peql" / "manifests" / f"{name}.json").read_text())

    def data_files(self, binding="data/t"):
        """The Parquet files that another tool would find under a binding."""
        folder = self.root / binding
        return sorted(str(path.relative_to(folder)) for path in folder.rglob("*.parquet") if path.is_file())

    def read_data(self, path, binding="data/t"):
        return pq.ParquetFile(self.root / binding / path).read()

    @property
    def audit_log(self):
        return self.root / "_peql" / "audit.jsonl"

    def audit(self):
        return json_lines(self.audit_log.read_text())
