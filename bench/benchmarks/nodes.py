"""What sharing a queue among nodes costs: CPU a report, traffic, and the time to take over."""

import json
import re
import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from harness import data_directory
from harness.live import Server, feeding, take_counts
from harness.ports import free_ports
from harness.processes import run, started, wait_until
from harness.redis_server import Queue, private_queue
from harness.settings import UPDRAFT, Settings, helper
from harness.table import Peer, Row, at_most
from harness.usage import ProcessorMeter

PARTITIONS = 6
AREA = [-120, -60, -80, -20]  # An ocean, where flights spread out.
VIEW = json.dumps({"area": AREA, "size": [1024, 1024]})


@dataclass(frozen=True)
class Site:
    """One host with no --node has no ports."""

    queue: Queue
    servers: list[Server]
    ports: list[int]

    def is_even(self) -> bool:
        statuses = [server.status() for server in self.servers]
        shares = Counter(statuses[0].get("partitions", [None]))
        return (
            all(status["healthy"] for status in statuses)
            and len(shares) == len(self.servers)
            and max(shares.values()) - min(shares.values()) <= 1
        )

    def link_bytes(self) -> int:
        """Both ways, on all connections between the nodes."""
        sockets = b"".join(run(["ss", "-tinH", f"sport = :{port}"]) for port in self.ports)
        return sum(map(int, re.findall(rb"bytes_(?:sent|received):(\d+)", sockets)))

    def redis_use(self) -> tuple[float, int]:
        """Its CPU seconds, and the bytes that it has received and sent."""
        facts = self.queue.facts()
        return (
            float(facts["used_cpu_sys"]) + float(facts["used_cpu_user"]),
            int(facts["total_net_input_bytes"]) + int(facts["total_net_output_bytes"]),
        )


@dataclass(frozen=True)
class Use:
    reports_per_s: float
    own_ns: float  # These three are for each report.
    redis_ns: float
    redis_bytes: float
    link_bytes_per_s: float
    frame_bytes_per_s: float


@contextmanager
def _site(node_count: int) -> Iterator[Site]:
    with private_queue() as queue, data_directory.on_disk() as data, ExitStack() as stack:
        ports = free_ports(node_count)
        run([UPDRAFT, "keygen", data / "key"])
        queue.url += f"?partitions={PARTITIONS}" if ports else ""
        flags: list[list[object]] = [
            ["--data", data / str(port), "--node", f"127.0.0.1:{port}", "--key", data / "key"]
            for port in ports
        ] or [["--data", data / "host"]]
        children = [
            stack.enter_context(started([UPDRAFT, "serve", queue.url, "--port", 0, *each]))
            for each in flags
        ]
        site = Site(queue, list(map(Server, children)), ports)
        wait_until(site.is_even, "even shares", *children)
        yield site


def _flights(
    site: Site, targets: int, interval_s: float, speed: float = 1
) -> AbstractContextManager[None]:
    options = ["--interval", interval_s, "--speed", speed, "--area", ",".join(map(str, AREA))]
    return feeding(site.servers[0], site.queue, targets, *options)


def _use(settings: Settings, node_count: int, interval_s: float, speed: float = 1) -> Use:
    """With one viewer, of the first node."""
    targets = settings.choose(full=100_000, quick=10_000)
    with _site(node_count) as site, _flights(site, targets, interval_s, speed):
        first = site.servers[0]
        with started([helper("viewers"), first.port, 1, VIEW]) as viewer:
            take_counts(viewer)  # It answers once it is connected.
            time.sleep(1)
            take_counts(viewer)
            meters = [ProcessorMeter(server.child) for server in site.servers]
            start_s, link = time.monotonic(), site.link_bytes()
            accepted = first.status()["accepted"]
            redis_s, redis_bytes = site.redis_use()
            time.sleep(settings.choose(full=20, quick=2))
            own_s = sum(meter.used_s() for meter in meters)
            reports, link = first.status()["accepted"] - accepted, site.link_bytes() - link
            seconds, (redis_end_s, redis_end_bytes) = time.monotonic() - start_s, site.redis_use()
            return Use(
                reports / seconds,
                own_s / reports * 1e9,
                (redis_end_s - redis_s) / reports * 1e9,
                (redis_end_bytes - redis_bytes) / reports,
                link / seconds,
                take_counts(viewer)["frame_bytes"] / seconds,
            )


def _takeover(targets: int) -> Iterator[Row]:
    with _site(3) as site, _flights(site, targets, targets / 1e6):
        time.sleep(5)
        name = f"nodes, {targets:,} targets"
        yield Row(f"{name}: Redis's memory", int(site.queue.facts()["used_memory"]) / 1e6, "MB")
        start_s = time.monotonic()
        site.servers.pop().child.stop(signal.SIGKILL)
        wait_until(site.is_even, "the whole map")
        seconds = time.monotonic() - start_s
        yield Row(f"{name}: whole after kill -9", seconds, "s", target=at_most(10))


def measure(settings: Settings) -> Iterator[Row]:
    host, one, three = (_use(settings, count, 0.1) for count in (0, 1, 3))
    bound = at_most(1.5, times_peer=True)
    name = f"3 nodes at {three.reports_per_s / 1e6:.2f} M/s"
    for peer, use in (("one node", one), ("one host", host)):
        yield Row(f"{name}: CPU a report", three.own_ns, "ns", Peer(peer, use.own_ns), bound)
        with_redis = Peer(peer, use.own_ns + use.redis_ns)
        yield Row(f"{name}: with Redis's", three.own_ns + three.redis_ns, "ns", with_redis, bound)
    alone = Peer("one host", host.redis_bytes)
    yield Row(f"{name}: Redis's traffic", three.redis_bytes, "bytes", alone)

    slow, fast = _use(settings, 3, 1), _use(settings, 3, 1, speed=10)
    usual = Peer(f"at {slow.reports_per_s / 1e6:.2f} M/s", slow.link_bytes_per_s / 1e3)
    yield Row(f"{name}: between nodes", three.link_bytes_per_s / 1e3, "KB/s", usual, bound)
    name = "3 nodes, ten times the speed"
    yield Row(f"{name}: between nodes", fast.link_bytes_per_s / 1e3, "KB/s", usual)
    frames = Peer(usual.name, slow.frame_bytes_per_s / 1e3)
    yield Row(f"{name}: frames", fast.frame_bytes_per_s / 1e3, "KB/s", frames)
    for targets in settings.target_counts:
        yield from _takeover(targets)
