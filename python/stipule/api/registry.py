"""The packages that a server offers."""

from collections.abc import Callable
from threading import Lock

from fastapi import HTTPException

from stipule.api.settings import ServerSettings
from stipule.dataset import Package
from stipule.io.files import shown

PackageLoader = Callable[[str], Package]


def load_package(source: str) -> Package:
    """A descriptor does not get to choose what a server fetches."""
    return Package.from_source(source, fetch_urls=False)


class PackageRegistry:
    """Each is loaded when it is first asked for, and then kept."""

    def __init__(self, settings: ServerSettings, *, loader: PackageLoader | None = None) -> None:
        self._refs = {each.id: each for each in settings.packages}
        self._loader = loader or load_package
        self._loaded: dict[str, Package] = {}
        self._lock = Lock()

    def get(self, pkg_id: str) -> Package:
        with self._lock:
            if pkg_id not in self._loaded:
                self._loaded[pkg_id] = self._loader(self.source_for(pkg_id))
            return self._loaded[pkg_id]

    def require(self, pkg_id: str) -> Package:
        if pkg_id not in self._refs:
            raise HTTPException(404, f"there is no package {pkg_id!r}")
        return self.get(pkg_id)

    def source_for(self, pkg_id: str) -> str:
        return self._refs[pkg_id].source

    def describe(self, pkg_id: str) -> dict[str, str | None]:
        return self._refs[pkg_id].model_dump() | {"source": shown(self.source_for(pkg_id))}

    def list_ids(self) -> list[str]:
        return list(self._refs)
