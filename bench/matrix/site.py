"""Runs jobs on one input, and makes what they need only when one does."""

import contextlib
import functools
import itertools
import json
import shlex
import shutil
import sys
import urllib.parse
from pathlib import Path

from harness import data_directory, examples, inputs, live, redis_server, usage
from harness.processes import run, wait_until
from harness.settings import UPDRAFT
from harness.usage import Cost
from matrix.jobs import Bolt, Client, Job, Pair, Request, Run
from matrix.shapes import Input

HEAD_SHARE = 40  # A request's body has a limit, so it gets only a part of the reports.
MOST_HEAD_REPORTS = 100_000


class Site(contextlib.ExitStack):
    def __init__(self, reports: Input) -> None:
        super().__init__()
        self._input, self._words = reports, reports.words
        self._folder = self.enter_context(data_directory.on_disk())
        self._scratch = self._folder / "scratch"
        self._lasting_one_job = contextlib.ExitStack()

    def __getitem__(self, word: str) -> object:
        """What a name in braces stands for."""
        if word in ("csv", "geojson", "packed", "gzip", "zstd"):
            return inputs.warmed(self._input.in_format(word))
        if word == "file":
            return inputs.warmed(self._input.path)
        return self._words[word] if word in self._words else getattr(self, word)

    python, program = sys.executable, examples.PYTHON_BOLT

    @property
    def new(self) -> Path:
        return self._scratch / "new"

    @property
    def copy(self) -> Path:
        run([UPDRAFT, "backup", self.history, "--to", self.new])
        return self.new

    @property
    def kept(self) -> Path:
        return self._folder

    @functools.cached_property
    def zones(self) -> Path:
        path = self._folder / "zones.geojson"
        path.write_text(self._input.zones())
        return path

    @functools.cached_property
    def head(self) -> Path:
        path = self._folder / "head.jsonl"
        with self._input.path.open("rb") as file:
            reports = min(self._input.reports // HEAD_SHARE, MOST_HEAD_REPORTS)
            path.write_bytes(b"".join(itertools.islice(file, reports)))
        return path

    @functools.cached_property
    def plugin(self) -> Path:
        return examples.built_plugin(self._folder)

    @functools.cached_property
    def history(self) -> Path:
        run([UPDRAFT, "import", self._input.path, "--data", self._folder / "imported"])
        return self._folder / "imported"

    @property
    def spare_queue(self) -> str:
        return self._lasting_one_job.enter_context(redis_server.private_queue()).url

    @property
    def served(self) -> Path:
        assert self._served
        return self._folder / "served"

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._served[0].port}"

    @functools.cached_property
    def _served(self) -> tuple[live.Server, Cost]:
        options = ["--data", self._folder / "served", "--zones", self.zones, "--expire", "never"]
        queue = self.enter_context(redis_server.private_queue()).url
        run([UPDRAFT, "send", self._input.path, "--to", queue, "--parallelism", 1])
        server = self.enter_context(live.serving(queue, *options))

        def has_settled() -> bool:
            has_all = server.status()["received"] >= self._input.reports
            return has_all and usage.is_idle(server.child)

        wait_until(has_settled, "the server to take the reports", server.child)
        return server, usage.cost_so_far(server.child)

    def _topology(self, job: Bolt) -> Path:
        sides = [f"side{side}" for side in range(2 if isinstance(job, Pair) else 1)]
        # Python would take most of the run over all the reports.
        read = {"path": str(self.head if job.name == "bolt shell" else self["file"])}
        options = json.loads("{" + job.text.format_map(self) + "}")
        path = self._scratch / "topology.json"
        path.write_text(json.dumps({
            "spouts": [{"id": side, "type": "file", "options": read} for side in sides],
            "bolts": [{"id": "bolt", "type": job.name.split()[1], "options": options},
                      {"id": "out", "type": "records", "options": {"format": "packed"}}],
            "streams": [*({"from": side, "to": "bolt"} for side in sides),
                        {"from": "bolt", "to": "out"}],
        }))
        return path

    def _command(self, arguments: str) -> list[object]:
        return [UPDRAFT, *(word.format_map(self) for word in shlex.split(arguments))]

    def _request(self, job: Request) -> tuple[Cost, bytes]:
        server = self._served[0]
        path, _, posted = job.text.partition(" ")
        path = urllib.parse.quote(path.format_map(self), safe="/?&=,:;")
        body = Path(posted.format_map(self)).read_bytes() if posted else None
        method = "POST" if body else "GET"
        return usage.cost_to_server(server.child, lambda: server.request(method, path, body))

    def _client(self, job: Client) -> tuple[Cost, bytes]:
        command = self._command(job.text)
        theirs, (ours, answer) = usage.cost_to_server(
            self._served[0].child, lambda: usage.cost_of_command(command)
        )
        return Cost(ours.processor_s + theirs.processor_s, ours.wall_s,
                    max(ours.memory_mb, theirs.memory_mb)), answer

    def do(self, job: Job) -> tuple[Cost, bytes]:
        """Returns the answer too."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir()
        with contextlib.closing(self._lasting_one_job):
            if isinstance(job, Run):
                return usage.cost_of_command(self._command(job.text))
            if isinstance(job, Bolt):
                return usage.cost_of_command([UPDRAFT, "run", self._topology(job)])
            if isinstance(job, Request):
                return self._request(job)
            return self._client(job) if isinstance(job, Client) else (self._served[1], b"")
