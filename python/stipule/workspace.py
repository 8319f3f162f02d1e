"""A workspace of contracts."""

from __future__ import annotations

import builtins
import warnings
from collections.abc import Callable, Iterable
from datetime import datetime
from os import PathLike, fspath
from typing import TYPE_CHECKING, Literal, Self, Unpack

from stipule import _native
from stipule.caller import Caller
from stipule.errors import Invalid, NothingToPublish, Refused, UnknownContract
from stipule.host import as_opener
from stipule.options import (
    Cache,
    Control,
    Data,
    Document,
    OnRead,
    OnWrite,
    QueryOptions,
    Signer,
    StrPath,
    TableOptions,
    WriteOptions,
    native_document,
    native_input,
    native_options,
    native_query_options,
    native_schema_source,
    native_write_options,
)
from stipule.results import Query, Report, Writer, parse_report, parse_reports, read_optional_stream

if TYPE_CHECKING:
    import pyarrow as pa


def allowed_functions() -> list[str]:
    """The SQL functions that a caller may use."""
    return _native.allowed_functions()


def _log_registration(report: Report) -> str:
    """Logs the report's warnings, and returns the name of its contract or policy."""
    name = str(report.get("policy") or report["contract"])
    notes = [f"this may widen access: {change}" for change in report.get("widened", [])]
    notes += [f"`{child}` is not served until it is registered again" for child in report.get("stale_children", [])]
    for text in notes:
        # A top-level import of logging would slow `import stipule`.
        import logging

        logging.getLogger("stipule").warning("%s: %s", name, text)
    return name


class Compiled:
    """A contract checked against a row schema. `bytes(compiled)` is what `Engine.register_compiled` takes."""

    def __init__(self, compiled: _native.Compiled) -> None:
        self._compiled = compiled

    @classmethod
    def parse(cls, contract: Document, compiled: bytes) -> Self:
        """Refuses `compiled` unless it was made from `contract`."""
        return cls(_native.Compiled.parse(native_document(contract), bytes(compiled)))

    @property
    def info(self) -> Report:
        """Its name, version, owner, hashes and warnings."""
        return parse_report(self._compiled.info())

    def __bytes__(self) -> bytes:
        return self._compiled.serialise().encode()

    def save(self, path: StrPath) -> None:
        self._compiled.save(path)


class Engine:
    """Threads may share an engine, and processes a workspace. Reports are the command line's JSON, as dicts."""

    def __init__(
        self,
        root: StrPath,
        *,
        memory_limit: int | None = None,
        threads: int | None = None,
        cache: Cache | bool = False,
        transient: bool = False,
        **tables: Unpack[TableOptions],
    ) -> None:
        """`memory_limit` is in bytes. Nothing is created under `root` until something is stored."""
        options = native_options(tables, TableOptions.__optional_keys__)
        options |= {"memory_limit": memory_limit, "threads": threads, "transient": transient}
        options["catalog_properties"] = dict(tables.get("catalog_properties") or {})
        options["warehouse"] = fspath(tables.get("warehouse") or "")
        if cache:
            cache_limits = cache if isinstance(cache, Cache) else Cache()
            options["cache"] = cache_limits._asdict() | {"milliseconds": round(1000 * cache_limits.seconds)}
        self._engine = _native.Engine(root, options)

    @classmethod
    def open(
        cls,
        root: StrPath,
        *,
        memory_limit: int | None = None,
        threads: int | None = None,
        cache: Cache | bool = False,
        **tables: Unpack[TableOptions],
    ) -> Self:
        return cls(root, memory_limit=memory_limit, threads=threads, cache=cache, **tables)

    @classmethod
    def in_memory(
        cls,
        base: StrPath = ".",
        *,
        memory_limit: int | None = None,
        threads: int | None = None,
        cache: Cache | bool = False,
        **tables: Unpack[TableOptions],
    ) -> Self:
        """Its contracts, budgets and audit log last only as long as it does. Data files still go under `base`."""
        return cls(base, memory_limit=memory_limit, threads=threads, cache=cache, transient=True, **tables)

    # Contracts

    def compile(self, contract: Document, schema: object = None) -> Compiled:
        """`schema` is an Arrow schema, a table, a file, or a dict from column to a contract's type name.

        Without it, the columns are those that the contract declares.
        """
        if schema is None:
            return Compiled(self._engine.compile(native_document(contract), None))
        if type(schema) is dict:
            return Compiled(self._engine.compile_columns(native_document(contract), builtins.list(schema.items())))
        return Compiled(self._engine.compile(native_document(contract), native_schema_source(schema)))

    def register_contract(self, contract: Compiled, *, cascade: bool = False) -> Report:
        """Returns warnings, and what has `widened`. Child contracts are updated too; with `cascade`, all must be."""
        return parse_report(self._engine.register(contract._compiled, cascade))

    def register(self, contract: Document, schema: object = None, *, cascade: bool = False) -> str:
        """Registers a contract or a policy, and returns its name. What may widen access is logged as a warning."""
        if schema is None and native_document(contract).is_policy():
            return _log_registration(self.register_policy(contract))
        return _log_registration(self.register_contract(self.compile(contract, schema), cascade=cascade))

    def register_compiled(self, contract: Document, compiled: bytes, *, cascade: bool = False) -> str:
        return _log_registration(self.register_contract(Compiled.parse(contract, compiled), cascade=cascade))

    def unregister(self, name: str, version: str | int | None = None) -> Report:
        """Removes every version and publication, or one version, which is how to roll back. The data stays."""
        if version == "":
            raise ValueError("`version` cannot be empty")
        return parse_report(self._engine.unregister(name, "" if version is None else str(version)))

    def show(self, name: str, version: str | int | None = None) -> Report:
        """The report has the rules and hidden columns, so it is for the operator alone."""
        return parse_report(self._engine.show(name, "" if version is None else str(version)))

    def list(self) -> builtins.list[Report]:
        """Every contract, with its audiences and the state of its data."""
        return parse_reports(self._engine.list())

    def contracts(self) -> builtins.list[str]:
        return [listing["name"] for listing in self.list()]

    def register_policy(self, policy: Document) -> Report:
        """Replaces its owner's policy of that name, in all of that owner's contracts at once."""
        return parse_report(self._engine.register_policy(native_document(policy)))

    def unregister_policy(self, name: str, owner: str | None = None) -> Report:
        return parse_report(self._engine.unregister_policy(name, owner or ""))

    def policy(self, name: str, owner: str | None = None) -> Report:
        """`owner` is needed only if several have a policy of this name."""
        return parse_report(self._engine.policy(name, owner or ""))

    def policies(self) -> builtins.list[Report]:
        return parse_reports(self._engine.policies())

    def apply(self, folder: StrPath, *, dry_run: bool = False, yes: bool = False, prune: bool = False) -> Report:
        """Makes the contracts, policies and publications match a folder, all at once, and returns the plan.

        A plan that widens access is refused without `yes`.
        """
        report = parse_report(self._engine.apply(folder, dry_run, yes, prune))
        if not report["applied"] and not dry_run:
            widened = [step["name"] for step in report["steps"] if any(each["widens"] for each in step["changes"])]
            raise Refused(f"this plan widens access to {', '.join(widened)}, so nothing was applied; pass `yes=True`")
        return report

    def publish(self, name: str, audience: str) -> None:
        """The audience `public` stands for every tenant."""
        self._set_audience(self._engine.publish, name, audience)

    def unpublish(self, name: str, audience: str) -> None:
        self._set_audience(self._engine.unpublish, name, audience)

    @staticmethod
    def _set_audience(change: Callable[[str, str], str], name: str, audience: str) -> None:
        try:
            report = parse_report(change(name, audience))
        except UnknownContract as cause:
            error = NothingToPublish(*cause.args)
            error.contract = name
            raise error from None
        for note in report.get("notes", []):
            warnings.warn(note, RuntimeWarning, stacklevel=3)

    def try_contract(
        self,
        contract: Document,
        data: Data,
        callers: Iterable[Caller] = (),
        *,
        parents: Iterable[Document] = (),
        policies: Iterable[Document] = (),
        preview_rows: int = 10,
    ) -> Report:
        """Shows the verdict, and what each caller would get. It stores nothing."""
        options = {
            "parents": [native_document(parent) for parent in parents],
            "policies": [native_document(policy) for policy in policies],
            "preview_rows": preview_rows,
        }
        fields = [caller._to_native() for caller in callers]
        return parse_report(self._engine.try_contract(native_document(contract), native_input(data), fields, options))

    # Writes and maintenance

    def write(
        self,
        name: str,
        data: Data,
        append: bool = False,
        on_violation: OnWrite = "refuse",
        **options: Unpack[WriteOptions],
    ) -> Report:
        """Returns the write report, with `excluded`: the rows quarantined under `"exclude"`, and otherwise None."""
        report, excluded = self._engine.write(
            name, native_input(data), native_write_options(append, on_violation, options)
        )
        return parse_report(report) | {"excluded": read_optional_stream(excluded)}

    def begin_write(
        self,
        name: str | None = None,
        append: bool = False,
        on_violation: OnWrite = "refuse",
        *,
        contract: Document | None = None,
        schema: object = None,
        **options: Unpack[WriteOptions],
    ) -> Writer:
        """Writes under a registered name, or under a `contract` and `schema` that are registered when it ends."""
        if (name is None) == (contract is None):
            raise TypeError("give either a name or a contract")
        native = native_write_options(append, on_violation, options)
        if contract is not None:
            native |= {"contract": native_document(contract), "sample": native_schema_source(schema)}
        return Writer(self._engine.begin_write(name or "", native))

    def delete(self, name: str, where: str, *, dry_run: bool = False, control: Control | None = None) -> Report:
        """Removes the stored rows for which a CEL condition is true. It reads hidden columns too."""
        return parse_report(self._engine.delete_rows(name, where, {"dry_run": dry_run, "control": control}))

    def compact(self, name: str, *, control: Control | None = None) -> Report:
        return parse_report(self._engine.compact(name, {"control": control}))

    def vacuum(self, name: str, *, older_than: int | None = None, force: bool = False) -> Report:
        """Ends the table's history. On S3 and Iceberg, it keeps what was replaced within `older_than` seconds: by
        default an hour on S3. `force` also expires what an Iceberg table's own retention keeps.
        """
        return parse_report(self._engine.vacuum(name, {"older_than": older_than, "force": force}))

    def history(self, name: str) -> builtins.list[Report]:
        """The states that the table can be read at or restored to, from the oldest."""
        return parse_reports(self._engine.history(name))

    def keep_history(self, name: str, days: float) -> None:
        """How long a state is kept once it has been replaced: 7 days until this is called."""
        self._engine.keep_history(name, round(days * 24 * 3600))

    def restore(
        self, name: str, to: int | None = None, *, force: bool = False, control: Control | None = None
    ) -> Report:
        """Makes an earlier state the newest commit: by default, the one before the last change."""
        return parse_report(self._engine.restore(name, {"to": to, "force": force, "control": control}))

    def bind_table(self, name: str, source: object, *, control: Control | None = None) -> Report:
        """Makes this engine read the contract's rows from `source`, and returns the verdict on them.

        `source` is a table in memory, a Lance or pyarrow dataset, or a function from a list of columns (None for all)
        to an Arrow stream. It must give the same rows, in the same order, each time.
        """
        return parse_report(self._engine.bind_table(name, as_opener(source), {"control": control}))

    def unbind_table(self, name: str) -> None:
        self._engine.unbind_table(name)

    def validate(self, name: str, *, control: Control | None = None) -> Report:
        """Reads all the data, and returns the verdict. An invalid verdict is not an exception."""
        return parse_report(self._engine.validate(name, {"control": control}))

    # Reads

    def stream(
        self,
        sql: str,
        caller: Caller,
        on_violation: OnRead = "exclude",
        *,
        envelope: bool = False,
        **options: Unpack[QueryOptions],
    ) -> Query:
        return Query(
            self._engine.query(sql, caller._to_native(), native_query_options(on_violation, options, envelope))
        )

    def view(
        self,
        name: str,
        caller: Caller,
        on_violation: OnRead = "exclude",
        *,
        envelope: bool = False,
        **options: Unpack[QueryOptions],
    ) -> Query:
        """Streams all that the caller may see of one contract."""
        return Query(
            self._engine.view(name, caller._to_native(), native_query_options(on_violation, options, envelope))
        )

    def query(
        self, sql: str, caller: Caller, on_violation: OnRead = "exclude", **options: Unpack[QueryOptions]
    ) -> pa.Table:
        with self.stream(sql, caller, on_violation, **options) as rows:
            return rows.read_all()

    def query_with_envelope(
        self, sql: str, caller: Caller, on_violation: OnRead = "exclude", **options: Unpack[QueryOptions]
    ) -> tuple[pa.Table, Report]:
        with self.stream(sql, caller, on_violation, envelope=True, **options) as rows:
            return rows.read_all(), rows.envelope()

    def check(
        self, sql: str, caller: Caller, on_violation: OnRead = "exclude", **options: Unpack[QueryOptions]
    ) -> Report:
        """Makes every check of `query` but reads no row. Returns `columns`, `contracts`, and the query's cost."""
        columns, resolved, cost = self._engine.check(
            sql, caller._to_native(), native_query_options(on_violation, options)
        )
        return {
            "columns": [(name, arrow_type) for name, _, arrow_type, _ in columns],
            "contracts": parse_report(resolved)["contracts"],
            **parse_report(cost),
        }

    def explain(
        self, sql: str, caller: Caller, on_violation: OnRead = "exclude", **options: Unpack[QueryOptions]
    ) -> str:
        """The physical plan. It shows the rules and hidden columns, so it is for the operator alone."""
        return self._engine.explain(sql, caller._to_native(), native_query_options(on_violation, options))

    def description(self, name: str, caller: Caller) -> Report:
        """The contract's own description, each exposed column's types, and this caller's masks and shapes."""
        return parse_report(self._engine.describe(name, caller._to_native()))

    def describe(self, name: str, caller: Caller) -> builtins.list[tuple[str, str]]:
        """Each exposed column's name and Arrow type."""
        return [(column["name"], column["arrow_type"]) for column in self.description(name, caller)["columns"]]

    # Budgets, functions, keys and the audit log

    def set_budget(
        self,
        name: str,
        limit: float | None = None,
        *,
        delta: float | None = None,
        per: Literal["caller", "tenant"] | None = None,
        renew: Literal["day", "week", "month", "never"] | None = None,
    ) -> Report:
        """`limit` is of epsilon. A term that is not given stays as it is."""
        return parse_report(self._engine.set_budget(name, {"limit": limit, "delta": delta, "per": per, "renew": renew}))

    def reset_budget(self, name: str, caller: Caller | None = None, *, tenant: str | None = None) -> Report:
        """Resets one caller's spending, one tenant's, or everyone's."""
        if tenant is None:
            return parse_report(self._engine.reset_budget(name, {} if caller is None else caller._to_native()))
        if caller is not None:
            raise TypeError("give a caller or a tenant, not both")
        return parse_report(self._engine.reset_tenant_budget(name, tenant))

    def budgets_left(self, caller: Caller) -> builtins.list[Report]:
        """What the caller has left of each budget that their queries can be charged to."""
        return parse_reports(self._engine.budgets_left(caller._to_native()))

    def budgets(self) -> builtins.list[Report]:
        return parse_reports(self._engine.budgets())

    def register_function(self, module: bytes | Document, manifest: Document, owner: str) -> Report:
        """`module` is WebAssembly: its bytes, its text, or a `Path` to either."""
        if isinstance(module, PathLike):
            return parse_report(self._engine.register_function_file(module, native_document(manifest), owner))
        code = module.encode() if isinstance(module, str) else module
        return parse_report(self._engine.register_function(code, native_document(manifest), owner))

    def functions(self) -> builtins.list[Report]:
        return parse_reports(self._engine.functions())

    def signer(self) -> Signer:
        """Signs with the workspace's key, which is made on first use."""
        return self._engine.signer()

    def public_key(self) -> str:
        return self._engine.public_key()

    def verify_audit(self, known_head: str = "") -> Report:
        """Checks the log's hash chain. The `head` of an earlier check also shows that the log was not truncated."""
        return parse_report(self._engine.verify_audit(known_head))

    def search_audit(
        self,
        *,
        contract: str | None = None,
        column: str | None = None,
        tenant: str | None = None,
        id: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        unmasked: bool = False,
    ) -> Report:
        """`queries` has the log's line for each match. `undecided` counts lines that are too old to list columns.

        It raises `Invalid` if the log's chain is broken.
        """
        names = {"contract": contract, "column": column, "tenant": tenant, "id": id}
        times = {name: at and at.astimezone().isoformat() for name, at in (("since", since), ("until", until))}
        lines, undecided, fault = self._engine.search_audit({**names, **times, "unmasked": unmasked})
        if fault:
            raise Invalid(f"the audit log is broken: {fault}")
        return {"queries": [parse_report(line) for line in lines], "undecided": undecided}
