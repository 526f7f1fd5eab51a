"""Child processes that are waited for only so long, and never outlive the run."""

import contextlib
import io
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any

from harness.failure import Failure

PATIENCE_S = 900
GRACE_S = 5

Command = Sequence[object]


def exit_on_signals(*signals: signal.Signals) -> None:
    """Leaves through every `with` block, which a second Ctrl-C cannot cut short."""

    def leave(number: int, _frame: object) -> None:
        for each in signals:
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    for each in signals:
        signal.signal(each, leave)


class Child:
    """A process in a group of its own, with pipes to its standard input and output."""

    def __init__(self, process: "subprocess.Popen[bytes]", name: str, log: IO[bytes]) -> None:
        assert process.stdout
        self.pid = process.pid
        self.stdin: IO[bytes] = process.stdin or io.BytesIO()
        self.stdout: IO[bytes] = process.stdout
        self._process, self._name, self._log = process, name, log

    def log(self) -> str:
        """What it has written to standard error."""
        descriptor = self._log.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def failure(self, what: str) -> Failure:
        return Failure(f"{self._name} {what}\n{self.log()[-2000:]}".strip())

    def require_running(self) -> None:
        if self._process.poll() is not None:
            raise self.failure(f"ended early with status {self._process.returncode}")

    def read_line(self) -> str:
        """For a program that writes one line and then waits."""
        is_ready = select.select([self.stdout], [], [], PATIENCE_S)[0]
        if not is_ready or not (line := self.stdout.readline()):
            raise self.failure("gave no answer")
        return line.decode()

    def chunks(self) -> Iterator[bytes]:
        """The rest of its output, as it comes."""
        deadline_s = time.monotonic() + PATIENCE_S
        while select.select([self.stdout], [], [], max(0, deadline_s - time.monotonic()))[0]:
            if not (chunk := os.read(self.stdout.fileno(), 1 << 20)):
                return
            yield chunk
        raise self.failure(f"took more than {PATIENCE_S} s")

    def finish(self) -> bytes:
        """Waits for it to succeed, and returns the rest of its output."""
        self.stdin.close()
        output = b"".join(self.chunks())
        if not self._ends_within(PATIENCE_S):
            raise self.failure(f"took more than {PATIENCE_S} s")
        if self._process.returncode != 0:
            raise self.failure(f"ended with status {self._process.returncode}")
        return output

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        for each in (how, signal.SIGKILL):
            if self._process.returncode is None:
                os.killpg(self.pid, each)
                self._ends_within(GRACE_S)

    def _ends_within(self, timeout_s: float) -> bool:
        # Popen.wait() with a timeout polls, which would add up to 50 ms to a time.
        if self._process.returncode is None:
            with open(os.pidfd_open(self.pid), "rb") as ended:
                select.select([ended], [], [], timeout_s)
        return self._process.poll() is not None


@contextlib.contextmanager
def started(
    command: Command, environment: Mapping[str, str] | None = None, source: Child | None = None
) -> Iterator[Child]:
    """With a `source`, it reads that one's output."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            # The signal comes even if this program is killed outright.
            ["setpriv", "--pdeathsig", "TERM", *words],
            stdin=source.stdout if source else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=environment,
            start_new_session=True,
        )
        child = Child(process, " ".join(words[:2]), log)
        try:
            yield child
        except BrokenPipeError:
            raise child.failure("or another program stopped reading") from None
        finally:
            child.stdout.close()
            child.stop()
            with contextlib.suppress(BrokenPipeError):
                child.stdin.close()


def run(command: Command, environment: Mapping[str, str] | None = None) -> bytes:
    with started(command, environment) as child:
        return child.finish()


def run_for_json(command: Command, environment: Mapping[str, str] | None = None) -> Any:
    """What the last line of its output says."""
    return json.loads(run(command, environment).splitlines()[-1])


def wait_until(is_true: Callable[[], bool], what: str, *children: Child) -> None:
    """Gives up after a minute, or as soon as one of `children` ends."""
    deadline_s = time.monotonic() + 60
    while not is_true():
        for child in children:
            child.require_running()
        if time.monotonic() > deadline_s:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(0.05)
