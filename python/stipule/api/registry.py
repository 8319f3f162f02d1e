"""The packages that a server offers."""

from collections.abc import Callable
from threading import Lock

from fastapi import HTTPException

from stipule.api.settings import ServerSettings
from stipule.dataset import Package
from stipule.gateway import Gateway
from stipule.io.locations import shown

PackageLoader = Callable[[str], Package]


def load_package(source: str) -> Package:
    """A descriptor does not get to choose what a server fetches."""
    return Package.from_source(source, fetch_urls=False)


def unknown_package(pkg_id: str) -> HTTPException:
    return HTTPException(404, f"there is no package {pkg_id!r}")


class PackageRegistry:
    """Each is loaded when it is first asked for, and then kept."""

    def __init__(
        self, settings: ServerSettings, *, loader: PackageLoader | None = None, gateway: Gateway | None = None
    ) -> None:
        self._gateway = gateway
        self._refs = {each.id: each for each in settings.packages}
        self._loader = loader or load_package
        self._loaded: dict[str, Package] = {}
        self._lock = Lock()

    def get(self, pkg_id: str) -> Package:
        with self._lock:
            if pkg_id not in self._loaded:
                self._loaded[pkg_id] = self._loader(self.source_for(pkg_id))
            package = self._loaded[pkg_id]
        # This is asked each time, since a contract may be registered over the files while the server runs.
        if self._gateway is not None and self._gateway.guards(*package._origin.places()):
            raise HTTPException(403, "this package includes a contract's files, or the workspace's")
        return package

    def require(self, pkg_id: str) -> Package:
        if pkg_id not in self._refs:
            raise unknown_package(pkg_id)
        return self.get(pkg_id)

    def source_for(self, pkg_id: str) -> str:
        return self._refs[pkg_id].source

    def describe(self, pkg_id: str) -> dict[str, str | None]:
        return self._refs[pkg_id].model_dump(exclude={"tenants"}) | {"source": shown(self.source_for(pkg_id))}

    def list_ids(self) -> list[str]:
        return list(self._refs)
