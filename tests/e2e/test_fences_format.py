"""Fences that an earlier build saved must keep resuming, with the same event ids.

stored/fences-1 is what write_fixture() left: open visits, a crossing within its margin, a tie,
waiting reports, edits of zones, and the events so far. Its input must never change.
"""

import pathlib
import shutil

import pytest

from fences_model import Circle, Fix, Line, Zone, box, check_invariants
from fencing import (counts, fences_over, logged_events, put, remove, wait_for_events, write_zones,
                     zone_names)
from model import jsonl
from recovery import OFTEN

STORED = pathlib.Path(__file__).parent / "stored"
KEPT = [Zone("square", box(0, 0, 1, 1), dwell=150),
        Zone("wire", Line([(0.6, 0), (0.6, 1)]), margin=50_000)]
IN_FILE = [*KEPT, Zone("removed", box(0, 0, 2, 2)), Zone("changed", box(8, 8, 9, 9))]
EDITED = [Zone("changed", box(1.2, 0, 2, 1), filter="alt > 1000"),
          Zone("added", Circle((0.5, 0.5), 30_000))]
IDS = ["a", "367000140", "123e4567-e89b-12d3-a456-426614174000"]
JUDGED = [Fix(id, s, lon, 0.5) for s, lon in [(0, 0.5), (10, 0.7), (10, 0.71)] for id in IDS]
WAITING = [Fix(id, 200, 1.5, 0.5, 2000) for id in IDS]


def start(serve, folder, data, parallelism):
    return serve("serve", "--zones", write_zones(folder, IN_FILE), "--data", data, "--no-history",
                 "--lateness", 100, "--parallelism", parallelism, *OFTEN)


def post(server, fixes):
    assert server.request("/api/reports", jsonl(fixes).encode())[0] == 200


def write_fixture(serve, folder, data):
    server = start(serve, folder, data, 2)
    remove(server, "removed")
    for zone in EDITED:
        put(server, zone)
    post(server, JUDGED + WAITING)
    wait_for_events(server, 3 * len(IDS))
    server.kill()


@pytest.mark.parametrize("stored", [None, *sorted(STORED.glob("fences-*"))],
                         ids=lambda stored: stored.name if stored else "of this build")
def test_saved_fences_resume(serve, tmp_path, stored):
    data = tmp_path / "data"
    if stored:
        shutil.copytree(stored, data)
    else:
        write_fixture(serve, tmp_path, data)
    server = start(serve, tmp_path, data, 3)
    assert zone_names(server) == ["added", "changed", "square", "wire"]
    assert counts(server) == {"added": 3, "changed": 0, "square": 3, "wire": 0}
    assert len(logged_events(server)) == 3 * len(IDS)

    later = [*JUDGED[3:], *(Fix(id, 190, 0.9, 0.5) for id in IDS), Fix("clock", 400, 50, 50)]
    post(server, later)
    expected = fences_over(tmp_path, KEPT + EDITED, JUDGED + WAITING + later).events
    events = wait_for_events(server, len(expected))
    assert sorted(events, key=lambda event: event["id"]) == sorted(
        expected, key=lambda event: event["id"])
    assert check_invariants(events) == {"changed": 3}
