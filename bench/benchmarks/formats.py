"""Every format to occupancy: its rate, and how time and memory grow at ten times the size."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness import density, inputs
from harness.settings import Settings
from harness.table import TIME_GROWTH, Peer, Row, Target, at_least, at_most

LINE_RATE = at_least(2)
MEMORY_GROWTH = at_most(1.25, times_peer=True)  # Flat is 1. The rest allows for noise.


@dataclass(frozen=True)
class Format:
    name: str
    form: str  # As feeds/main.c calls it.
    messages: int  # In the larger file, which is of 300 to 800 MB before any compression.
    rate: Target | None = None
    targets: int = 10_000
    compressor: str | None = None


FORMATS = [
    Format("CSV", "csv", 10_000_000, LINE_RATE),
    Format("JSON lines", "json-lines", 10_000_000, LINE_RATE),
    Format("readsb's JSON lines", "readsb-lines", 1_000_000, LINE_RATE),
    Format("GeoJSON lines", "geojson-lines", 4_000_000, LINE_RATE),
    Format("SBS", "sbs", 6_000_000, LINE_RATE),
    Format("NMEA", "nmea", 6_000_000, LINE_RATE),
    Format("JSON array", "json-array", 6_000_000),
    Format("FeatureCollection", "feature-collection", 3_000_000),
    Format("aircraft.json", "aircraft-json", 1_000_000, targets=200),
    Format("OpenSky's states", "opensky", 3_000_000),
    Format("traces", "traces", 2_000_000, targets=100),
    Format("GPX", "gpx", 2_500_000, targets=100),
    Format("CSV in gzip", "csv", 10_000_000, compressor="gzip"),
    Format("CSV in zstd", "csv", 10_000_000, compressor="zstd"),
]


@dataclass(frozen=True)
class Cost:
    records: int
    seconds: float
    memory_mb: float


def _cost(settings: Settings, each: Format, divisor: int) -> Cost:
    tracks = inputs.feed(each.form, each.targets, each.messages // divisor)
    if each.compressor:
        tracks = inputs.compressed(tracks, each.compressor)
    tracks.warm()
    seconds = density.best_time_s(density.command(tracks.path), tracks, settings.repeats)
    return Cost(tracks.records, seconds, density.peak_memory_mb(tracks))


def measure(settings: Settings) -> Iterator[Row]:
    divisor = settings.choose(full=1, quick=10)
    for each in FORMATS:
        name = f"formats, {each.name}"
        small, large = _cost(settings, each, 10 * divisor), _cost(settings, each, divisor)
        yield Row(name, large.records / large.seconds / 1e6, "M records/s", target=each.rate)
        tenth = "at a tenth of the size"
        yield Row(f"{name}: time", large.seconds, "s", Peer(tenth, small.seconds), TIME_GROWTH)
        memory = Peer(tenth, small.memory_mb)
        yield Row(f"{name}: memory", large.memory_mb, "MB", memory, MEMORY_GROWTH)
