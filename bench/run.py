"""Runs the benchmarks beside their peers, and prints one Markdown table.

The exit status is 1 if a benchmark fails or, at full size, misses a target.
"""

import argparse
import signal
import sys

from benchmarks import BENCHMARKS
from harness import table
from harness.failure import Failure
from harness.processes import exit_on_signals
from harness.settings import BUILD, CORES, UPDRAFT, Settings, say


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="UPDRAFT_BUILD names a build folder other than build/.",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="what to run; by default all")
    parser.add_argument("--quick", action="store_true", help="only check that they work")
    parser.add_argument(
        "--only", default="", metavar="REGEX", help='which "JOB on SHAPE" of shapes to run'
    )
    parser.add_argument("--list", action="store_true", help="list the benchmarks")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f'no benchmark is called "{name}"; choose from {", ".join(BENCHMARKS)}')
    return arguments


def list_benchmarks() -> None:
    for name, benchmark in BENCHMARKS.items():
        print(f"{name:17}{str(sys.modules[benchmark.__module__].__doc__).splitlines()[0]}")


def run_benchmark(name: str, settings: Settings, rows: list[table.Row]) -> None:
    say(f"== {name}")
    try:
        for row in BENCHMARKS[name](settings):
            say(" | ".join(cell for cell in row.cells() if cell))
            rows.append(row)
    except (Failure, OSError) as failure:
        say(f"{name} failed: {failure}")
        rows.append(table.Row(name, None))


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        list_benchmarks()
        return 0
    if not (UPDRAFT.exists() and (BUILD / "bench").is_dir()):
        say(f"{BUILD} is not a build with -DUPDRAFT_BENCH=ON; ./dev bench makes one")
        return 2
    exit_on_signals(signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    settings = Settings(is_quick=arguments.quick, only=arguments.only)
    rows: list[table.Row] = []
    for name in dict.fromkeys(arguments.names or BENCHMARKS):
        run_benchmark(name, settings, rows)

    if settings.is_quick:
        print("**Quick run on small inputs: not comparable with the peers or the targets.**\n")
    print(table.markdown(rows))
    print(f"\n{CORES} cores. M/s is million reports a second.")
    bad_verdicts = {table.FAILED} if settings.is_quick else {table.FAILED, table.MISSED}
    return int(any(row.verdict() in bad_verdicts for row in rows))


if __name__ == "__main__":
    sys.exit(main())
