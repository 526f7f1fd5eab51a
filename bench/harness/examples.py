"""The parts of examples/ that are timed."""

from pathlib import Path

from harness.processes import run
from harness.settings import BENCH

FOLDER = BENCH.parent / "examples"
PYTHON_BOLT = FOLDER / "python-bolt" / "flight_levels.py"
WORD_COUNT = FOLDER / "word-count" / "topology.json"


def built_plugin(folder: Path) -> Path:
    library, source = folder / "climb.so", FOLDER / "plugin" / "climb.c"
    run(["cc", "-O2", "-shared", "-fPIC", "-I", BENCH.parent / "include", source, "-o", library])
    return library
