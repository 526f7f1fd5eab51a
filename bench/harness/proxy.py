"""A TCP proxy on loopback that counts what passes, whatever the protocol."""

import contextlib
import select
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

POLL_S = 0.01
MOST_CONNECTIONS = 32


@dataclass
class Traffic:
    """The totals are whole once the proxy has closed."""

    url: str
    size_bytes: int = 0  # Both ways, without TCP's own headers.
    round_trips: int = 0  # How often the server answered something new from the client.
    open_s: float = 0
    gauge_rise: float = 0  # While connections were open.
    lock: threading.Lock = field(default_factory=threading.Lock)


def _relay(client: socket.socket, server: socket.socket, traffic: Traffic) -> None:
    last_source = server
    with contextlib.suppress(ConnectionError):
        while True:
            source = select.select([client, server], [], [])[0][0]
            if not (chunk := source.recv(1 << 20)):
                return
            with traffic.lock:
                traffic.size_bytes += len(chunk)
                traffic.round_trips += source is server and last_source is client
            last_source = source
            (client if source is server else server).sendall(chunk)


@contextlib.contextmanager
def counting(port: int, gauge: Callable[[], float] = float) -> Iterator[Traffic]:
    """The gauge's rise and the time open are summed over connections, even those that overlap."""
    is_open = True

    def carry(client: socket.socket) -> None:
        start_s, start = time.monotonic(), gauge()
        with client, socket.create_connection(("127.0.0.1", port)) as server:
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            _relay(client, server, traffic)
        with traffic.lock:
            traffic.gauge_rise += gauge() - start
            traffic.open_s += time.monotonic() - start_s

    def serve() -> None:
        connections = []
        while is_open:
            if select.select([listener], [], [], POLL_S)[0]:
                connections.append(threads.submit(carry, listener.accept()[0]))
        for connection in connections:
            connection.result()

    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        ThreadPoolExecutor(1 + MOST_CONNECTIONS) as threads,
    ):
        traffic = Traffic(f"http://127.0.0.1:{listener.getsockname()[1]}")
        serving = threads.submit(serve)
        try:
            yield traffic
        finally:
            is_open = False
        serving.result()
