"""The reports, flags and probes that tests of docs/recovery.md share."""

import json

from harness import wait_until
from model import START_MS, WORLD, jsonl, scene

GLOBE = [-180, -90, 180, 90]
REPORTS = scene(11, WORLD, 3000)[:3000]
OFTEN = ["--checkpoint-interval", 0.02]
NEVER_AGAIN = ["--checkpoint-interval", 3600]
KEEP_ALL = ["--expire", "never", "--measure", "reports"]


def report_cells(viewer):
    viewer.look(GLOBE, [1024, 512], "reports")
    return viewer.cells


def add(redis_server, first, end):
    """Ten reports to an entry, with ids that give each of several spouts its turns."""
    for at in range(first, end, 10):
        redis_server.add(jsonl(REPORTS[at : at + 10]), id=f"{START_MS + at * 5}-0")


def wait_for_length(redis_server, length, key="reports"):
    wait_until(lambda: redis_server.client.xlen(key) == length, f"{length} entries to be left")


def newest_checkpoint(data):
    manifests = data.glob("checkpoints/*/manifest.json")
    return max(manifests, key=lambda path: json.loads(path.read_text())["checkpoint"]).parent


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def in_parallel(tasks):
    """Flags for `serve`."""
    return ["--parallelism", tasks, "--readers", tasks]
