"""Figures, their targets, and the table of them."""

from dataclasses import dataclass

MET, MISSED, FAILED, PEER_NOT_RUN = "met", "MISSED", "FAILED", "peer not run"
HEADINGS = ["benchmark", "Updraft", "peer", "ratio", "target", "result"]


@dataclass(frozen=True)
class Peer:
    name: str
    figure: float | None  # In its row's unit; None if it could not be run.


@dataclass(frozen=True)
class Target:
    bound: float
    is_upper: bool
    is_ratio: bool  # It bounds our figure divided by the peer's.


def at_least(bound: float, *, times_peer: bool = False) -> Target:
    return Target(bound, is_upper=False, is_ratio=times_peer)


def at_most(bound: float, *, times_peer: bool = False) -> Target:
    return Target(bound, is_upper=True, is_ratio=times_peer)


# For ten times the input. Linear is 10, and the rest allows for noise.
TIME_GROWTH = at_most(13, times_peer=True)


def _quantity(value: float, unit: str) -> str:
    digits = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return digits + unit if unit == "x" or unit.startswith("%") else f"{digits} {unit}".strip()


@dataclass(frozen=True)
class Row:
    name: str
    figure: float | None  # None if the benchmark failed.
    unit: str = ""
    peer: Peer | None = None
    target: Target | None = None

    def ratio(self) -> float | None:
        if self.figure is None or not self.peer or not self.peer.figure:
            return None
        return self.figure / self.peer.figure

    def verdict(self) -> str:
        if self.figure is None:
            return FAILED
        if not self.target:
            return ""
        value = self.ratio() if self.target.is_ratio else self.figure
        if value is None:
            return PEER_NOT_RUN
        is_met = value <= self.target.bound if self.target.is_upper else value >= self.target.bound
        return MET if is_met else MISSED

    def cells(self) -> list[str]:
        figure = "" if self.figure is None else _quantity(self.figure, self.unit)
        ratio = "" if (times := self.ratio()) is None else _quantity(times, "x")
        return [self.name, figure, self._peer_cell(), ratio, self._target_cell(), self.verdict()]

    def _peer_cell(self) -> str:
        if not self.peer:
            return ""
        figure = "not run" if self.peer.figure is None else _quantity(self.peer.figure, self.unit)
        return f"{self.peer.name}: {figure}"

    def _target_cell(self) -> str:
        if not self.target:
            return ""
        bound = _quantity(self.target.bound, "x" if self.target.is_ratio else self.unit)
        return f"at most {bound}" if self.target.is_upper else f"at least {bound}"


def flatness_rows(name: str, samples: list[float], unit: str) -> list[Row]:
    """Whether a gauge stays flat once it has warmed up. It needs five samples or more."""
    fifth = len(samples) // 5
    early, late = max(samples[fifth:][:fifth]), max(samples[-fifth:])
    return [
        Row(f"{name}, peak of the last fifth", late, unit),
        Row(f"{name}, over the second fifth", 100 * (late / early - 1), "%", target=at_most(10)),
    ]


def markdown(rows: list[Row]) -> str:
    lines = [HEADINGS, ["---"] * len(HEADINGS), *(row.cells() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
