"""The one error that a benchmark raises."""


class Failure(Exception):
    """A wrong answer or a broken run, whose time therefore means nothing."""


def require_equal(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise Failure(f"{what} is {actual}, but should be {expected}")
