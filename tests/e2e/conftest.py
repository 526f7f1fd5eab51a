"""Fixtures that run the real binary and a real Redis."""

import os
import pathlib

import pytest

from harness import RedisServer, Server, run_updraft


@pytest.fixture
def updraft():
    """Runs a command to its end: updraft("query", path, stdin=b"...", status=0)."""
    return run_updraft


@pytest.fixture
def serve():
    """Starts a command that serves, on a free port, and stops it after the test."""
    servers = []

    def start(*arguments, **options):
        servers.append(Server(*arguments, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def start_redis(tmp_path_factory):
    """Starts a redis-server with extra arguments, and stops it after the test."""
    servers = []

    def start(*arguments, **options):
        servers.append(RedisServer(tmp_path_factory.mktemp("redis"), *arguments, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def redis_server(start_redis):
    return start_redis()


@pytest.fixture
def samples():
    """The folder of real files, which are not part of the project."""
    if not os.environ.get("UPDRAFT_SAMPLES"):
        pytest.skip("UPDRAFT_SAMPLES is not set")
    return pathlib.Path(os.environ["UPDRAFT_SAMPLES"])
