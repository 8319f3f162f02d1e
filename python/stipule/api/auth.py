"""Authentication of requests, and authorisation for the package routes."""

import hmac
from collections.abc import Callable
from typing import Annotated

from fastapi import Header, HTTPException, Request

from stipule.api.registry import unknown_package
from stipule.api.settings import ServerSettings
from stipule.gateway import Gateway, Grant

AuthDep = Callable[[str | None], None]


def _bearer_token(authorization: str | None) -> str:
    scheme, _, token = (authorization or "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _unauthorised() -> HTTPException:
    return HTTPException(
        401, "this needs a valid token, as `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"}
    )


def require_grant(gateway: Gateway, authorization: str | None) -> Grant:
    if (grant := gateway.authenticate(_bearer_token(authorization))) is None:
        raise _unauthorised()
    return grant


class PackageAccess:
    """The shared secret authorises every package. A workspace token authorises only those that list its tenant."""

    def __init__(self, settings: ServerSettings, gateway: Gateway | None) -> None:
        self._auth = settings.auth
        self._packages = {package.id: package for package in settings.packages}
        self._gateway = gateway

    def tenant(self, authorization: Annotated[str | None, Header()] = None) -> str | None:
        """The tenant that a request is restricted to, or None if it may access every package."""
        secret = (self._auth.token or "").encode()
        if self._auth.kind == "none" or (secret and hmac.compare_digest(_bearer_token(authorization).encode(), secret)):
            return None
        if self._gateway is None:
            raise _unauthorised()
        return require_grant(self._gateway, authorization).tenant

    def may_access(self, tenant: str | None, pkg_id: str) -> bool:
        return tenant is None or (pkg_id in self._packages and self._packages[pkg_id].is_open_to(tenant))

    def authorise(
        self,
        authorization: Annotated[str | None, Header()] = None,
        request: Request = None,  # type: ignore[assignment]  # FastAPI injects only a plain Request.
    ) -> None:
        """A route with no `{pkg_id}` in its path could read any package, so it takes only the shared secret."""
        if (tenant := self.tenant(authorization)) is None:
            return
        if request is None or "pkg_id" not in request.path_params:
            raise HTTPException(403, "this route needs the server's shared secret")
        if not self.may_access(tenant, pkg_id := request.path_params["pkg_id"]):
            raise unknown_package(pkg_id)
