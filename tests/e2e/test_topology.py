"""Topology files: what `check` says of them, and how they run."""

import json

import pytest
from PIL import Image

from consumers import SECRET, Receiver
from feeds import read_line
from harness import PATIENCE_S, ROOT, node, stream, write_topology
from model import WORLD, Grid, density, jsonl, report, scene
from network import free_ports

EXAMPLES = ROOT / "examples"
SPOUT, GRID, SINK = node("in", "redis"), node("grid", "grid", 2), node("out", "records")
FILE = node("in", "file", path="-")
LINK = stream("in", "grid")

# The spouts, bolts and streams, and what the message must say.
FAULTY = {
    "an unknown key": ([{**SPOUT, "threads": 2}], [GRID], [LINK], ['"threads"', "parallelism"]),
    "an unknown type": ([SPOUT], [node("grid", "gird")], [LINK], ["gird", "raster", "bolts[0]"]),
    "a bolt among the spouts": ([GRID], [SINK], [], ["spouts[0]", "redis"]),
    "an unknown option": (
        [SPOUT], [node("grid", "grid", expiry=5)], [LINK], ['"expiry"', "expire", '"grid"']),
    "a missing option": ([node("in", "file")], [GRID], [LINK], ["path", "missing"]),
    "a missing id": ([{"type": "redis"}], [GRID], [], ["spouts[0]", "id"]),
    "an id used twice": ([SPOUT], [GRID, GRID], [LINK], ["bolts[1]", "twice"]),
    "no tasks": ([node("in", "redis", 0)], [GRID], [LINK], ["parallelism", "64"]),
    "half a task": ([node("in", "redis", 1.5)], [GRID], [LINK], ["parallelism", "1.5"]),
    "a bad placement": ([node("in", "redis", 1, "host")], [GRID], [LINK], ["host", "thread"]),
    "a bad size": ([SPOUT], [node("grid", "grid", size="0x5")], [LINK], ["size", "0x5"]),
    "a bad area": ([SPOUT], [node("grid", "grid", area=[0, 5, 1, 4])], [LINK], ["area", "south"]),
    "a bad measure": (
        [SPOUT], [node("grid", "grid", measures=["heat"])], [LINK], ["heat", "occupancy"]),
    **{f"{bolt['type']} behind readers that lose the order":
       ([node("in", "redis", 2)], [bolt], [stream("in", "it")], ['"it"', "use one reader"])
       for bolt in [node("it", "window", size=1), node("it", "clean", max_speed="60kn"),
                    node("it", "grid", measures="seconds")]},
    "a bad flag": ([node("in", "redis", drain="maybe")], [GRID], [LINK], ["drain", "true"]),
    "an unset variable": (
        [node("in", "file", path="${UPDRAFT_UNSET}")], [GRID], [LINK], ["path", "UPDRAFT_UNSET"]),
    "a dangling stream": ([SPOUT], [GRID], [stream("in", "grd")], ["streams[0]", "grd", "grid"]),
    "a bolt with no input": ([SPOUT], [GRID, SINK], [LINK], ['"out"', "no stream"]),
    "a spout with no output": (
        [SPOUT, node("idle", "redis")], [GRID], [LINK], ['"idle"', "no stream"]),
    "no spouts": ([], [GRID], [], ["spouts"]),
    "a stream listed twice": ([SPOUT], [GRID], [LINK, LINK], ["twice"]),
    "a stream into a spout": (
        [SPOUT, node("more", "redis")], [GRID], [LINK, stream("more", "in")], ["spout"]),
    "a cycle": (
        [FILE], [node("a", "replay"), node("b", "replay")],
        [stream("in", "a"), stream("a", "b"), stream("b", "a")], ["cycle", "a -> b -> a"]),
    "a bad grouping": ([SPOUT], [GRID], [{**LINK, "grouping": "random"}], ["random", "shuffle"]),
    "fields left out": ([SPOUT], [GRID], [{**LINK, "grouping": "fields"}], ['"fields"']),
    "a grouping that splits a target": (
        [SPOUT], [GRID], [{**LINK, "grouping": "shuffle"}], ["one task", '["id"]']),
    "a grouping that counts twice": (
        [SPOUT], [node("grid", "grid", 2, measures="reports")], [{**LINK, "grouping": "all"}],
        ["once per task"]),
    "a raster of reports": ([SPOUT], [node("grid", "raster")], [LINK], ["grid bolt"]),
    "a replay that would never start": ([SPOUT], [node("grid", "replay")], [LINK], ["must end"]),
    "two readers of one pipe": ([{**FILE, "parallelism": 2}], [GRID], [LINK], ["parallelism"]),
}


@pytest.mark.parametrize("spouts, bolts, streams, words", FAULTY.values(), ids=FAULTY)
def test_check_names_the_file_the_place_and_the_choices(
    updraft, tmp_path, spouts, bolts, streams, words
):
    write_topology(tmp_path, spouts, bolts, streams)
    result = updraft("check", "topology.json", status=2, cwd=tmp_path)
    assert [word for word in ["topology.json", *words] if word not in result.err] == []
    assert result.out == ""


@pytest.mark.parametrize(
    "text, cause",
    [
        ('{"spouts": [],\n "bolts": [,]}', "line 2"),
        ("", "invalid JSON"),
        ("[]", "object"),
        ('{"spouts": [], "nodes": []}', '"nodes"'),
        ('{"spouts": [], "spouts": []}', "twice"),
        ('{"spouts": [7], "bolts": [], "streams": []}', "spouts[0]"),
        ('{"spouts": [], "bolts": [], "streams": [{"from": "a", "to": "b"}]}', "streams[0]"),
    ],
)
@pytest.mark.parametrize("command", ["check", "run"])
def test_a_file_that_is_no_topology(updraft, tmp_path, command, text, cause):
    (tmp_path / "file.json").write_text(text)
    assert cause in updraft(command, "file.json", status=2, cwd=tmp_path).err


def test_check_prints_the_graph(updraft):
    assert updraft("check", EXAMPLES / "queue-heatmap.json").out.splitlines() == [
        "spout queue (redis): 2 processes",
        "  -> grid, grouping fields: id",
        "bolt grid (grid): 2 processes",
    ]


@pytest.mark.parametrize("bolts, verdict", [
    ([("filter", dict(filter="lon > 0"))], "anyhow"),
    ([("join", dict(right="zones.csv"))], "anyhow"),
    ([("join", dict(right="zones.csv", on=["name"], how="left"))], "anyhow"),
    ([("join", dict(right="zones.csv", on=["id"], how="full"))], "never"),
    ([("join", dict(right="zones.csv", per_right=True))], "never"),
    ([("tracks", {})], "by id"),
    ([("reduce", dict(by=["name", "id"]))], "by id"),
    ([("map", dict(set=["id=name"])), ("tracks", {})], "never"),
    ([("reduce", dict(by=["name"]))], "never"),
    ([("grid", {})], "never"),
    ([("stats", {})], "never"),
])
def test_check_says_how_a_pipe_can_be_shared(updraft, tmp_path, bolts, verdict):
    (tmp_path / "zones.csv").write_text('id,name,wkt\n1,a,"POLYGON((0 0,1 0,1 1,0 0))"\n')
    nodes = [FILE, *(node(kind, kind, **options) for kind, options in bolts), SINK]
    streams = [stream(one["id"], other["id"]) for one, other in zip(nodes, nodes[1:])]
    path = write_topology(tmp_path, nodes[:1], nodes[1:], streams)
    assert updraft("check", path, cwd=tmp_path).out.endswith(f"piped input: {verdict}\n")


def test_variables_come_from_the_environment(updraft, tmp_path):
    spout = node("in", "file", "${TASKS}", path="${NAME}.${UPDRAFT_UNSET:-csv}")
    topology = write_topology(tmp_path, [spout], [node("out", "records", out="$${NAME}.csv")])
    (tmp_path / 'a"b.csv').write_text("lon,lat\n1,2\n")
    env = {"TASKS": "3", "NAME": 'a"b'}
    assert "3 threads" in updraft("check", topology, env=env, cwd=tmp_path).out
    updraft("run", topology, env=env, cwd=tmp_path)
    assert (tmp_path / "${NAME}.csv").read_text() == "id,t,lon,lat\n,,1,2\n"


ROWS = 40_000


@pytest.fixture
def serve_rows(serve, tmp_path):
    """Serves a file of ten batches through three tasks, and returns the final status."""

    def run(placement="thread", **grouping):
        rows = (f"t{i % 1000},{i % 100},0,{['1.5', '1.50'][i % 2]}\n" for i in range(ROWS))
        (tmp_path / "rows.csv").write_text("id,lon,lat,same\n" + "".join(rows))
        spout = node("in", "file", path=tmp_path / "rows.csv")
        bolt = node("grid", "grid", 3, placement, measures="reports")
        streams = [stream("in", "grid", **grouping)]
        return serve("run", write_topology(tmp_path, [spout], [bolt], streams))

    return run


def tasks_by_name(server):
    return {task["name"]: task for task in server.wait_for(finished=True)["tasks"]}


@pytest.mark.parametrize(
    "grouping, busy_tasks",
    [
        ({"grouping": "shuffle"}, 3),
        ({"grouping": "global"}, 1),
        ({"grouping": "fields", "fields": ["id"]}, 3),
        ({"grouping": "fields", "fields": ["lon"]}, 3),
        ({"grouping": "fields", "fields": ["lat"]}, 1),
        ({"grouping": "fields", "fields": ["same"]}, 1),
        ({"grouping": "fields", "fields": ["absent"]}, 1),
        ({"grouping": "fields", "fields": ["same", "id"]}, 3),
    ],
    ids=str,
)
def test_groupings_share_out_each_record_once(serve_rows, grouping, busy_tasks):
    tasks = tasks_by_name(serve_rows(**grouping))
    shares = [tasks[f"grid.{i}"]["consumed"] for i in range(3)]
    assert sum(shares) == ROWS
    assert sum(share > 0 for share in shares) == busy_tasks
    assert shares[0] or grouping["grouping"] != "global"


def test_grouping_all_reaches_a_single_task(updraft, tmp_path):
    bolts, streams = [node("out", "records", count=True)], [stream("in", "out", grouping="all")]
    topology = write_topology(tmp_path, [FILE], bolts, streams)
    assert updraft("run", topology, stdin="lon,lat\n1,2\n3,4\n").out == "2\n"


@pytest.mark.parametrize("placement, processes", [("thread", 1), ("process", 4)])
def test_placement_decides_the_processes(serve_rows, placement, processes):
    tasks = tasks_by_name(serve_rows(placement))
    assert len({task["pid"] for name, task in tasks.items() if name != "web"}) == processes


def test_a_task_that_is_killed_is_named_and_starts_again(serve_rows):
    server = serve_rows("process")
    server.wait_for(finished=True)
    server.crash("grid.1")
    assert server.wait_for(finished=True)["received"] == ROWS
    assert "grid.1" in server.log()


def test_a_grids_cells_are_records_too(updraft, tmp_path):
    grid = node("grid", "grid", area=[0, 0, 4, 4], size="4x4", measures=["seconds"])
    bolts = [grid, node("out", "records", format="jsonl")]
    topology = write_topology(tmp_path, [FILE], bolts, [LINK, stream("grid", "out")])
    result = updraft("run", topology, stdin=jsonl([report("a", 0, 1, 2), report("a", 2.5, 0, 0)]))
    assert json.loads(result.out) == {"column": 1, "row": 2, "weight": 2.5}


def run_file_to_picture(request, path, reports):
    folder = request.getfixturevalue("tmp_path")
    result = request.getfixturevalue("updraft")("run", path, stdin=jsonl(reports), cwd=folder)
    assert int(result.out) == len(reports)
    alphas = Image.open(folder / "targets.png").convert("RGBA").getchannel("A").tobytes()
    lit = {(i % 1024, 511 - i // 1024) for i, alpha in enumerate(alphas) if alpha}
    assert lit == set(density(reports, "targets", Grid.around(reports, 1024, 512)))


def run_queue_heatmap(request, path, reports):
    redis_server = request.getfixturevalue("redis_server")
    reports = [each._replace(t=None) for each in reports]
    redis_server.add(jsonl(reports))
    server = request.getfixturevalue("serve")("run", path, env={"REDIS_URL": redis_server.url})
    server.wait_for(accepted=len(reports))
    assert server.density() == density(reports, "occupancy", WORLD)


def run_two_hosts(request, path, reports):
    fixture = request.getfixturevalue
    for host in ("centre", "edge"):
        public_key = fixture("updraft")("keygen", fixture("tmp_path") / host).out.strip()
        fixture("monkeypatch").setenv(f"{host.upper()}_KEY", public_key)
        fixture("monkeypatch").setenv(f"{host.upper()}_ADDRESS", f"127.0.0.1:{free_ports()}")
    fixture("monkeypatch").setenv("REDIS_URL", fixture("redis_server").url)
    reports = [each._replace(t=None) for each in reports]
    fixture("redis_server").add(jsonl(reports))
    edge = fixture("background")("run", path, "--host=edge", "--key", fixture("tmp_path") / "edge")
    server = fixture("serve")("run", path, "--host=centre", "--key", fixture("tmp_path") / "centre")
    server.wait_for(accepted=len(reports))
    assert server.density() == density(reports, "occupancy", WORLD)
    assert (server.stop(), edge.wait(PATIENCE_S)) == (0, 0)


def run_fence_webhook(request, path, _):
    redis_server = request.getfixturevalue("redis_server")
    places = [(2.55, 49.01), (7, 45), (12.25, 41.8)]
    redis_server.add(jsonl([report("a", 3000 * i, *place) for i, place in enumerate(places)]))
    with Receiver() as receiver:
        env = {"REDIS_URL": redis_server.url, "WEBHOOK_URL": receiver.url, "WEBHOOK_SECRET": SECRET}
        server = request.getfixturevalue("serve")("run", path, env=env, cwd=ROOT)
        server.wait_for(accepted=len(places))
        assert server.stop() == 0
        assert [event["zone"] for event in receiver.events] == ["paris", "rome"]
        assert [id for _, id in receiver.attempts] == [each["event_id"] for each in receiver.events]


def run_busiest_airspaces(request, path, _):
    places = {"Alps": (10, 45), "Rhine": (8, 50), "Gulf": (50, 25), "Iberia": (-4, 40), "": (0, 0)}
    crowds = [{"Alps": 4, "Rhine": 2, "Gulf": 3, "Iberia": 2, "": 9}, {"Rhine": 1}]
    redis_server = request.getfixturevalue("redis_server")
    for seconds in (400, 999, 1000):  # Ten minutes start at 400.
        redis_server.add(jsonl(report(f"{name}{n}", seconds, *places[name])
                               for name, count in crowds[seconds // 1000].items()
                               for n in range(count)))
    redis_server.add(report("outside", 1720, 0, 0).line())
    request.getfixturevalue("monkeypatch").setenv("REDIS_URL", redis_server.url)
    request.getfixturevalue("monkeypatch").chdir(ROOT)
    process = request.getfixturevalue("background")("run", path, "--port", 0)
    rows = [json.loads(read_line(process.stdout)) for _ in range(4)]
    assert [(row["window_start"][11:16], row["airspace_name"], row["aircraft"], row["reports"])
            for row in rows] == [("22:20", "Alps", 4, 8), ("22:20", "Gulf", 3, 6),
                                 ("22:20", "Iberia", 2, 4), ("22:30", "Rhine", 1, 1)]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.json")), ids=lambda path: path.name)
def test_every_example_passes_check_and_runs(request, updraft, path):
    updraft("check", path, cwd=ROOT)
    runs = {
        "busiest-airspaces": run_busiest_airspaces,
        "fence-webhook": run_fence_webhook,
        "file-to-picture": run_file_to_picture,
        "queue-heatmap": run_queue_heatmap,
        "two-hosts": run_two_hosts,
    }
    runs[path.stem](request, path, scene(7, WORLD, 2000))
