"""The fixtures that tests of docs/recovery.md share."""

import pytest

from model import LIVE, WORLD, density
from recovery import KEEP_ALL, report_cells


@pytest.fixture
def serve_queue(serve, redis_server):
    return lambda *flags: serve("serve", redis_server.url, *KEEP_ALL, *flags)


@pytest.fixture
def assert_holds(watch):
    """Waits until a server has counted these reports, and checks that it has each once."""

    def check(server, reports):
        server.wait_until(lambda now: now["healthy"] and now["accepted"] >= len(reports))
        assert server.density() == density(reports, "occupancy", WORLD)
        assert report_cells(watch(server)) == density(reports, "reports", LIVE, level=10)
        assert server.status()["accepted"] == len(reports)

    return check
