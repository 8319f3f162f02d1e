"""A spatial filter, as the native module takes it."""

from collections.abc import Sequence
from typing import Any

Area = dict[str, Any]


def box_area(bbox: Sequence[float]) -> Area:
    if len(bbox) != 4:
        raise ValueError("a bounding box is four numbers: minx, miny, maxx, maxy")
    return {"bbox": [float(side) for side in bbox]}


def shape_area(shape: Any, distance: float = 0) -> Area:
    """Takes WKT or GeoJSON as text, WKB, or an object such as shapely's."""
    # WKB has every digit of the coordinates.
    text = getattr(shape, "wkb", None) or getattr(shape, "wkt", shape)
    if not isinstance(text, str | bytes):
        raise TypeError(f"a shape must be WKT, or have `.wkt`; {type(shape).__name__} does not")
    return {"shape": text.hex() if isinstance(text, bytes) else text, "distance": float(distance)}
