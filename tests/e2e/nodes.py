"""Nodes that share a queue, a stream for them to work on, and what one host makes of the same."""

import contextlib
import os
import random
import signal
import threading
from collections import Counter

import psutil

from fences_model import Zone, box
from fencing import logged_events, wait_for_events, write_zones
from harness import Server, free_port, run_query, run_updraft, wait_until
from model import jsonl, report
from network import Loopback
from recovery import GLOBE
from spelling import parse_lines

PARTITIONS = 6
EXPIRE_S, STEP_S = 600, 10
ZONES = [Zone(f"block {x} {y}", box(x, y, x + 7, y + 7)) for x in (0, 10, 20) for y in (0, 10)]


class Node(Server):
    def __init__(self, network, name, address, *arguments, **options):
        self.name, self.address, self._network = name, address, network
        with network.inside(name):
            super().__init__(*arguments, "--node", address, **options)

    def request(self, *arguments, **options):
        with self._network.inside(self.name):
            return super().request(*arguments, **options)

    def crash(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def pause(self):
        os.killpg(self.process.pid, signal.SIGSTOP)

    def wake_as_zombie(self):
        """Wakes its partitions' runs first, so they go on before they can learn of their loss."""
        children = psutil.Process(self.process.pid).children()
        for run in (child for child in children if child.children()):
            for process in (run, *run.children()):
                process.resume()
        wait_until(lambda: "no longer holds the lease" in self.log(), "a refused checkpoint")
        os.killpg(self.process.pid, signal.SIGCONT)


class Fleet:
    """All its nodes run one command."""

    def __init__(self, folder, *command, network=Loopback()):
        self.folder, self.command, self.network = folder, command, network
        self.key, self.nodes, self._all = folder / "cluster.key", [], []
        run_updraft("keygen", self.key)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.ExitStack() as closing:
            for node in self._all:
                closing.callback(node.close)
                print(f"--- {node.name}\n{node.log()}")
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(node.process.pid, signal.SIGCONT)

    def add(self, name, **options):
        address = f"{self.network.add(name)}:{free_port()}"
        flags = ["--key", self.key, "--data", self.folder / name]
        self._all.append(Node(self.network, name, address, *self.command, *flags, **options))
        self.nodes.append(self._all[-1])
        return self._all[-1]

    def wait_for_whole(self, even=False):
        """Until each of `nodes` has the whole map from them alone, and perhaps in even shares."""
        addresses = {node.address for node in self.nodes}

        def is_whole(status):
            held = Counter(status["partitions"])
            shares = [held[address] for address in addresses]
            return (status["healthy"] and held.keys() <= addresses
                    and (not even or max(shares) - min(shares) <= 1))

        for node in self.nodes:
            node.wait_until(is_whole, "the whole map")

    @contextlib.contextmanager
    def without(self, node):
        self.nodes.remove(node)
        yield
        self.nodes.append(node)


def voyage(steps, targets=120):
    """Lists of reports, a step apart. Some targets end, and some fall silent and expire; but none
    is near its expiry at the end, or reports again after a long gap, so no clock decides."""
    rng = random.Random(steps)
    places = {f"v{n}": (rng.uniform(0, 28), rng.uniform(0, 18)) for n in range(targets)}
    last_silence = steps - 2 * EXPIRE_S // STEP_S
    stops = {id: rng.randrange(1, last_silence) for id in rng.sample(list(places), targets // 4)}

    def wander(at, most):
        return round(min(max(at + rng.gauss(0, 0.4), 0.5), most), 5)

    for step in range(steps):
        reports = []
        for number, (id, (x, y)) in enumerate(places.items()):
            if step <= stops.get(id, steps):
                x, y = places[id] = wander(x, 28), wander(y, 18)
                ends = step == stops.get(id) and number % 2 == 0
                reports.append(report(id, step * STEP_S + number / 100, x, y, ends))
        yield reports


def serve_flags(folder):
    return ["--zones", write_zones(folder, ZONES), "--expire", EXPIRE_S, "--measure", "reports"]


class Feed:
    """Sends a voyage step by step while things go wrong, and the rest once they are over."""

    def __init__(self, url, steps):
        self.url, self.steps = url, list(voyage(steps))
        self._is_hurried = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self):
        left = list(self.steps)
        while len(left) > 1 and not self._is_hurried.wait(0.15):
            run_updraft("send", "-", "--to", self.url, stdin=jsonl(left.pop(0)))
        self._left = left

    def finish(self):
        """Returns all the reports."""
        assert self._thread.is_alive(), "the feed ran out too early"
        self._is_hurried.set()
        self._thread.join()
        run_updraft("send", "-", "--to", self.url, stdin=jsonl(sum(self._left, [])))
        return sum(self.steps, [])


def history_of(source):
    return sorted(run_query(source).records, key=lambda record: (record["t"], record["id"]))


def by_target(events):
    """Each target's events must be in order, but not those of different targets."""
    return sorted(events, key=lambda event: event["id"])


def assert_equals_one_host(fleet, reports, redis_server, watch):
    """Runs one host on the same reports, and compares every node with it."""
    data = fleet.folder / "one-host"
    run_updraft("send", "-", "--to", redis_server.url, stdin=jsonl(reports))
    with contextlib.closing(Server("serve", redis_server.url, "--data", data,
                                   *serve_flags(fleet.folder))) as one:
        one.wait_for(accepted=len(reports))
        cells, targets = one.density(), one.status()["targets"]
        viewer = watch(one)
        viewer.look(GLOBE, [1024, 512], "reports")
        report_cells = dict(viewer.cells)
    events = parse_lines(run_updraft("events", data).out)
    events = by_target({k: v for k, v in event.items() if k != "number"} for event in events)
    history = history_of(data)
    assert {"moved", "ended", "expired"} <= {event["reason"] for event in events}
    assert len(history) == len(reports) and 0 < targets == sum(cells.values())

    first_log = wait_for_events(fleet.nodes[0], len(events))
    assert by_target(first_log) == events
    for node in fleet.nodes:
        status = node.wait_until(lambda now: now["accepted"] >= len(reports) and now["healthy"])
        wait_until(lambda: node.density() == cells, "the same grid")
        assert wait_for_events(node, len(events)) == first_log
        wait_until(lambda: int(node.get("/api/history/query?count=true")) >= len(history))
        assert history_of(fleet.folder / node.name) == history
        # Only an entry that its writer had to send again counts twice.
        if status["accepted"] == len(reports):
            with fleet.network.inside(node.name):
                viewer = watch(node)
            viewer.look(GLOBE, [1024, 512], "reports")
            viewer.wait_for_cells(report_cells)
    assert logged_events(fleet.nodes[0]) == first_log
    return status["accepted"] - len(reports)
