"""A folder for --data, in the cache because TMPDIR may be in memory, where syncing is free."""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.failure import Failure
from harness.processes import run
from harness.settings import CACHE


@contextlib.contextmanager
def on_disk() -> Iterator[Path]:
    CACHE.mkdir(parents=True, exist_ok=True)
    if run(["stat", "--file-system", "--format", "%T", CACHE]).strip() in (b"tmpfs", b"ramfs"):
        raise Failure(f"{CACHE} is in memory; set XDG_CACHE_HOME to a folder on a disk")
    with tempfile.TemporaryDirectory(prefix="data-", dir=CACHE) as folder:
        yield Path(folder)


def whole_checkpoints(folder: Path) -> set[int]:
    """The numbers of those that it holds now."""
    numbers = set()
    for manifest in folder.glob("checkpoints/*/manifest.json"):
        with contextlib.suppress(FileNotFoundError):
            numbers.add(int(json.loads(manifest.read_bytes())["checkpoint"]))
    return numbers


def size_bytes(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total
