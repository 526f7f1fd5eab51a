"""Debian's MapServer as one lasting FastCGI process, asked with no web server in between."""

import contextlib
import os
import shutil
import socket
import struct
import tempfile
import urllib.parse
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.processes import PATIENCE_S, Child, started, wait_until

RECORD_HEAD = struct.Struct(">BBHHBx")  # Version, type, request, length and padding.
BEGIN, END, PARAMETERS, INPUT, OUTPUT = 1, 3, 4, 5, 6
AS_RESPONDER = struct.pack(">HB5x", 1, 0)
LONG_LENGTH = 1 << 31


def is_available() -> bool:
    return bool(shutil.which("mapserv") and shutil.which("spawn-fcgi"))


def _record(kind: int, content: bytes = b"") -> bytes:
    return RECORD_HEAD.pack(1, kind, 1, len(content), 0) + content


def _request(variables: Mapping[str, str]) -> bytes:
    pairs = b"".join(
        struct.pack(">II", LONG_LENGTH | len(name), LONG_LENGTH | len(value))
        + (name + value).encode("ascii")
        for name, value in variables.items()
    )
    opening = _record(BEGIN, AS_RESPONDER) + _record(PARAMETERS, pairs)
    return opening + _record(PARAMETERS) + _record(INPUT)


class MapServer:
    def __init__(self, child: Child, address: Path) -> None:
        self._child, self._address = child, address

    def get(self, map_file: Path, parameters: Mapping[str, object]) -> bytes:
        query = urllib.parse.urlencode({"map": map_file, **parameters})
        pieces = []
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answer:
            connection.settimeout(PATIENCE_S)
            connection.connect(str(self._address))
            connection.sendall(_request({"REQUEST_METHOD": "GET", "QUERY_STRING": query}))
            kind = BEGIN
            while kind != END:
                if not (head := answer.read(RECORD_HEAD.size)):
                    raise self._child.failure(f"broke off its answer to {query}")
                _, kind, _, length, padding = RECORD_HEAD.unpack(head)
                content = answer.read(length + padding)[:length]
                if kind == OUTPUT:
                    pieces.append(content)
        body = b"".join(pieces).partition(b"\r\n\r\n")[2]
        if not body or b"ExceptionReport" in body[:1000]:
            raise self._child.failure(f"answered {query} with {pieces!r}")
        return body


@contextlib.contextmanager
def private_mapserver() -> Iterator[MapServer]:
    with tempfile.TemporaryDirectory() as folder:
        address, configuration = Path(folder, "socket"), Path(folder, "mapserver.conf")
        configuration.write_text('CONFIG ENV MS_MAP_PATTERN "." END END')
        environment = {**os.environ, "MAPSERVER_CONFIG_FILE": str(configuration)}
        command = ["spawn-fcgi", "-n", "-s", address, "--", shutil.which("mapserv")]
        with started(command, environment) as child:
            wait_until(address.exists, "MapServer", child)
            yield MapServer(child, address)
