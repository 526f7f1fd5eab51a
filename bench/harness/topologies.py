"""Topology files."""

import contextlib
import itertools
import json
import tempfile
from collections.abc import Iterator
from typing import Any

from harness import density
from harness.redis_server import Queue

SPOUT, GRID = "queue", "grid"
BY_ID = {"from": SPOUT, "to": GRID, "grouping": "fields", "fields": ["id"]}

Node = dict[str, object]


def node(name: str, component: str, tasks: int = 1, **options: object) -> Node:
    return {"id": name, "type": component, "parallelism": tasks, "options": options}


def _process(name: str, component: str, **options: Any) -> Node:
    return {**node(name, component, **options), "placement": "process"}


@contextlib.contextmanager
def _file(**topology: object) -> Iterator[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(topology, file, default=str)
        file.flush()
        yield file.name


def in_a_row(spouts: list[Node], *bolts: Node) -> contextlib.AbstractContextManager[str]:
    """The spouts feed the first bolt, and each bolt the next."""
    ends = [*((spout, bolts[0]) for spout in spouts), *itertools.pairwise(bolts)]
    streams = [{"from": source["id"], "to": target["id"]} for source, target in ends]
    return _file(spouts=spouts, bolts=bolts, streams=streams)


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
