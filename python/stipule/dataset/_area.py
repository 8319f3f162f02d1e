"""A spatial filter, as the native module takes it."""

from collections.abc import Sequence
from typing import Any

Area = dict[str, Any]


def bbox_area(bbox: Sequence[float]) -> Area:
    if len(bbox) != 4:
        raise ValueError("a bounding box is four numbers: minx, miny, maxx, maxy")
    return {"bbox": [float(side) for side in bbox]}


def geometry_area(geometry: Any, distance: float = 0) -> Area:
    """Takes WKT or GeoJSON as text, WKB, or an object such as shapely's."""
    # WKB is preferred, since it keeps the coordinates' full precision.
    encoded = getattr(geometry, "wkb", None) or getattr(geometry, "wkt", geometry)
    if not isinstance(encoded, str | bytes):
        raise TypeError(f"a shape must be WKT, or have `.wkt`; {type(geometry).__name__} does not")
    return {"shape": encoded.hex() if isinstance(encoded, bytes) else encoded, "distance": float(distance)}
