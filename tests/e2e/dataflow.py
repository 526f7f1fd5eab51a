"""What the tests of dataflow operators share: random records, SQLite, and ways to run a job."""

import contextlib
import json
import random
import sqlite3
import subprocess

import psutil

from harness import BINARY, PATIENCE_S, node, run_updraft, stream, wait_until, write_topology
from spelling import json_lines

SHAPES = [(1, "thread"), (4, "thread"), (4, "process")]  # Parallelism and placement.


def skewed(rng, count):
    """A whole number below `count`; small ones are far more common."""
    return int(count * rng.random() ** 4)


def random_records(seed, count, keys=200):
    """`n` numbers them. `k` and `word` are skewed keys, `v` is whole and `x` has two places.

    Any but `n` may be null or absent.
    """
    rng = random.Random(seed)
    records = []
    for n in range(count):
        word = skewed(rng, keys)
        fields = {"k": skewed(rng, keys), "word": f"w{word}" + "é-long" * (word % 3),
                  "v": rng.randint(-1000, 1000), "x": rng.randint(-99999, 99999) / 100}
        records.append({"n": n})
        for name, value in fields.items():
            if (luck := rng.random()) > 0.03:
                records[-1][name] = value if luck > 0.08 else None
    return records


def plain_spout(folder, id, records, parallelism=1, placement="thread"):
    """Writes the records to a file, and returns the spout that reads it."""
    path = folder / f"{id}.jsonl"
    path.write_text(json_lines(records))
    return node(id, "file", parallelism, placement, path=path, plain=True)


def sql(query, **tables):
    """SQLite's answer as dicts. Each table is a list of dicts; columns have no affinity."""
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        for table, records in tables.items():
            names = list({name: None for record in records for name in record})
            columns = ", ".join(f'"{name}"' for name in names)
            database.execute(f'CREATE TABLE "{table}" ({columns})')
            database.executemany(f'INSERT INTO "{table}" VALUES ({", ".join("?" * len(names))})',
                                 ([record.get(name) for name in names] for record in records))
        return [dict(row) for row in database.execute(query)]


def comparable(records):
    """Without nulls, and with numbers to 12 digits, so that two engines' records can be equal."""

    def plain(value):
        return float(f"{value:.12g}") + 0.0 if type(value) in (int, float) else value

    return [{name: plain(value) for name, value in record.items() if value is not None}
            for record in records]


def unordered(records):
    """The same, for records whose order is not promised."""
    return sorted(json.dumps(record, sort_keys=True) for record in comparable(records))


def write_job(folder, spouts, bolts, streams=None):
    """Returns a topology file in which the last bolt's records go to out.jsonl.

    Without streams, the spouts feed the first bolt, and each bolt the next.
    """
    if streams is None:
        streams = [stream(spout["id"], bolts[0]["id"]) for spout in spouts]
        streams += [stream(a["id"], b["id"]) for a, b in zip(bolts, bolts[1:])]
    sink = node("out", "records", out=folder / "out.jsonl")
    (folder / "out.jsonl").unlink(missing_ok=True)
    return write_topology(folder, spouts, [*bolts, sink],
                          [*streams, stream(bolts[-1]["id"], "out")])


def read_output(folder):
    """The whole lines that are in out.jsonl so far."""
    path = folder / "out.jsonl"
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def run_job(folder, spouts, bolts, streams=None, **options):
    """Runs input that ends, and returns the records. The options are those of run_updraft()."""
    run_updraft("run", write_job(folder, spouts, bolts, streams), **options)
    return read_output(folder)


def run_job_with_a_kill(folder, spouts, bolts, streams=None, seed=0):
    """As run_job(), but one worker gets SIGKILL. A job that ends before that is run again."""
    rng = random.Random(seed)

    def attempt():
        command = [BINARY, "run", write_job(folder, spouts, bolts, streams)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
            supervisor = psutil.Process(job.pid)
            with contextlib.suppress(psutil.NoSuchProcess, IndexError):
                wait_until(lambda: job.poll() is not None or supervisor.children(), "a worker")
                rng.choice(supervisor.children()).kill()
            try:
                log = job.communicate(timeout=PATIENCE_S)[1].decode()
            finally:
                job.kill()
        assert job.returncode == 0, log
        return "starting again" in log

    wait_until(attempt, "a kill to land")
    return read_output(folder)


def refusal(folder, spouts, bolts, streams=None):
    """What `check` says of a job that it must refuse."""
    return run_updraft("check", write_job(folder, spouts, bolts, streams), status=2).err
