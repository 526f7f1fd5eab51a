"""Files of reports from peers/tracks.c, made once and cached."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.processes import started
from harness.settings import CACHE, Settings, helper, say

INTERVAL_S = 5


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
    reports: int
    checksum: Checksum

    def warm(self) -> None:
        """Reads the file into the page cache, from which an idle file may have been dropped."""
        buffer = bytearray(1 << 20)
        with self.path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def _generate(path: Path, targets: int, rounds: int) -> None:
    say(f"making {path}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        unfinished = Path(folder, path.name)
        command = [helper("tracks"), "jsonl", targets, rounds, INTERVAL_S]
        with started(command) as generator, unfinished.open("wb") as file:
            file.writelines(generator.chunks())
            generator.finish()
            path.with_suffix(".expected").write_text(generator.log())
        unfinished.rename(path)


def tracks(targets: int, reports: int) -> Tracks:
    rounds = reports // targets
    path = CACHE / "inputs" / f"tracks-{targets}x{rounds}.jsonl"
    expected_path = path.with_suffix(".expected")
    if not (path.exists() and expected_path.exists()):
        _generate(path, targets, rounds)
    expected = json.loads(expected_path.read_text())
    return Tracks(path, targets, expected["events"], Checksum.from_json(expected))


def main_tracks(settings: Settings, targets: int) -> Tracks:
    """The input of the job that Flink does too."""
    return tracks(targets, settings.choose(full=20_000_000, quick=1_000_000))
