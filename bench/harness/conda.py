"""Peers that come from conda-forge."""

import shutil
from pathlib import Path

from harness.processes import run
from harness.settings import say


def provide(peer: str, prefix: Path, *packages: str) -> bool:
    """Installs them unless they are there. Without micromamba, says how and returns False."""
    names = (package.partition("=")[0] for package in packages)
    if all(any(prefix.glob(f"conda-meta/{name}-*.json")) for name in names):
        return True
    command = ["micromamba", "create", "-y", "-p", str(prefix), "-c", "conda-forge", *packages]
    if not shutil.which("micromamba"):
        say(
            f"{peer} will not be run, because installing it needs micromamba. Get that as\n"
            "https://mamba.readthedocs.io describes and run this again, or run the same\n"
            f"command with conda: {' '.join(command)}"
        )
        return False
    say(f"installing {peer} in {prefix}")
    run(command)
    return True
