"""Data directories that earlier builds wrote must keep opening, whole."""

import pathlib
import shutil

import pytest

from model import LIVE, MEASURES, density, report

STORED = pathlib.Path(__file__).parent / "stored"
# What `serve - --parallelism 2 --measure reports,targets,seconds --expire never` was given.
REPORTS = [
    report(id, 10 * step, 20 * index + 3 * step, 10, end=index == 0 and step == 2)
    for step in range(3)
    for index, id in enumerate(["a1b2c3", "367000140", "123e4567-e89b-12d3-a456-426614174000"])
]


@pytest.mark.parametrize("folder", sorted(STORED.glob("format-*")), ids=lambda folder: folder.name)
def test_a_stored_data_directory_opens(serve, watch, tmp_path, folder):
    data = shutil.copytree(folder, tmp_path / "data")
    server = serve(
        "serve", "/dev/null", "--data", data, "--measure", ",".join(MEASURES), "--expire", "never"
    )
    assert server.wait_for(healthy=True, targets=2)["received"] == len(REPORTS)
    viewer = watch(server)
    for measure in MEASURES:
        viewer.look([-180, -90, 180, 90], [128, 64], measure)
        assert viewer.cells == density(REPORTS, measure, LIVE, level=13)
