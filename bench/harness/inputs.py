"""Inputs that are made once and cached, chiefly reports from feeds/."""

import contextlib
import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.processes import Child, Command, started
from harness.settings import CACHE, Settings, helper, say

FOLDER = CACHE / "inputs"
INTERVAL_S = 5
TRACK_COLUMNS = "id,t,lon,lat,alt,speed,heading"  # Of its CSV, which has no header.
TRACK_TYPES = dict(
    zip(TRACK_COLUMNS.split(","), "INT BIGINT DOUBLE DOUBLE INT DOUBLE DOUBLE".split())
)


@dataclass(frozen=True)
class Checksum:
    """Of the occupancy grid that the reports leave behind."""

    nonzero: int
    sum: int
    moment: int

    @staticmethod
    def from_json(fields: Any) -> "Checksum":
        return Checksum(fields["nonzero"], fields["sum"], fields["moment"])


@dataclass(frozen=True)
class Tracks:
    path: Path
    targets: int
    records: int  # With those that are not reports, such as messages that hold no position.
    reports: int
    checksum: Checksum

    def warm(self) -> None:
        warmed(self.path)


def warmed(path: Path) -> Path:
    """Reads the file into the page cache, from which an idle file may have been dropped."""
    buffer = bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
    return path


@contextlib.contextmanager
def _unfinished(path: Path) -> Iterator[Path]:
    """What is made there becomes `path` only once the block has ended well."""
    say(f"making {path}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).rename(path)


@contextlib.contextmanager
def _written(path: Path, command: Command) -> Iterator[Child]:
    """Saves the command's output, unless the block fails."""
    with _unfinished(path) as unfinished, started(command) as writer, unfinished.open("wb") as file:
        file.writelines(writer.chunks())
        writer.finish()
        yield writer


def cached(name: str, make: Callable[[Path], object]) -> Path:
    path = FOLDER / name
    if not path.exists():
        with _unfinished(path) as unfinished:
            make(unfinished)
    return path


def cached_folder(name: str, fill: Callable[[Path], object]) -> Path:
    def make(folder: Path) -> None:
        folder.mkdir()
        fill(folder)

    return cached(name, make)


def saved(name: str, command: Command) -> Path:
    """The command's output."""
    path = FOLDER / name
    if not path.exists():
        with _written(path, command):
            pass
    return path


def _generated(name: str, targets: int, command: Command) -> Tracks:
    path = FOLDER / name
    expected_path = path.with_suffix(".expected")
    if not (path.exists() and expected_path.exists()):
        with _written(path, command) as generator:
            expected_path.write_text(generator.log())
    expected = json.loads(expected_path.read_text())
    reports = expected["events"]
    records = expected.get("records", reports)
    return Tracks(path, targets, records, reports, Checksum.from_json(expected))


def tracks_command(targets: int, reports: int, form: str, interval_s: int) -> Command:
    return [helper("tracks"), form, targets, reports // targets, interval_s]


def tracks(targets: int, reports: int, form: str = "jsonl", interval_s: int = INTERVAL_S) -> Tracks:
    pace = "" if interval_s == INTERVAL_S else f"-{interval_s}s"
    name = f"tracks-{targets}x{reports // targets}{pace}.{form}"
    return _generated(name, targets, tracks_command(targets, reports, form, interval_s))


def feed(form: str, targets: int, messages: int) -> Tracks:
    """In a format of feeds/main.c, which the file's name does not give away."""
    rounds = messages // targets
    command = [helper("feed"), form, targets, rounds]
    return _generated(f"{form}-{targets}x{rounds}.txt", targets, command)


def compressed(plain: Tracks, program: str) -> Tracks:
    """By gzip or zstd, at its default level."""
    name = f"{plain.path.stem}.{program}"
    return replace(plain, path=saved(name, [program, "--stdout", plain.path]))


def main_tracks(settings: Settings, targets: int) -> Tracks:
    """The input of the job that Flink does too."""
    return tracks(targets, settings.choose(full=20_000_000, quick=1_000_000))
