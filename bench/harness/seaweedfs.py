"""A private SeaweedFS on loopback, with one bucket."""

import contextlib
import http.client
import os
import signal
from collections.abc import Iterator

from harness import conda, data_directory
from harness.failure import Failure
from harness.ports import free_ports
from harness.processes import started, wait_until
from harness.settings import BENCH, CACHE

PREFIX = CACHE / "seaweedfs"
BUCKET = "history"


def _status(port: int, method: str, path: str) -> int | None:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as client:
        try:
            client.request(method, path)
            return client.getresponse().status
        except OSError:
            return None


@contextlib.contextmanager
def private_store() -> Iterator[dict[str, str]]:
    """Gives the whole environment for a client."""
    if not conda.provide("SeaweedFS", PREFIX, "seaweedfs=4.09"):
        raise Failure("SeaweedFS is not installed")
    s3_port, filer_port, *_ = ports = free_ports(8)
    environment = {
        "PATH": os.environ["PATH"],
        "AWS_ACCESS_KEY_ID": "benchmark",
        "AWS_SECRET_ACCESS_KEY": os.urandom(16).hex(),
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3_port}",
    }

    def makes_bucket() -> bool:
        is_up = _status(s3_port, "GET", "/") is not None
        return is_up and _status(filer_port, "POST", f"/buckets/{BUCKET}/") == 201

    with data_directory.on_disk() as folder:
        command = [BENCH.parent / "tests" / "seaweedfs", PREFIX / "bin" / "weed", folder, *ports]
        with started(command, environment) as server:
            wait_until(makes_bucket, "SeaweedFS", server)
            yield environment
            server.stop(signal.SIGKILL)
