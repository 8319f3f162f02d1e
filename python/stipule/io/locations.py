"""A source's location: a local path, or a URL."""

import re
from os import PathLike
from pathlib import Path
from urllib.parse import unquote

from stipule import _native
from stipule.io.errors import FormatNotDetected, WriteUnsupportedForSchemeError

_LOCAL_SCHEMES = ("", "file", "duckdb")


def scheme_of(source: object) -> str:
    """Returns a URL's scheme in lower case, or an empty string for a path."""
    match = re.match(r"([\w+:-]+)://", source, re.ASCII) if isinstance(source, str) else None
    return match[1].lower() if match else ""


def is_remote(source: object) -> bool:
    return scheme_of(source) in ("http", "https", "s3")


def redact_url(source: object) -> str:
    """Removes a URL's user, password and query. A local path is unchanged."""
    return _native.without_secrets(str(source)) if scheme_of(source) not in _LOCAL_SCHEMES else str(source)


def local_path(source: object, *, writing: bool = False) -> Path:
    if not isinstance(source, str | PathLike):
        raise TypeError(f"this needs a path, not {type(source).__name__}")
    scheme = scheme_of(source)
    if writing and scheme not in ("", "file"):
        raise WriteUnsupportedForSchemeError(f"cannot write to a URL (`{scheme}://`); give a local path")
    if scheme not in _LOCAL_SCHEMES:
        raise FormatNotDetected(
            f"`{scheme}://` is not supported; a source is a path, or an https, http, s3 or duckdb URL"
        )
    path = str(source).partition("://")[2] if scheme else source
    if scheme_of(path):
        raise FormatNotDetected(f"a `{scheme}://` URL names a local file, not another URL")
    return Path(path)


def location_of(source: object) -> Path | str:
    """A remote URL stays text, since a Path would normalise it."""
    return str(source) if is_remote(source) else local_path(source)


def path_for_name(source: object) -> Path:
    """A path whose name and suffix are the source's. For a remote source, it cannot be opened."""
    return Path(unquote(redact_url(source))) if is_remote(source) else local_path(source)
