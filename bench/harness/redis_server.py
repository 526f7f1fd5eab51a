"""A private redis-server on loopback, with the stream "reports"."""

import contextlib
import io
import socket
import tempfile
from collections.abc import Iterable, Iterator

from harness.failure import Failure, require_equal
from harness.ports import free_ports
from harness.processes import run, started, wait_until

MEMORY_LIMIT = "8gb"
ADD_COMMAND = b"*5\r\n$4\r\nXADD\r\n$7\r\nreports\r\n$1\r\n*\r\n$4\r\ndata\r\n$%d\r\n%b\r\n"


class Queue:
    def __init__(self, port: int) -> None:
        self.port = port
        self.url = f"redis://127.0.0.1:{port}"
        self._client = ["redis-cli", "-h", "127.0.0.1", "-p", port]

    def is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def call(self, *command: str) -> bytes:
        return run([*self._client, "-e", *command])

    def facts(self) -> dict[str, str]:
        """What INFO says."""
        lines = self.call("INFO").decode().splitlines()
        return {name: value for name, _, value in (line.partition(":") for line in lines)}

    def fill(self, payloads: Iterable[bytes]) -> None:
        """Adds an entry for each."""
        count = 0
        with started([*self._client, "--pipe"]) as loader:
            for count, payload in enumerate(payloads, 1):
                loader.stdin.write(ADD_COMMAND % (len(payload), payload))
            loader.finish()
        require_equal("the stream's length", int(self.call("XLEN", "reports")), count)


class Client:
    """For commands too frequent to start redis-cli for each."""

    def __init__(self, stream: io.BufferedRWPair) -> None:
        self._stream = stream

    def add(self, payload: bytes) -> None:
        self._call_for_text(ADD_COMMAND % (len(payload), payload))

    def used_bytes(self) -> int:
        memory = self._call_for_text(b"INFO memory\r\n")
        return int(memory.partition(b"used_memory:")[2].split()[0])

    def _call_for_text(self, command: bytes) -> bytes:
        self._stream.write(command)
        self._stream.flush()
        if not (header := self._stream.readline()).startswith(b"$"):
            raise Failure(f"Redis answered {header!r}")
        return self._stream.read(int(header[1:]) + len(b"\r\n"))


@contextlib.contextmanager
def connected(queue: Queue) -> Iterator[Client]:
    with socket.create_connection(("127.0.0.1", queue.port), 60) as connection:
        with connection.makefile("rwb") as stream:
            yield Client(stream)


@contextlib.contextmanager
def private_queue() -> Iterator[Queue]:
    queue = Queue(free_ports(1)[0])
    with tempfile.TemporaryDirectory() as folder:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", queue.port, "--dir", folder]
        command += ["--save", "", "--maxmemory", MEMORY_LIMIT, "--logfile", "/dev/stderr"]
        with started(command) as server:
            wait_until(queue.is_listening, "redis-server", server)
            yield queue
