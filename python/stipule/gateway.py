"""The entry point to a workspace for untrusted callers: tokens, limits and queries."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple, Self

from stipule import _native
from stipule.caller import Caller
from stipule.errors import Invalid, Unauthenticated
from stipule.options import Format, StrPath
from stipule.results import Report, parse_report, parse_reports

Grant = _native.Grant
# Keeps a request counted against its tenant while its answer is being sent, until `close()`.
Delivery = _native.Delivery
Value = str | bool | int | float | None
Parameter = Value | Decimal
_PARAMETER_TYPES = {bool: "bool", int: "int64", float: "float64"}
_DECIMAL_DIGITS = 38


class Limits(NamedTuple):
    """`memory` is in bytes, for all workers together. It, `threads` and `workers` fit the machine by default."""

    concurrent_queries: int = 64
    seconds: float = 300
    memory: int | None = None
    threads: int | None = None
    request_bytes: int = 2 << 20
    message_bytes: int = 64 << 20
    streamed_rows: int = 100_000_000
    json_rows: int = 100_000
    json_bytes: int = 64 << 20
    workers: int | None = None
    tenant_share: float = 0.5
    queue_seconds: float = 30
    idle_seconds: float = 60
    spill_bytes: int | None = None
    pg_connections: int = 256
    pg_sign_in_seconds: float = 10


class Issuer(NamedTuple):
    """An OpenID Connect provider. `claims` maps a caller's field, such as `tenant`, to the claim that gives it."""

    issuer: str
    audience: str | list[str]
    claims: Mapping[str, str] = {}
    tenant: str | None = None
    purpose: str | None = None
    write_role: str | None = None
    key_refresh_seconds: float = 300
    scope: str = ""  # The scopes that a token must have, with spaces between.
    audience_claim: str = "aud"

    def audiences(self) -> list[str]:
        return [self.audience] if isinstance(self.audience, str) else self.audience


class Answer(NamedTuple):
    rows: bytes  # A JSON array of objects.
    envelope: str
    is_cut: bool


class FileAnswer(NamedTuple):
    content: bytes
    envelope: str


class ServedRows:
    """An Arrow stream, with its envelope after the last row."""

    def __init__(self, rows: _native.ServedRows) -> None:
        self._rows = rows
        self.throw_if_failed = rows.throw_if_failed
        self.envelope = rows.envelope

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.arrow()

    def close(self) -> None:
        """Frees the query's worker, once any reader of the stream is closed too."""
        vars(self).clear()


def exact_number(digits: str) -> float | Decimal:
    """A JSON number as a float, unless that would round it."""
    return float(digits) if Decimal(repr(float(digits))) == Decimal(digits) else Decimal(digits)


def _typed_parameter(value: Parameter) -> tuple[str, str | None]:
    if not isinstance(value, Decimal):
        text = value if isinstance(value, str | None) else json.dumps(value)
        return _PARAMETER_TYPES.get(type(value), "utf8"), text
    _, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int) or max(len(digits) + max(exponent, 0), -exponent) > _DECIMAL_DIGITS:
        return "float64", json.dumps(float(value))
    return f"decimal({_DECIMAL_DIGITS},{max(-exponent, 0)})", f"{value:f}"


def _milliseconds(seconds: float) -> int:
    return round(1000 * seconds)


def _native_issuer(issuer: Issuer) -> dict[str, Any]:
    if issuer.tenant == "":
        raise Invalid(f"the OIDC issuer `{issuer.issuer}` has an empty `tenant`, which would tie it to none")
    return issuer._asdict() | {
        "audiences": issuer.audiences(),
        "scopes": issuer.scope.split(),
        "claims": dict(issuer.claims),
        "milliseconds": _milliseconds(issuer.key_refresh_seconds),
    }


def _native_query(
    sql: str, parameters: Sequence[Parameter], on_violation: str, delivery: Delivery | None
) -> dict[str, Any]:
    typed_parameters = list(map(_typed_parameter, parameters))
    try:
        "".join([sql, *(text or "" for _, text in typed_parameters)]).encode()
    except UnicodeEncodeError:
        raise Invalid("the SQL, or a parameter, is not Unicode text") from None
    return {"sql": sql, "parameters": typed_parameters, "on_violation": on_violation, "delivery": delivery}


class Gateway:
    """Every protocol goes through a gateway. Threads may share it, and `with control:` cancels a thread's calls."""

    def __init__(self, root: StrPath, limits: Limits | None = None, issuers: Sequence[Issuer] = ()) -> None:
        limits = limits or Limits()
        derived = {
            "milliseconds": _milliseconds(limits.seconds),
            "queue_milliseconds": _milliseconds(limits.queue_seconds),
            "idle_milliseconds": _milliseconds(limits.idle_seconds),
            "memory_limit": limits.memory,
        }
        self._gateway = _native.Gateway(root, limits._asdict() | derived, list(map(_native_issuer, issuers)))
        self.limits = limits._replace(workers=self._gateway.workers(), memory=self._gateway.memory_limit())

    def start(self) -> None:
        """Starts a worker and the fetching of issuers' keys now, and not at the first request."""
        self._gateway.start()

    def health(self) -> str | None:
        """Why queries cannot be answered now, or None if they can."""
        return self._gateway.health() or None

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return self._gateway.metrics()

    def admit(self, tenant: str) -> Delivery:
        """Waits for the tenant's turn, for work that a server does itself. The turn lasts until it is closed."""
        return self._gateway.admit(tenant)

    def create_token(self, caller: Caller, *, may_write: bool = False, expires_at: datetime | None = None) -> str:
        """Only the token's hash is stored, so the token cannot be shown again."""
        expiry = "" if expires_at is None else expires_at.astimezone().isoformat()
        return self._gateway.create_token(caller._to_native(), may_write, expiry)

    def tokens(self) -> list[Report]:
        return parse_reports(self._gateway.tokens())

    def revoke_token(self, id: str) -> None:
        """Revocation works on a full disk, and warns if the audit log could not record it."""
        for note in self._gateway.revoke_token(id):
            warnings.warn(note, RuntimeWarning, stacklevel=2)

    def unserved_contracts(self) -> list[str]:
        """One line for each contract that no caller can see, which says why."""
        return self._gateway.unserved_contracts()

    def sign_in(self, token: str, *, protocol: str = "library", wait: bool = True) -> Grant:
        """Raises `Unauthenticated`; or `Conflict` if an issuer's keys are needed and cannot be had without a wait."""
        return self._gateway.sign_in(token if token.isascii() else "", protocol, wait)

    def authenticate(self, token: str) -> Grant | None:
        try:
            return self.sign_in(token)
        except Unauthenticated:
            return None

    @staticmethod
    def vouch_for(caller: Caller | str, *, protocol: str = "library") -> Grant:
        """Grants access to a `Caller`, or to one as JSON, without authenticating it."""
        return _native.Gateway.vouch_for(
            caller if isinstance(caller, str) else json.dumps(caller._to_native()), protocol
        )

    def contracts(self, grant: Grant) -> list[Report]:
        return [parse_report(report) for report in self._gateway.contracts(grant)]

    def describe(self, name: str, grant: Grant) -> Report:
        return parse_report(self._gateway.describe(name, grant))

    def budgets_left(self, grant: Grant) -> list[Report]:
        return parse_reports(self._gateway.budgets_left(grant))

    def cost(
        self,
        sql: str,
        grant: Grant,
        parameters: Sequence[Parameter] = (),
        *,
        on_violation: str = "exclude",
        delivery: Delivery | None = None,
    ) -> Report:
        """The privacy budget that the query would spend, and the noise that it would get."""
        return parse_report(self._gateway.cost(_native_query(sql, parameters, on_violation, delivery), grant))

    def json(
        self,
        sql: str,
        grant: Grant,
        parameters: Sequence[Parameter] = (),
        *,
        on_violation: str = "exclude",
        cut_at: int | None = None,
        delivery: Delivery | None = None,
    ) -> Answer:
        return Answer(
            *self._gateway.json(_native_query(sql, parameters, on_violation, delivery) | {"cut_at": cut_at}, grant)
        )

    def file(
        self,
        sql: str,
        grant: Grant,
        parameters: Sequence[Parameter] = (),
        *,
        format: Format,
        on_violation: str = "exclude",
        delivery: Delivery | None = None,
    ) -> FileAnswer:
        """The whole result as one file, under the limits of JSON."""
        query = _native_query(sql, parameters, on_violation, delivery) | {"format": format}
        return FileAnswer(*self._gateway.file(query, grant))

    def stream(
        self,
        sql: str,
        grant: Grant,
        parameters: Sequence[Parameter] = (),
        *,
        on_violation: str = "exclude",
        always_hash: bool = False,
        delivery: Delivery | None = None,
    ) -> ServedRows:
        query = _native_query(sql, parameters, on_violation, delivery) | {"always_hash": always_hash}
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
        log_requests: bool = False,
    ) -> _native.FlightServer:
        """Serves on background threads, until the returned server is stopped or garbage-collected."""
        tls = {"tls_cert": tls_cert, "tls_key": tls_key}
        return self._gateway.serve_flight(
            {"host": host, "port": port, "trust_caller_header": trust_caller_header, "log_requests": log_requests} | tls
        )

    def serve_postgres(
        self,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        tls_cert: StrPath | None = None,
        tls_key: StrPath | None = None,
        log_requests: bool = False,
    ) -> _native.PostgresServer:
        """As `serve_flight`, for PostgreSQL's protocol. Any host but a loopback address needs a certificate."""
        tls = {"tls_cert": tls_cert, "tls_key": tls_key}
        limits = {
            "connections": self.limits.pg_connections,
            "sign_in_milliseconds": _milliseconds(self.limits.pg_sign_in_seconds),
        }
        return self._gateway.serve_postgres({"host": host, "port": port, "log_requests": log_requests} | tls | limits)

    def stop(self) -> None:
        """Cancels all running and future work, and ends the workers."""
        self._gateway.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
