"""Ports on loopback for the servers that a benchmark starts."""

import contextlib
import socket


def free_ports(count: int) -> list[int]:
    """All are held until the last is found, so no two are the same."""
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        ports = [probe.getsockname()[1] for probe in probes]
    return ports
