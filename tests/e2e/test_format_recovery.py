"""Crashes in formats whose readers remember what came before."""

import gzip
import json

import pytest

from harness import node, write_topology
from messages import ais_position, ais_static, sbs_message, sbs_position
from model import LIVE, START_MS, density, report
from recovery import OFTEN, report_cells, wait_for_length

pytest_plugins = ["recovery_fixtures"]

PLACES = [(number, number % 100, 1 + number // 100) for number in range(1000)]
ROUNDS = 400


def sbs_file():
    lines = [sbs_message(1, f"{number:06X}", START_MS, callsign="RYR1") for number, *_ in PLACES]
    lines += [sbs_position(f"{number:06X}", *place, START_MS) for number, *place in PLACES]
    return "".join(lines).encode() * ROUNDS


def nmea_file():
    """Wherever it is cut, a message is waiting for its second fragment."""
    halves = [
        ais_position(211000000 + number, *place, size=20, sequence=number % 10).splitlines(True)
        for number, *place in PLACES
    ] * ROUNDS
    firsts, seconds = zip(*halves)
    return "".join([firsts[0], *map(str.__add__, firsts[1:], seconds), seconds[-1]]).encode()


def json_file():
    objects = [json.dumps(dict(id=id, lon=lon, lat=lat), indent=1) for id, lon, lat in PLACES]
    return ('{"vehicles": [' + ",".join(objects * ROUNDS) + "]}").encode()


def gzip_file():
    return gzip.compress(nmea_file(), 1)


@pytest.mark.parametrize(
    "contents, dropped_each", [(sbs_file, 1), (nmea_file, 1), (json_file, 0), (gzip_file, 1)]
)
def test_a_served_file_is_counted_once(serve, watch, tmp_path, data, contents, dropped_each):
    def start():
        flags = ["--speed", "max", "--parallelism", 2, "--checkpoint-interval", 0.001]
        return serve("serve", path, "--data", data, *flags)

    def wait_for_more(accepted):
        status = server.wait_until(lambda now: now["finished"] or now["accepted"] > accepted)
        return status["accepted"]

    (path := tmp_path / "input").write_bytes(contents())
    server = start()
    accepted = wait_for_more(30_000)
    server.kill()
    server = start()
    wait_for_more(accepted + 30_000)
    server.crash("file.0")

    status, count = server.wait_for(finished=True, healthy=True), len(PLACES) * ROUNDS
    account = [status[name] for name in ("accepted", "rejected", "dropped")]
    assert account == [count, 0, count * dropped_each]
    cells = density([report("a", 0, *place) for _, *place in PLACES], "reports", LIVE, level=10)
    assert report_cells(watch(server)) == {cell: ROUNDS * each for cell, each in cells.items()}
    path.unlink()


@pytest.mark.parametrize(
    "messages, expected",
    [
        (
            sbs_message(1, "4CA2D6", START_MS, callsign="RYR1AB")
            + sbs_message(4, "4CA2D6", START_MS, ground_speed=420)
            + sbs_position("4CA2D6", 8, 47, START_MS + 1000),
            {"id": "4CA2D6", "lon": 8, "callsign": "RYR1AB", "ground_speed": 420},
        ),
        (
            ais_static(211000001, "NORDLICHT", destination="KIEL") + ais_position(211000001, 8, 54),
            {"id": "211000001", "lon": 8, "name": "NORDLICHT", "destination": "KIEL"},
        ),
    ],
    ids=["sbs", "nmea"],
)
def test_raw_messages_in_a_queue_build_on_those_before_a_crash(
    serve, redis_server, tmp_path, data, messages, expected
):
    out = tmp_path / "out.jsonl"
    spout = node("in", "redis", 1, "process", url=redis_server.url)
    topology = write_topology(tmp_path, [spout], [node("out", "records", 1, "process", out=out)])
    for line in messages.splitlines():
        server = serve("run", topology, "--data", data, *OFTEN)
        redis_server.add(line)
        wait_for_length(redis_server, 0)
        server.kill()
    server = serve("run", topology, "--data", data)
    server.wait_for(accepted=1, rejected=0, dropped=2)
    assert server.stop() == 0
    assert expected.items() <= json.loads(out.read_text()).items()
