"""A private PostgreSQL with PostGIS, from Debian, on a socket in a temporary folder."""

import contextlib
import os
import re
import shutil
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.failure import Failure
from harness.processes import run, started, wait_until

AS_POSTGRES = "setpriv --reuid postgres --regid postgres --clear-groups --pdeathsig QUIT".split()
SETTINGS = {
    "listen_addresses": "",
    "shared_buffers": "1GB",
    "work_mem": "256MB",
    "maintenance_work_mem": "512MB",
    "fsync": "off",
    "autovacuum": "off",
    "jit": "off",
    "random_page_cost": "1.1",
}


def find_programs() -> Path | None:
    for control in sorted(Path("/usr/share/postgresql").glob("*/extension/postgis.control")):
        return Path("/usr/lib/postgresql", control.parents[1].name, "bin")
    return None


class Database:
    def __init__(self, programs: Path, folder: str) -> None:
        self._client = [programs / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-h", folder]
        self.connection = f"host={folder} user=bench dbname=postgres"

    def run(self, *statements: str) -> list[tuple[float, str]]:
        """Each one's seconds and output, in one session that has loaded PostGIS."""
        script = ["LOAD 'postgis-3'", r"\timing on", *statements]
        options = [word for statement in script for word in ("-c", statement)]
        command = [*self._client, "-U", "bench", "postgres", *options]
        output = run(command, {**os.environ, "LC_ALL": "C"}).decode()
        found = re.findall(r"(.*?)Time: ([\d.]+) ms[^\n]*\n", output, re.DOTALL)
        if len(found) != len(statements):
            raise Failure(f"psql answered {output}")
        return [(float(time_ms) / 1000, rows.strip()) for rows, time_ms in found]


@contextlib.contextmanager
def private_database(programs: Path) -> Iterator[Database]:
    with tempfile.TemporaryDirectory() as folder:
        user = []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "postgres")
            user = AS_POSTGRES
        data = ["-D", f"{folder}/data"]
        run([*user, programs / "initdb", *data, "-U", "bench", "-A", "trust", "--no-sync"])
        settings = [f"--{name}={value}" for name, value in SETTINGS.items()]
        with started([*user, programs / "postgres", *data, "-k", folder, *settings]) as server:
            state = Path(folder, "data", "postmaster.pid")
            wait_until(lambda: state.exists() and "ready" in state.read_text(), "PostGIS", server)
            database = Database(programs, folder)
            database.run("CREATE EXTENSION postgis")
            yield database
            server.stop(signal.SIGQUIT)
