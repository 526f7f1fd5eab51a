"""What the tests of the input formats share."""

from harness import run_query


def read(*lines, flags=()):
    """In a zone that shows if a time is taken for local."""
    return run_query("-", *flags, stdin="".join(lines), env={"TZ": "Asia/Tokyo"})


def known(result):
    """The records, without their nulls."""
    return [{k: v for k, v in each.items() if v is not None} for each in result.records]


def column(result, name):
    return [each.get(name) for each in result.records]
