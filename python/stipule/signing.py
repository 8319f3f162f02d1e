"""Signers, and the verification of a saved result."""

from stipule import _native
from stipule.options import Signer as Signer
from stipule.options import StrPath
from stipule.results import Report, parse_report


def socket_signer(address: str, seconds: float = 10) -> Signer:
    """A signer that delegates to another process. `address` is `unix:PATH`, a path, or `HOST:PORT`."""
    return _native.socket_signer(address, round(1000 * seconds))


def verify_result(result: StrPath, signature: StrPath, public_key: StrPath, sql: str | None = None) -> Report:
    """Checks a saved result against its signed envelope, and returns `valid`, `fault` and `envelope`."""
    return parse_report(_native.verify_result(result, signature, public_key, {"sql": sql}))
