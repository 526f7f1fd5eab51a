"""Inputs of each shape, and the values in them that a job can ask about."""

import functools
import json
import os
import sys
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from harness import inputs
from harness.settings import BENCH, UPDRAFT, helper
from matrix.facts import time_ms

ZONES = 50
SAMPLES = os.environ.get("UPDRAFT_SAMPLES")


@dataclass(frozen=True)
class Shape:
    name: str  # As feeds/shapes.c calls it, unless it has a sample.
    reports: int = 500_000  # In its largest input.
    sample: str = ""  # Within UPDRAFT_SAMPLES.
    number: str = "speed"
    text: str = "kind"


PLAIN = Shape("plain")
SHAPES = [
    PLAIN,
    Shape("long-ids"),
    Shape("text", 100_000),
    Shape("shuffled"),
    Shape("sparse", 40_000),
    Shape("one-cell"),
    Shape("one-target", 10_000_000),
    Shape("many-targets", 1_000_000),
    Shape("year"),
    Shape("flights", 300_000, "aircraft/switzerland_2018-08-01.csv", "altitude", "callsign"),
    Shape("ships", 200_000, "ships/marinecadastre_nyharbor_2020.csv", "SOG", "VesselName"),
    Shape("buses", 300_000, "vehicles/austin_bus_2016-02-07.csv", "speed", "trip_headsign"),
]


def available() -> list[Shape]:
    return [shape for shape in SHAPES if not shape.sample or SAMPLES]


def _spelled(at_ms: int) -> str:
    return f"{datetime.fromtimestamp(at_ms // 1000, timezone.utc):%FT%T}Z"


class Input:
    """So many reports of a shape. Its files are made when they are first asked for."""

    def __init__(self, shape: Shape, reports: int) -> None:
        self.shape, self.reports = shape, reports
        self._stem = f"shape-{shape.name}-{reports}"
        command = [helper("shapes"), shape.name, reports]
        if shape.sample:
            sample = f"{SAMPLES}/{shape.sample}"
            command = [sys.executable, BENCH / "matrix" / "repeat.py", UPDRAFT, sample, reports]
        self.path = inputs.saved(f"{self._stem}.jsonl", command)
        self.size_bytes = self.path.stat().st_size
        with self.path.open("rb") as file:
            self._spread = []
            for place in range(ZONES):
                file.seek(self.size_bytes * place // ZONES)
                file.readline()
                self._spread.append(json.loads(file.readline()))

    def in_format(self, form: str) -> Path:
        command = [UPDRAFT, "query", self.path, "--format", form]
        if form in ("gzip", "zstd"):
            command = [form, "-1", "--stdout", self.path]
        return inputs.saved(f"{self._stem}.{form}", command)

    def zones(self) -> str:
        """GeoJSON of a box of about 2 km round some of the reports, each with one's id."""
        places = {(round(each["lon"], 2), round(each["lat"], 2)): each for each in self._spread}
        boxes = [
            {"type": "Feature", "geometry": None, "properties": {"name": name, "key": each["id"]},
             "bbox": [each[axis] + reach for reach in (-0.01, 0.01) for axis in ("lon", "lat")]}
            for name, each in enumerate({each["id"]: each for each in places.values()}.values())
        ]
        return json.dumps({"type": "FeatureCollection", "features": boxes})

    @functools.cached_property
    def words(self) -> dict[str, object]:
        """What the braces in a job stand for. Places and times are those of the middle report."""
        middle = self._spread[ZONES // 2]
        lon, lat, at_ms = middle["lon"], middle["lat"], time_ms(middle["t"])
        return {
            "number": self.shape.number, "text": self.shape.text,
            "id": middle["id"], "place": f"{lon},{lat}",
            "start": _spelled(at_ms - 600_000), "now": _spelled(at_ms + 1000),
            "box": ",".join(f"{at + reach:.6f}" for reach in (-1, 1) for at in (lon, lat)),
        }

    @functools.cached_property
    def facts(self) -> dict[str, int]:
        command = [sys.executable, BENCH / "matrix" / "facts.py", self.path, json.dumps(self.words)]
        return dict(json.loads(inputs.saved(f"{self._stem}.facts", command).read_bytes()))
