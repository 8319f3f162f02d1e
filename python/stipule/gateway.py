"""A workspace, for callers who are not trusted."""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple, Self

from stipule import _native
from stipule.caller import Caller
from stipule.errors import Invalid
from stipule.options import StrPath
from stipule.results import Report, parsed, parsed_list

Grant = _native.Grant
Value = str | bool | int | float | None
_PARAMETER_TYPES = {bool: "bool", int: "int64", float: "float64"}


class Limits(NamedTuple):
    """`memory` is in bytes, for all queries together; by default it is 80% of the machine's."""

    concurrent_queries: int = 64
    seconds: float = 300
    memory: int | None = None
    threads: int | None = None
    request_bytes: int = 2 << 20
    message_bytes: int = 64 << 20
    streamed_rows: int = 100_000_000
    json_rows: int = 100_000
    json_bytes: int = 64 << 20


class Answer(NamedTuple):
    rows: bytes  # A JSON array of objects.
    envelope: str
    is_cut: bool


class ServedRows:
    """An Arrow stream, with its envelope after the last row."""

    def __init__(self, rows: _native.ServedRows) -> None:
        self._rows = rows
        self.throw_if_failed = rows.throw_if_failed
        self.envelope = rows.envelope

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.arrow()

    def close(self) -> None:
        """Frees the query's place, once any reader of the stream is closed too."""
        vars(self).clear()


def _query(sql: str, parameters: Sequence[Value], on_violation: str) -> dict[str, Any]:
    typed = [
        (_PARAMETER_TYPES.get(type(each), "utf8"), each if isinstance(each, str | None) else json.dumps(each))
        for each in parameters
    ]
    try:
        "".join([sql, *(text or "" for _, text in typed)]).encode()
    except UnicodeEncodeError:
        raise Invalid("the SQL, or a parameter, is not Unicode text") from None
    return {"sql": sql, "parameters": typed, "on_violation": on_violation}


class Gateway:
    """Every protocol goes through one. Threads may share it, and `with control:` stops a thread's calls."""

    def __init__(self, root: StrPath, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        derived = {"milliseconds": round(1000 * self.limits.seconds), "memory_limit": self.limits.memory}
        self._gateway = _native.Gateway(root, self.limits._asdict() | derived)

    def create_token(self, caller: Caller, *, may_write: bool = False, expires_at: datetime | None = None) -> str:
        """Only its hash is stored, so it cannot be shown again."""
        expiry = "" if expires_at is None else expires_at.astimezone().isoformat()
        return self._gateway.create_token(caller._fields(), may_write, expiry)

    def tokens(self) -> list[Report]:
        return parsed_list(self._gateway.tokens())

    def revoke_token(self, id: str) -> None:
        """It works on a full disk, and warns if the audit log could not record it."""
        for note in self._gateway.revoke_token(id):
            warnings.warn(note, RuntimeWarning, stacklevel=2)

    def unserved_contracts(self) -> list[str]:
        """One line for each contract that no caller can see, which says why."""
        return self._gateway.unserved_contracts()

    def authenticate(self, token: str) -> Grant | None:
        return self._gateway.authenticate(token) if token.isascii() else None

    @staticmethod
    def vouch_for(caller: Caller | str) -> Grant:
        """Takes a caller, or one as JSON, and believes it."""
        return _native.Gateway.vouch_for(caller if isinstance(caller, str) else json.dumps(caller._fields()))

    def contracts(self, grant: Grant) -> list[Report]:
        return [parsed(each) for each in self._gateway.contracts(grant)]

    def describe(self, name: str, grant: Grant) -> Report:
        return parsed(self._gateway.describe(name, grant))

    def json(
        self,
        sql: str,
        grant: Grant,
        parameters: Sequence[Value] = (),
        *,
        on_violation: str = "exclude",
        cut_at: int | None = None,
    ) -> Answer:
        return Answer(*self._gateway.json(_query(sql, parameters, on_violation) | {"cut_at": cut_at}, grant))

    def stream(
        self,
        sql: str,
        grant: Grant,
        parameters: Sequence[Value] = (),
        *,
        on_violation: str = "exclude",
        always_hash: bool = False,
    ) -> ServedRows:
        query = _query(sql, parameters, on_violation) | {"always_hash": always_hash}
        return ServedRows(self._gateway.stream(query, grant))

    def guards(self, *paths: StrPath) -> bool:
        """Whether any of the paths is in the workspace's state, or among a contract's stored files."""
        return self._gateway.guards_any(paths)

    def serve_flight(
        self,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        tls_cert: StrPath | None = None,
        tls_key: StrPath | None = None,
        trust_caller_header: bool = False,
    ) -> _native.FlightServer:
        """Serves on threads of its own, until the result is stopped or dropped."""
        tls = {"tls_cert": tls_cert, "tls_key": tls_key}
        return self._gateway.serve_flight(
            {"host": host, "port": port, "trust_caller_header": trust_caller_header} | tls
        )

    def stop(self) -> None:
        """Cancels all work, now and from now on."""
        self._gateway.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
