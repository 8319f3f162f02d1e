"""A remote host's credentials: from the environment, or else the keyring, or else netrc. They are never logged."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from stipule import _native

_TEXT_KEYS = ("token", "key", "secret", "username", "password", "endpoint_url", "region")
_TYPES: dict[str, type] = {**dict.fromkeys(_TEXT_KEYS, str), "anon": bool, "headers": Mapping}
_ALIASES = {"username": "key", "password": "secret"}


def _from_keyring(service: str, user: str) -> str:
    """The native module calls this by name."""
    try:
        return str(import_module("keyring").get_password(service, user) or "")
    except Exception:
        # The keyring may be absent, locked, or without a backend.
        return ""


def _native_credentials(credentials: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(credentials, Mapping):
        raise TypeError(f"`credentials` must be a dict, not {type(credentials).__name__}")
    present = {name: value for name, value in credentials.items() if value is not None}
    if unknown := present.keys() - _TYPES.keys():
        raise TypeError(f"`credentials` has no key {min(unknown)!r}; there are {', '.join(_TYPES)}")
    for name, value in present.items():
        if not isinstance(value, _TYPES[name]):
            raise TypeError(f"{name!r} in `credentials` must be a {_TYPES[name].__name__}")
    headers = dict(present.get("headers", {}))
    if not all(isinstance(text, str) for text in (*headers, *headers.values())):
        raise TypeError("the `headers` in `credentials` must all be text")
    return {_ALIASES.get(name, name): value for name, value in present.items()} | {"headers": headers}


def fetcher_for(credentials: Mapping[str, Any] | None, fetch_urls: bool | None = None) -> _native.Fetcher:
    explicit = None if credentials is None else _native_credentials(credentials)
    return _native.Fetcher({"credentials": explicit, "fetch_urls": fetch_urls})


def resolve_credentials(host: str, *, explicit: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """All come from the first source that has any. `explicit` comes first, even if it is empty."""
    if explicit is not None:
        return dict(explicit)
    source, *values = _native.find_credentials(host)
    names = ("token", "username", "password") if source == "netrc" else ("token", "key", "secret")
    return {name: value for name, value in zip(names, values, strict=True) if value}


def credential_source(host: str) -> str:
    """Returns `env`, `keyring`, `netrc` or `none`."""
    return _native.find_credentials(host)[0]
