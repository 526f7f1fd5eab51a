"""What can go wrong between Updraft and a Redis that is itself in good order."""

import contextlib
import pathlib
import socket
import subprocess
import threading

import pytest

from harness import BINARY, PATIENCE_S, free_port
from network import namespaces_or_skip

REPORT = '{"id":"a","lon":1,"lat":1}\n'


@contextlib.contextmanager
def relay(*routes):
    """Gives a URL. Each connection to it takes the next route: a server, and whether to hang up in
    place of its first short reply."""

    def pass_on(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def take_routes():
        for redis_server, drops_reply in routes:
            address = (redis_server.address, redis_server.port)
            with listener.accept()[0] as client, socket.create_connection(address) as server:
                threading.Thread(target=pass_on, args=(client, server), daemon=True).start()
                while (data := server.recv(65536)) and not (drops_reply and len(data) < 30):
                    client.sendall(data)
                with contextlib.suppress(OSError):
                    client.shutdown(socket.SHUT_RDWR)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=take_routes, daemon=True).start()
        yield f"redis://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(
    "command, entries",
    [(["send", "-"], 1), (["sim", "--targets", 3, "--steps", 2, "--per-entry", 1], 6)],
)
def test_an_entry_whose_confirmation_is_lost_is_stored_once(
    updraft, redis_server, command, entries
):
    with relay((redis_server, True), (redis_server, False)) as url:
        assert "Redis is back" in updraft(*command, "--to", url, stdin=REPORT).err
    assert redis_server.client.keys() == [b"reports"]
    assert redis_server.client.xlen("reports") == entries


def test_a_writer_leaves_a_master_that_has_become_a_replica(updraft, start_redis):
    old, new = start_redis("--replicaof", "127.0.0.1", str(free_port())), start_redis()
    with relay((old, False), (new, False)) as url:
        assert "READONLY" in updraft("send", "-", "--to", url, stdin=REPORT).err
    assert new.client.xlen("reports") == 1


def test_reading_a_replica_is_no_outage(serve, redis_server, data):
    redis_server.add(REPORT)
    redis_server.client.replicaof("127.0.0.1", free_port())
    server = serve("serve", redis_server.url, "--data", data)
    server.wait_for_log("cannot be trimmed")
    server.wait_for(received=1, healthy=True)
    assert "waiting for Redis" not in server.log()


def test_a_missing_password_is_named_however_large_the_entry(updraft, start_redis):
    url = start_redis(password="secret").url
    assert "needs a password" in updraft("send", "-", "--to", url, stdin=REPORT * 999, status=1).err


def test_protected_mode_is_named(updraft, start_redis):
    with namespaces_or_skip() as hosts:
        address = hosts.add("redis")
        with hosts.inside("redis"):
            port = start_redis("--bind", "127.0.0.1", address).port
        with hosts.inside("hub"):
            result = updraft("send", "-", "--to", f"redis://{address}:{port}", status=1)
    assert "protected mode" in result.err


@pytest.mark.parametrize(
    "command",
    [
        ["sim", "--targets", 1, "--steps", 2, "--to", "redis://127.0.0.1:40000"],
        ["query", "tcp://127.0.0.1:40000"],
    ],
)
def test_a_connection_to_itself_is_none(updraft, command):
    with namespaces_or_skip() as hosts, hosts.inside("hub"):
        pathlib.Path("/proc/sys/net/ipv4/ip_local_port_range").write_text("40000 40000")
        assert "refused" in updraft(*command, status=1).err
        socket.create_server(("127.0.0.1", 40000)).close()


@pytest.mark.parametrize("address", ["127.0.0.2", "::1"])
def test_every_address_of_a_name_is_tried(start_redis, tmp_path, address):
    names = tmp_path / "hosts"
    names.write_text("127.0.0.1 queue\n127.0.0.2 queue\n::1 queue\n")
    with namespaces_or_skip() as hosts, hosts.inside("hub"):
        server = start_redis("--protected-mode", "no", address=address)
        script = f"mount --bind {names} /etc/hosts && {BINARY} send - --to $0"
        subprocess.run(["unshare", "--mount", "sh", "-c", script, f"redis://queue:{server.port}"],
                       input=REPORT.encode(), timeout=PATIENCE_S, check=True)
        assert server.client.xlen("reports") == 1
