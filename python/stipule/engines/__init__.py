"""The engines of data packages, by name. The one that comes with stipule is `ibis`."""

from stipule.engines.base import Engine, SourceRef, TableExpr
from stipule.engines.errors import EngineNotAvailableError, UnsupportedSourceError
from stipule.engines.ibis_engine import IbisEngine

__all__ = [
    "Engine",
    "EngineNotAvailableError",
    "IbisEngine",
    "SourceRef",
    "TableExpr",
    "UnsupportedSourceError",
    "get_engine",
    "list_engines",
    "register_engine",
    "resolve_engine",
]

_REGISTRY: dict[str, Engine] = {"ibis": IbisEngine()}
_default = "ibis"


def list_engines() -> list[str]:
    return sorted(_REGISTRY)


def get_engine(name: str | None = None) -> Engine:
    """Returns the named engine, or the default engine."""
    if name is None:
        name = _default if _default in _REGISTRY else "ibis"
    if name == "duckdb" and name not in _REGISTRY:
        name = "ibis"
    if name not in _REGISTRY:
        raise EngineNotAvailableError(f"no engine named {name!r} is registered; there are {list_engines()}")
    return _REGISTRY[name]


def register_engine(engine: Engine, *, default: bool = False) -> None:
    """The engine replaces any other of the same name."""
    global _default
    if not isinstance(engine, Engine):
        missing = [name for name in ("name", *vars(Engine)) if not name.startswith("_") and not hasattr(engine, name)]
        raise TypeError(f"{type(engine).__name__} is no Engine: it lacks {', '.join(missing)}")
    if not engine.name:
        raise ValueError("an engine's name cannot be empty")
    _REGISTRY[engine.name] = engine
    if default:
        _default = engine.name


def resolve_engine(name: str | None) -> Engine:
    if name not in (None, "ibis", "duckdb"):
        raise ValueError(f"{name!r} is no compute engine; give 'ibis', 'duckdb' or None")
    return get_engine("ibis")
