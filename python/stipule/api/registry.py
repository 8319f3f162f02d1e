"""The packages that a server offers."""

from collections.abc import Callable
from threading import Lock

from fastapi import HTTPException

from stipule.api.settings import ServerSettings
from stipule.dataset import Package
from stipule.gateway import Gateway
from stipule.io.locations import redact_url

PackageLoader = Callable[[str], Package]


def load_package(source: str) -> Package:
    """URLs in the descriptor are not fetched, so that a descriptor cannot direct the server's requests."""
    return Package.from_source(source, fetch_urls=False)


def unknown_package(pkg_id: str) -> HTTPException:
    return HTTPException(404, f"there is no package {pkg_id!r}")


class PackageRegistry:
    """Each package is loaded on first use, and then cached."""

    def __init__(
        self, settings: ServerSettings, *, loader: PackageLoader | None = None, gateway: Gateway | None = None
    ) -> None:
        self._gateway = gateway
        self._refs = {ref.id: ref for ref in settings.packages}
        self._loader = loader or load_package
        self._loaded: dict[str, Package] = {}
        self._lock = Lock()

    def get(self, pkg_id: str) -> Package:
        with self._lock:
            if pkg_id not in self._loaded:
                self._loaded[pkg_id] = self._loader(self.source_for(pkg_id))
            package = self._loaded[pkg_id]
        # The check runs on every call, since a contract may be registered over the files while the server runs.
        if self._gateway is not None and self._gateway.guards(*package._origin.locations()):
            raise HTTPException(403, "this package includes a contract's files, or the workspace's")
        return package

    def require(self, pkg_id: str) -> Package:
        if pkg_id not in self._refs:
            raise unknown_package(pkg_id)
        return self.get(pkg_id)

    def source_for(self, pkg_id: str) -> str:
        return self._refs[pkg_id].source

    def describe(self, pkg_id: str) -> dict[str, str | None]:
        return self._refs[pkg_id].model_dump(exclude={"tenants"}) | {"source": redact_url(self.source_for(pkg_id))}

    def list_ids(self) -> list[str]:
        return list(self._refs)
