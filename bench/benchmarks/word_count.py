"""The word count of examples/ on a file of text, beside Flink."""

import itertools
import os
import random
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import examples, flink, inputs
from harness.failure import require_equal
from harness.settings import UPDRAFT, Settings
from harness.table import Peer, Row, at_least
from harness.timing import best_process

VOCABULARY = 50_000
LINES_PER_PART, WORDS_PER_LINE = 100_000, 12


@dataclass(frozen=True)
class Totals:
    words: int
    checksum: int


def _totals(counts: dict[str, int]) -> Totals:
    checksum = sum(zlib.crc32(word.encode()) * count for word, count in counts.items())
    return Totals(sum(counts.values()), checksum)


def _write_text(path: Path, parts: int) -> Totals:
    """Words follow Zipf's law, common ones are short, and one in a thousand is not ASCII."""
    rng = random.Random(1)

    def invent(rank: int) -> str:
        length = rng.randint(1, 3) + rank.bit_length() // 2
        letters = rng.choices("abcdefghijklmnopqrstuvwxyz", k=length)
        return "".join(letters) + "é" * (rank % 500 == 0)

    ranks = range(1, VOCABULARY + 1)
    weights = list(itertools.accumulate(1 / rank for rank in ranks))
    words = list(map(invent, ranks))
    lines = [rng.choices(words, cum_weights=weights, k=WORDS_PER_LINE)
             for _ in range(LINES_PER_PART)]
    texts = [f"{' '.join(line[:5]).capitalize()}, {' '.join(line[5:])}.\n" for line in lines]
    with path.open("w", encoding="utf-8") as file:
        for _ in range(parts):
            rng.shuffle(texts)
            file.write("".join(texts))
    counts = Counter(itertools.chain.from_iterable(lines))
    return _totals({word: count * parts for word, count in counts.items()})


def _best_s(settings: Settings, path: Path, expected: Totals) -> float:
    environment = {**os.environ, "INPUT": str(path)}
    seconds, csv = best_process(settings, [UPDRAFT, "run", examples.WORD_COUNT], environment)
    rows = (line.split(",") for line in csv.decode().splitlines()[1:])
    require_equal("Updraft's counts", _totals({word: int(n) for word, n in rows}), expected)
    return seconds


def _flink(settings: Settings, path: Path, expected: Totals) -> Peer:
    name = "Flink, counting before the shuffle"
    if not flink.is_available():
        return Peer(name, None)
    result = flink.run_job(settings, "text", path, JOB="WordCount")
    require_equal("Flink's counts", Totals(result["words"], result["checksum"]), expected)
    return Peer(name, flink.best_warm_millions_per_s(result))


def measure(settings: Settings) -> Iterator[Row]:
    path = inputs.FOLDER / "words.txt"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        expected = _write_text(path, settings.choose(full=80, quick=4))
        peer = _flink(settings, path, expected)
        best_s = _best_s(settings, path, expected)
    finally:
        path.unlink(missing_ok=True)
    name = f"word count, {expected.words:,} words"
    yield Row(name, expected.words / best_s / 1e6, "M/s", peer, at_least(3, times_peer=True))
