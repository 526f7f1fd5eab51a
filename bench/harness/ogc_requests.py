"""Requests that any WFS and WMS understands, and how two servers' answers are compared."""

import io
import json
import math
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any
from xml.etree import ElementTree

from PIL import Image, ImageChops, ImageFilter

from harness.failure import Failure

GML, GEOJSON, CSV = "application/gml+xml; version=3.2", "application/geo+json", "text/csv"
WORLD_M = 2 * math.pi * 6378137
TILE_PX = 256
EDGE_PX = 8  # MapServer leaves out symbols whose centres are beyond the edge.
NUMBERS = ["id", "alt", "speed", "heading"]

Parameters = dict[str, object]
Place = tuple[float, float]
Report = tuple[float, ...]


def get_feature(output_format: str, **more: object) -> Parameters:
    request = {"SERVICE": "WFS", "VERSION": "2.0.0", "REQUEST": "GetFeature"}
    return {**request, "TYPENAMES": "history", "OUTPUTFORMAT": output_format, **more}


def box_around(centre: Place, side_degrees: float) -> str:
    lon, lat = centre
    reach = side_degrees / 2
    edges = (lat - reach, lon - reach, lat + reach, lon + reach)
    return ",".join(f"{edge:.8f}" for edge in edges) + ",urn:ogc:def:crs:EPSG::4326"


def get_tile(layer: str, place: Place, zoom: int) -> Parameters:
    """The web map tile that holds this place."""
    side_m = WORLD_M / 2**zoom
    turns = place[0] / 360, math.asinh(math.tan(math.radians(place[1]))) / math.tau
    west, south = (math.floor(turn * 2**zoom) * side_m for turn in turns)
    return {
        "SERVICE": "WMS", "VERSION": "1.3.0", "REQUEST": "GetMap", "LAYERS": layer, "STYLES": "",
        "CRS": "EPSG:3857", "BBOX": f"{west},{south},{west + side_m},{south + side_m}",
        "WIDTH": TILE_PX, "HEIGHT": TILE_PX, "FORMAT": "image/png", "TRANSPARENT": "TRUE",
    }


def _report(fields: Mapping[str, Any], position: Iterable[Any]) -> Report:
    time_s = datetime.fromisoformat(fields["t"]).timestamp()
    return (time_s, *map(float, position), *(float(fields[name]) for name in NUMBERS))


def reports_in(page: bytes) -> list[Report]:
    """Every value of every feature, from GML or GeoJSON."""
    if page.startswith(b"{"):
        features = json.loads(page)["features"]
        return [_report(each["properties"], each["geometry"]["coordinates"]) for each in features]
    members = ElementTree.fromstring(page).iterfind("{*}member")
    rows = ({node.tag.rpartition("}")[2]: node.text for node in each.iter()} for each in members)
    return [_report(fields, reversed(str(fields["pos"]).split())) for fields in rows]


def require_like_tiles(ours: bytes, theirs: bytes) -> None:
    """Wherever one has painted, the other has too, at most two pixels away."""
    inner = (EDGE_PX, EDGE_PX, TILE_PX - EDGE_PX, TILE_PX - EDGE_PX)
    alphas = [Image.open(io.BytesIO(png)).convert("RGBA").getchannel("A") for png in (ours, theirs)]
    for one, other in (alphas, alphas[::-1]):
        near_other = other.point(lambda alpha: 255 * (alpha > 0)).filter(ImageFilter.MaxFilter(5))
        painted = one.point(lambda alpha: 255 * (alpha > 32))
        if stray := ImageChops.subtract(painted, near_other).crop(inner).getbbox():
            raise Failure(f"a tile differs from MapServer's within the pixels {stray}")
