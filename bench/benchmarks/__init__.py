"""A benchmark is a module with a one-line summary and a `measure` that yields rows."""

from collections.abc import Callable, Iterator

from benchmarks import (
    ais,
    checkpoints,
    csv,
    entries,
    fences,
    file,
    formats,
    history,
    history_live,
    history_samples,
    history_scale,
    join_points,
    join_roads,
    key_join,
    latency,
    own_code,
    packed,
    proximity,
    recovery,
    reduce,
    soak,
    startup,
    viewers,
    word_count,
)
from harness.settings import Settings
from harness.table import Row

BENCHMARKS: dict[str, Callable[[Settings], Iterator[Row]]] = {
    "file": file.measure,
    "csv": csv.measure,
    "ais": ais.measure,
    "formats": formats.measure,
    "packed": packed.measure,
    "entries": entries.measure,
    "latency": latency.measure,
    "viewers": viewers.measure,
    "startup": startup.measure,
    "recovery": recovery.measure,
    "checkpoints": checkpoints.measure,
    "soak": soak.measure,
    "history": history.measure,
    "history-live": history_live.measure,
    "history-scale": history_scale.measure,
    "history-samples": history_samples.measure,
    "fences": fences.measure,
    "proximity": proximity.measure,
    "join-points": join_points.measure,
    "join-roads": join_roads.measure,
    "key-join": key_join.measure,
    "own-code": own_code.measure,
    "reduce": reduce.measure,
    "word-count": word_count.measure,
}
