"""Who may use which routes."""

import hmac
from collections.abc import Callable
from typing import Annotated

from fastapi import Header, HTTPException

from stipule.api.settings import AuthSettings
from stipule.gateway import Gateway, Grant

AuthDep = Callable[[str | None], None]


def _token_in(authorization: str | None) -> str:
    scheme, _, token = (authorization or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _unauthorised() -> HTTPException:
    return HTTPException(
        401, "this needs a valid token, as `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"}
    )


def grant_for(gateway: Gateway, authorization: str | None) -> Grant:
    if (grant := gateway.authenticate(_token_in(authorization))) is None:
        raise _unauthorised()
    return grant


def package_auth(settings: AuthSettings, gateway: Gateway | None) -> AuthDep:
    """Takes the settings' own token, or any of the workspace's."""

    def authorise(authorization: Annotated[str | None, Header()] = None) -> None:
        token = _token_in(authorization)
        is_own = bool(settings.token) and hmac.compare_digest(token.encode(), (settings.token or "").encode())
        if settings.kind != "none" and not is_own and (gateway is None or gateway.authenticate(token) is None):
            raise _unauthorised()

    return authorise
