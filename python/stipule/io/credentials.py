"""A remote host's credentials: from the variables, or else the keyring, or else netrc. None is ever logged."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from stipule import _native

_TEXTS = ("token", "key", "secret", "username", "password", "endpoint_url", "region")
_TYPES: dict[str, type] = {**dict.fromkeys(_TEXTS, str), "anon": bool, "headers": Mapping}
_SAME_AS = {"username": "key", "password": "secret"}


def _from_keyring(service: str, user: str) -> str:
    try:
        return str(import_module("keyring").get_password(service, user) or "")
    except Exception:
        # It may be absent, locked, or without a backend.
        return ""


def _checked(credentials: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(credentials, Mapping):
        raise TypeError(f"`credentials` must be a dict, not {type(credentials).__name__}")
    given = {name: value for name, value in credentials.items() if value is not None}
    if unknown := given.keys() - _TYPES.keys():
        raise TypeError(f"`credentials` has no key {min(unknown)!r}; there are {', '.join(_TYPES)}")
    for name, value in given.items():
        if not isinstance(value, _TYPES[name]):
            raise TypeError(f"{name!r} in `credentials` must be a {_TYPES[name].__name__}")
    headers = dict(given.get("headers", {}))
    if not all(isinstance(text, str) for text in (*headers, *headers.values())):
        raise TypeError("the `headers` in `credentials` must all be text")
    return {_SAME_AS.get(name, name): value for name, value in given.items()} | {"headers": headers}


def fetcher_for(credentials: Mapping[str, Any] | None, fetch_urls: bool | None = None) -> _native.Fetcher:
    own = None if credentials is None else _checked(credentials)
    return _native.Fetcher({"credentials": own, "fetch_urls": fetch_urls})


def resolve_credentials(host: str, *, explicit: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The first place that has any gives them all. `explicit` comes first, even if it is empty."""
    if explicit is not None:
        return dict(explicit)
    source, *values = _native.find_credentials(host)
    names = ("token", "username", "password") if source == "netrc" else ("token", "key", "secret")
    return {name: value for name, value in zip(names, values, strict=True) if value}


def credential_source(host: str) -> str:
    """`env`, `keyring`, `netrc` or `none`."""
    return _native.find_credentials(host)[0]
