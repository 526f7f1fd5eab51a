"""Topology files in which the Redis spout and the grid bolt are a process each."""

import contextlib
import json
import tempfile
from collections.abc import Iterator

from harness import density
from harness.redis_server import Queue

SPOUT, GRID = "queue", "grid"
BY_ID = {"from": SPOUT, "to": GRID, "grouping": "fields", "fields": ["id"]}


def _process(name: str, component: str, **options: object) -> object:
    return dict(id=name, type=component, options=options, parallelism=1, placement="process")


@contextlib.contextmanager
def _file(**topology: object) -> Iterator[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(topology, file)
        file.flush()
        yield file.name


def draining(queue: Queue) -> contextlib.AbstractContextManager[str]:
    """Reads the whole queue, and prints the grid that harness.density checks."""
    grid = _process(GRID, "grid", area=density.AREA, size=density.SIZE, measures=["occupancy"])
    return _file(
        spouts=[_process(SPOUT, "redis", url=queue.url, drain=True)],
        bolts=[grid, {"id": "cells", "type": "raster"}],
        streams=[BY_ID, {"from": GRID, "to": "cells", "grouping": "global"}],
    )


def live(queue: Queue) -> contextlib.AbstractContextManager[str]:
    """Follows the queue, and serves the default grid."""
    return _file(
        spouts=[_process(SPOUT, "redis", url=queue.url)],
        bolts=[_process(GRID, "grid")],
        streams=[BY_ID],
    )
