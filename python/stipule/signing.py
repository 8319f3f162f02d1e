"""Signers, and the check of a saved result."""

from collections.abc import Callable
from typing import TypeAlias

from stipule import _native
from stipule.options import StrPath
from stipule.results import Report, parsed

Signer: TypeAlias = Callable[[str], str]
"""Takes an envelope as one line of JSON, and gives a compact JWS. If it raises, the query gives no row."""


def socket_signer(address: str, seconds: float = 10) -> Signer:
    """Asks another process. `address` is `unix:PATH`, a path, or `HOST:PORT`."""
    return _native.socket_signer(address, round(1000 * seconds))


def verify_result(result: StrPath, signature: StrPath, public_key: StrPath, sql: str | None = None) -> Report:
    """Checks a saved result against its signed envelope, and gives `valid`, `fault` and `envelope`."""
    return parsed(_native.verify_result(result, signature, public_key, {"sql": sql}))
