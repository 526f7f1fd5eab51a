"""The size in a history of real files, from the folder that UPDRAFT_SAMPLES names."""

import os
from collections.abc import Iterator
from pathlib import Path

from harness import data_directory, history
from harness.processes import run
from harness.settings import UPDRAFT, Settings, say
from harness.table import Peer, Row

# Those with thousands of reports. In others, the manifest would be most of the figure.
SAMPLES = [
    "aircraft/opensky_states_all_2021.json",
    "aircraft/switzerland_2018-08-01.csv",
    "ships/dma_stream_2010.nmea",
    "ships/marinecadastre_nyharbor_2020.csv",
    "ships/suez_2021_bom_dayfirst.csv",
    "vehicles/austin_bus_2015-03-08.csv",
    "vehicles/austin_bus_2016-02-07.csv",
]


def _row(path: Path) -> Row:
    with data_directory.on_disk() as data:
        run([UPDRAFT, "import", path, "--data", data])
        run([UPDRAFT, "verify", data])
        rows, size = history.count(data), history.bytes_per_row(data)
    peer = Peer("the file in zstd 9", len(run(["zstd", "-9", "--stdout", path])) / rows)
    return Row(f"history-samples, {path.name}, {rows:,} rows", size, "bytes a row", peer)


def measure(_settings: Settings) -> Iterator[Row]:
    if folder := os.environ.get("UPDRAFT_SAMPLES"):
        yield from (_row(Path(folder, name)) for name in SAMPLES)
    else:
        say("skipped, because UPDRAFT_SAMPLES is not set")
