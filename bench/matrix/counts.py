"""Ways to boil an answer down to one number that can be checked."""

import re
from collections.abc import Callable

from harness.batches import HEADER

Count = Callable[[bytes], int]

PACKED_MAGIC = b"\x89UPK"


def records(answer: bytes) -> int:
    """Of packed batches or JSON lines."""
    if not answer.startswith(PACKED_MAGIC):
        return answer.count(b"\n")
    start = total = 0
    while start < len(answer):
        size_bytes, rows = HEADER.unpack_from(answer, start)
        start, total = start + size_bytes, total + rows
    return total


def rows(answer: bytes) -> int:
    """Of CSV."""
    return max(0, answer.count(b"\n") - 1)


def marks(mark: str) -> Count:
    return lambda answer: answer.count(mark.encode())


def total(pattern: str) -> Count:
    """Of the whole numbers that the pattern's group finds."""
    return lambda answer: sum(map(int, re.findall(pattern.encode(), answer)))


number = total(r"^(\d+)")
last_column = total(r",(\d+)\n")
