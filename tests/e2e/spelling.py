"""Times and JSON lines, as the program reads and writes them."""

import json
from datetime import datetime, timedelta, timezone

EPOCH = datetime(1970, 1, 1)
MILLISECOND = timedelta(milliseconds=1)


def clock(time_ms):
    """What a clock in UTC shows, as a datetime with no zone."""
    return EPOCH + time_ms * MILLISECOND


def iso(time_ms):
    """A time as `query` writes it. None stays None."""
    if time_ms is None:
        return None
    return clock(time_ms).isoformat(timespec="milliseconds" if time_ms % 1000 else "seconds") + "Z"


def epoch_ms(text):
    """Of ISO 8601, which is in UTC unless it has a zone."""
    time = datetime.fromisoformat(text)
    if time.tzinfo:
        time = time.astimezone(timezone.utc).replace(tzinfo=None)
    return (time - EPOCH) // MILLISECOND


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def parse_lines(text):
    return [json.loads(line) for line in text.splitlines()]
