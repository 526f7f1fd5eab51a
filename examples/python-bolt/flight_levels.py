"""A bolt in Storm's multilang protocol: (id, t, metres) becomes (id, t, flight level)."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LEVEL_M = 30.48  # A hundred feet.


def messages() -> Iterator[Any]:
    lines: list[str] = []
    for line in sys.stdin:
        if line == "end\n":
            yield json.loads("".join(lines))
            lines.clear()
        else:
            lines.append(line)


def send(**message: object) -> None:
    sys.stdout.write(json.dumps(message) + "\nend\n")


def process(tuple_id: str, values: list[Any], lowest: int) -> None:
    target, time, height_m = values
    if not isinstance(height_m, (int, float)):
        send(command="fail", id=tuple_id)
        return
    level = round(height_m / LEVEL_M)
    if level >= lowest:
        result = [target, time, f"FL{level:03}"]
        send(command="emit", anchors=[tuple_id], tuple=result, need_task_ids=False)
    send(command="ack", id=tuple_id)


def main() -> None:
    incoming = messages()
    setup = next(incoming)
    Path(setup["pidDir"], str(os.getpid())).touch()
    send(pid=os.getpid())
    sys.stdout.flush()
    lowest = setup["conf"].get("levels.lowest", 0)
    for message in incoming:
        if message["stream"] == "__heartbeat":
            # A heartbeat follows each round of tuples, so this is the only flush needed.
            send(command="sync")
            sys.stdout.flush()
        else:
            process(message["id"], message["tuple"], lowest)


if __name__ == "__main__":
    main()
