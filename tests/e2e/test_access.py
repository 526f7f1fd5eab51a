"""Who is let in, and what is kept private: the rules of docs/security.md."""

import base64
import hashlib
import hmac
import json
import os
import re
import signal
import socket
import ssl
import stat
import subprocess
import urllib.parse

import psutil
import pytest

from harness import PATIENCE_S, Server, node, parse_cells, wait_until, write_topology
from model import WORLD, density, jsonl, report
from viewer import Viewer
from web_client import (
    ask,
    bearer,
    connect,
    exchange,
    open_socket,
    read_to_end,
    wait_for_status,
)

READ, WRITE, PASSWORD = "read+Zq7/x==", "write-Kp3v", "redis-Wm9t"
READ_ONLY, WRITE_ONLY = {"UPDRAFT_READ_TOKEN": READ}, {"UPDRAFT_WRITE_TOKEN": WRITE}
BOTH = {**READ_ONLY, **WRITE_ONLY}
EVERYWHERE = ["--listen", "0.0.0.0"]
PROXY = ["--allow-host", "maps.example.org"]
# Each address, and its status for a request that is let in. No simulator is running.
OPEN = dict.fromkeys(["/", "/app.js", "/app.css", "/basemap.json", "/icon.svg", "/health"], 200)
READING = dict.fromkeys(
    ["/api/status", "/api/style", "/api/density", "/api/rejected", "/metrics"], 200
) | {"/live": 101}
WRITING = {"/api/flights": 409}
EVERYTHING = OPEN | READING | WRITING
IN = "let in"


def outcome(server, targets, headers=None, query="", certificate=None):
    """IN, or the status of the refusal. It must be the same for all the targets."""
    outcomes = {}
    for path, usual in targets.items():
        response = ask(server, path + query, headers, certificate)
        outcomes[path] = IN if response.status == usual else response.status
        if outcomes[path] != IN and path != "/live":
            assert list(json.loads(response.body)) == ["error"]
    assert len(set(outcomes.values())) == 1, outcomes
    return outcomes[path]


@pytest.fixture(scope="module")
def server_with(reports_file):
    """One server for each setting, shared by the tests."""
    servers = {}

    def start(env, flags=()):
        key = str((env, list(flags)))
        if key not in servers:
            servers[key] = Server("serve", reports_file, *flags, env=env)
            wait_until(lambda: ask(servers[key], "/health").status == 200, "health")
        return servers[key]

    yield start
    for server in servers.values():
        server.close()


def test_by_default_only_loopback_is_listened_on(server_with):
    server = server_with({})
    parent = psutil.Process(server.process.pid)
    sockets = [each for process in [parent, *parent.children()] for each in process.connections()]
    listening = {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}
    assert listening == {("127.0.0.1", server.port)}


@pytest.mark.parametrize(
    "env, flags, cause",
    [
        ({}, EVERYWHERE, "--listen beyond loopback.*UPDRAFT_READ_TOKEN.*--public"),
        (dict.fromkeys(BOTH, ""), EVERYWHERE, "--listen beyond loopback"),
        ({}, PROXY, "--allow-host.*UPDRAFT_READ_TOKEN.*--public"),
        (BOTH, ["--allow-host", "https://maps.example.org"], "--allow-host must be NAME"),
    ],
)
def test_unsafe_settings_are_refused(updraft, reports_file, env, flags, cause):
    result = updraft("serve", reports_file, "--port", 0, *flags, env=env, status=2)
    assert re.search(cause, result.err) and not result.out


# The outcomes are for no token, a wrong one, the read token and the write token.
SETTINGS = {
    "default": ({}, [], [IN, IN, IN, IN], [IN, IN, IN, IN]),
    "read token": (READ_ONLY, [], [401, 401, IN, 401], [401, 401, 403, 401]),
    "both tokens": (BOTH, [], [401, 401, IN, IN], [401, 401, 403, IN]),
    "both tokens, everywhere": (BOTH, EVERYWHERE, [401, 401, IN, IN], [401, 401, 403, IN]),
    "write token": (WRITE_ONLY, [], [IN, IN, IN, IN], [401, 401, 401, IN]),
    "write token, everywhere": (WRITE_ONLY, EVERYWHERE, [401, 401, 401, IN], [401, 401, 401, IN]),
    "write token, proxy": (WRITE_ONLY, PROXY, [401, 401, 401, IN], [401, 401, 401, IN]),
    "public": ({}, ["--public"], [IN, IN, IN, IN], [403, 403, 403, 403]),
    "public, everywhere": ({}, ["--public", *EVERYWHERE], [IN, IN, IN, IN], [403, 403, 403, 403]),
    "public, both tokens": (BOTH, ["--public"], [IN, IN, IN, IN], [401, 401, 403, IN]),
}


@pytest.mark.parametrize("env, flags, reading, writing", SETTINGS.values(), ids=SETTINGS)
def test_each_setting_lets_in_whom_it_should(server_with, env, flags, reading, writing):
    server = server_with(env, flags)
    for targets, expected in [(OPEN, [IN] * 4), (READING, reading), (WRITING, writing)]:
        tokens = [None, "wrong", READ, WRITE]
        assert [outcome(server, targets, bearer(token)) for token in tokens] == expected


def basic(pair):
    return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}


FORMS = {
    "bearer": lambda token: {"headers": bearer(token)},
    "lower case": lambda token: {"headers": {"authorization": f"bearer {token}"}},
    "basic": lambda token: {"headers": basic(f"anyone:{token}")},
    "query": lambda token: {"query": f"?token={urllib.parse.quote(token, safe='')}"},
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_only_the_whole_token_counts_in_any_form(server_with, form):
    server = server_with(BOTH)
    assert outcome(server, READING, **form(READ)) == IN
    assert outcome(server, WRITING, **form(READ)) == 403
    assert outcome(server, READING | WRITING, **form(WRITE)) == IN
    for wrong in ["", WRITE[:-1], WRITE + "x", WRITE.upper(), "x" * 4000]:
        assert outcome(server, READING | WRITING, **form(wrong)) == 401


@pytest.mark.parametrize(
    "header", ["Bearer", "Basic", "Basic !", basic(READ)["Authorization"], f"Digest {READ}", READ]
)
def test_a_malformed_authorization_is_challenged(server_with, header):
    response = ask(server_with(BOTH), "/api/status", {"Authorization": header})
    assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize(
    "env, flags, origin, expected",
    [
        ({}, [], "http://127.0.0.1:{port}", IN),
        ({}, [], "http://127.0.0.1:1", 403),
        ({}, [], "http://127.0.0.1", 403),
        ({}, [], "http://127.0.0.1:{port}.example.org", 403),
        ({}, [], "https://example.org", 403),
        ({}, [], "null", 403),
        (BOTH, EVERYWHERE, "https://example.org", 403),
        (BOTH, ["--public"], "https://example.org", 403),
        (WRITE_ONLY, PROXY, "https://maps.example.org", IN),
        (WRITE_ONLY, PROXY, "https://maps.example.org:8443", 403),
        (WRITE_ONLY, PROXY, "https://maps.example.org.example.com", 403),
        (BOTH, ["--allow-host", "maps.example.org:8443"], "https://maps.example.org:8443", IN),
    ],
)
def test_other_origins_are_refused_even_with_a_token(server_with, env, flags, origin, expected):
    server = server_with(env, flags)
    headers = {"Origin": origin.format(port=server.port), **bearer(WRITE)}
    assert outcome(server, EVERYTHING, headers) == expected


@pytest.mark.parametrize(
    "env, flags, host, expected",
    [
        ({}, [], "localhost:8080", IN),
        ({}, [], "LOCALHOST", IN),
        ({}, [], "map.localhost", IN),
        ({}, [], "[::1]:8080", IN),
        ({}, [], "example.org:8080", 403),
        ({}, [], "127.0.0.1.example.org", 403),
        ({}, [], "localhost.example.org", 403),
        ({}, [], "example.org@localhost", 403),
        ({}, [], "192.0.2.1", 403),
        (BOTH, [], "example.org", 403),
        (BOTH, EVERYWHERE, "example.org", IN),
        (BOTH, ["--public", *EVERYWHERE], "example.org", 403),
        (BOTH, ["--public", *EVERYWHERE], "192.0.2.1:8080", IN),
        (BOTH, ["--public", *EVERYWHERE], socket.gethostname(), IN),
        (WRITE_ONLY, PROXY, "Maps.Example.org:8443", IN),
        (WRITE_ONLY, PROXY, "example.org", 403),
    ],
)
def test_the_host_header_must_name_this_server(server_with, env, flags, host, expected):
    headers = {"Host": host, "Origin": f"http://{host}", **bearer(WRITE)}
    assert outcome(server_with(env, flags), EVERYTHING, headers) == expected


@pytest.mark.parametrize("token, expected", [(None, 401), (WRITE, IN)])
def test_an_offer_of_http_2_is_ignored(server_with, token, expected):
    offer = {"Connection": "Upgrade", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    targets = {"/api/status": 200, **WRITING}
    assert outcome(server_with(BOTH), targets, {**offer, **bearer(token)}) == expected


def test_a_ticket_opens_only_websockets_and_not_for_long(server_with):
    server = server_with(BOTH)
    assert ask(server, "/api/ticket").status == 401
    ticket = json.loads(server.request("/api/ticket", None, bearer(WRITE))[2])["ticket"]
    assert outcome(server, {"/live": 101}, query=f"?token={ticket}") == IN
    assert outcome(server, {"/api/ticket": 200, **WRITING}, query=f"?token={ticket}") == 401
    assert outcome(server, {"/live": 101}, query=f"?token=9{ticket}") == 401
    expiry_ms, key = int(ticket.split(".")[0]), hashlib.sha256(READ.encode()).digest()
    for age_ms, expected in (0, IN), (31_000, 401):
        expiry = str(expiry_ms - age_ms)
        signature = hmac.digest(key, expiry.encode(), "sha256").hex()
        assert outcome(server, {"/live": 101}, query=f"?token={expiry}.{signature}") == expected


def test_the_list_of_processes_shows_no_secret(serve, start_redis):
    redis = start_redis(password=PASSWORD)
    server = serve("serve", redis.url.replace("//", f"//:{PASSWORD}@"),
                   f"--tile-url=http://127.0.0.1/{{z}}/{{x}}/{{y}}?key={PASSWORD}")
    for task in server.status()["tasks"]:
        shown = " ".join(psutil.Process(task["pid"]).cmdline())
        assert "*@127.0.0.1" in shown and PASSWORD not in shown


def test_each_request_on_a_connection_is_judged_alone(server_with):
    connection = connect(server_with(BOTH))
    requests = [
        ("/api/status", {}, 401),
        ("/api/status", bearer(READ), 200),
        ("/api/density", {}, 401),
        (f"/api/density?size=2x2&token={WRITE}", {}, 200),
        ("/api/density", {}, 401),
        ("/metrics", {"Origin": "null", **bearer(READ)}, 403),
        ("/metrics", {"Host": "example.org", **bearer(READ)}, 403),
        ("/metrics", bearer(READ), 200),
    ]
    for target, headers, status in requests:
        response = exchange(connection, target, headers)
        assert (response.status, response.will_close) == (status, False), target
    assert exchange(connection, "/live").status == 401
    connection.close()


@pytest.mark.parametrize("token, status", [("wrong", b"401"), (WRITE, b"200")])
@pytest.mark.parametrize("path", ["/api/status", "/api/density"])
def test_a_pipelined_body_does_not_hang_the_server(server_with, path, token, status):
    server = server_with(BOTH)
    first = f"GET {path}?token={token} HTTP/1.1\r\n\r\n"
    second = "POST /api/flights HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}"
    with open_socket(server) as connection:
        connection.sendall((first + second).encode())
        answer = read_to_end(connection)
    assert re.findall(rb"HTTP/1.\d (\d+)", answer) in ([status], [status, b"401"])
    assert json.loads(ask(server, "/api/status", bearer(READ)).body)["restarts"] == 0


INNER = b"GET /health HTTP/1.1\r\n\r\n"


@pytest.mark.parametrize("start", [b"POST /api/flights", b"GET /api/status"])
@pytest.mark.parametrize(
    "framing", [b"Content-Length: %d" % len(INNER), b"Transfer-Encoding: chunked"]
)
def test_the_body_of_a_refused_request_is_never_a_request(server_with, start, framing):
    with open_socket(server_with(BOTH)) as connection:
        connection.sendall(b"%s HTTP/1.1\r\n%s\r\n\r\n%s" % (start, framing, INNER))
        answer = read_to_end(connection)
    assert re.findall(rb"HTTP/1.\d (\d+)", answer) == [b"401"]


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    curve = "-pkeyopt ec_paramgen_curve:P-256"
    for command in [
        f"req -x509 -newkey ec {curve} -nodes -subj /CN=test -keyout key -out cert"
        " -addext subjectAltName=IP:127.0.0.1",
        f"genpkey -algorithm ec {curve} -out other",
        "pkey -in key -aes128 -passout pass:phrase -out locked",
    ]:
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    (folder / "both").write_text((folder / "cert").read_text() + (folder / "key").read_text())
    (folder / "junk").write_text("junk\n")
    return folder


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--tls-key key", "--tls-key needs --tls-cert"),
        ("--tls-cert absent --tls-key key", "cannot read absent"),
        ("--tls-cert cert --tls-key absent", "cannot read absent"),
        ("--tls-cert junk --tls-key key", "junk holds no PEM certificate"),
        ("--tls-cert key --tls-key cert", "key holds no PEM certificate"),
        ("--tls-cert cert", "cert holds no PEM private key"),
        ("--tls-cert cert --tls-key locked", "locked holds no PEM private key without a pass"),
        ("--tls-cert cert --tls-key other", "other does not belong to the certificate in cert"),
    ],
)
def test_bad_tls_files_are_named_before_serving(updraft, reports_file, pems, flags, cause):
    result = updraft("serve", reports_file, "--port", 0, *flags.split(), cwd=pems, status=2)
    assert cause in result.err and not result.out


def test_https_keeps_the_rules_and_speaks_nothing_else(serve, reports_file, pems):
    server = serve("serve", reports_file, "--tls-cert", pems / "both", env=BOTH)
    assert server.url.startswith("https://")
    with open_socket(server) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\n\r\n")
        assert b"healthy" not in read_to_end(connection)
    own = {"Origin": server.url.rstrip("/"), **bearer(WRITE)}
    for headers, expected in [({}, 401), (own, IN), ({**own, "Origin": "null"}, 403)]:
        assert outcome(server, READING | WRITING, headers, certificate=pems / "cert") == expected
    long_query = f"?{'&' * 30000}token={WRITE}"
    assert outcome(server, READING, query=long_query, certificate=pems / "cert") == IN


@pytest.mark.parametrize("version, works", [("tls1_1", False), ("tls1_2", True), ("tls1_3", True)])
def test_tls_is_1_2_or_later(serve, reports_file, pems, version, works):
    server = serve("serve", reports_file, "--tls-cert", pems / "both")
    command = ["openssl", "s_client", f"-{version}", "-cipher", "DEFAULT@SECLEVEL=0"]
    command += ["-connect", f"127.0.0.1:{server.port}"]
    result = subprocess.run(command, input=b"", capture_output=True)
    assert (result.returncode == 0, b"alert" in result.stderr) == (works, not works)


def test_large_answers_and_frames_arrive_whole_over_tls(serve, pems, tmp_path, monkeypatch):
    reports = [report(str(i), 0, i % 500 * 0.7 - 175, i // 500 - 80) for i in range(80_000)]
    path, certificate = tmp_path / "reports.jsonl", pems / "cert"
    path.write_text(jsonl(reports))
    server = serve("serve", path, "--tls-cert", certificate, "--tls-key", pems / "key")
    wait_for_status(server, lambda status: status["finished"], certificate=certificate)
    answer = ask(server, "/api/density", certificate=certificate).body.decode()
    assert parse_cells(answer) == density(reports, "occupancy", WORLD)

    trust = ssl.create_default_context(cafile=certificate)
    secure = trust.wrap_socket(socket.socket(), server_hostname="127.0.0.1")
    with secure, monkeypatch.context() as patch:
        patch.setattr(socket, "socket", lambda: secure)
        viewer = Viewer(server.port, narrow=True)
        viewer.look([-180, -90, 180, 90], [1024, 512])
        viewer.wait_until(lambda: len(viewer.cells) == len(reports))


@pytest.mark.parametrize("env, warns", [(BOTH, True), ({}, False)])
def test_tokens_in_the_clear_are_warned_of(server_with, env, warns):
    assert ("in the clear" in server_with(env, ["--public", *EVERYWHERE]).log()) == warns


@pytest.fixture
def no_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.mark.parametrize("keeps_data", [True, False])
def test_what_a_run_creates_is_private(
    serve, redis_server, tmp_path, tmp_path_factory, no_umask, keeps_data
):
    spout = node("queue", "redis", 1, "process", url=redis_server.url)
    topology = write_topology(tmp_path, [spout], [node("grid", "grid", 1, "process")])
    root = tmp_path_factory.mktemp("t")  # Short enough for a socket's path.
    flags = ["--checkpoint-interval", 0.1, *(["--data", root / "data"] if keeps_data else [])]
    redis_server.add(report("a", 0, 8, 47).line() + "bad\n")
    server = serve("run", topology, *flags, env={"TMPDIR": str(root)})
    wait_until(lambda: server.status()["checkpoints"] and server.get("/api/rejected"))

    paths = list(root.rglob("*"))
    sockets = [path for path in paths if path.is_socket()]
    assert sockets and any(path.suffix == ".jsonl" for path in paths)
    assert any(path.name.startswith("task-") for path in paths)
    # A socket is guarded by its folder.
    modes = {path: stat.S_IMODE(path.stat().st_mode) for path in paths if path not in sockets}
    assert {path: oct(mode) for path, mode in modes.items() if mode & 0o077} == {}
    assert all(path.parent != root for path in sockets)


def test_a_key_file_is_private_and_its_secret_is_not_shown(updraft, tmp_path, no_umask):
    result = updraft("keygen", tmp_path / "key")
    assert stat.S_IMODE((tmp_path / "key").stat().st_mode) == 0o600
    assert (tmp_path / "key").read_text().split()[-1] not in result.out + result.err


def assert_no_secret(text):
    assert not re.findall("Zq7|Kp3v|Wm9t", text), text


def test_no_secret_is_shown_or_saved_even_when_things_fail(serve, start_redis, tmp_path):
    redis = start_redis(password=PASSWORD)
    env = {**BOTH, "REDIS_URL": redis.url.replace("//", f"//:{PASSWORD}@")}
    spout = node("queue", "redis", 1, "process", url="${REDIS_URL}")
    topology = write_topology(tmp_path, [spout], [node("grid", "grid")])
    redis.add(report("a", 0, 8, 47).line() + "bad\n")
    server = serve("run", topology, "--data", tmp_path / "data", env=env)
    shown = []

    def look_when(probe):
        status = wait_for_status(server, probe, bearer(READ))
        for path in [*READING, *WRITING, "/health", "/absent"]:
            for query in [f"?token={WRITE}", f"?size=0&token={WRITE}", f"?token={WRITE}x"]:
                response = ask(server, path + query)
                shown.append(f"{response.headers}{response.body}")
        return status

    status = look_when(lambda status: status["rejected"] and status["healthy"])
    os.kill(status["tasks"][0]["pid"], signal.SIGKILL)
    look_when(lambda status: status["restarts"] and status["healthy"] and status["rejected"])
    redis.stop()
    look_when(lambda status: "Redis is unavailable" in status["problems"])
    assert server.stop() == 0

    saved = [path.read_bytes() for path in (tmp_path / "data").rglob("*") if path.is_file()]
    for texts in shown, saved:
        assert f"127.0.0.1:{redis.port}" in str(texts), "the queue is named"
    assert_no_secret(f"{shown}{saved}{server.log()}")


@pytest.mark.parametrize("command", ["check", "run", "serve"])
@pytest.mark.parametrize(
    "url",
    [
        "redis://:{password}@127.0.0.1:{port}",
        "redis://:{password}@127.0.0.1:{port}?colour=red",
        "redis://:{password}@127.0.0.1:port",
        "redis://:{password}/%zz@127.0.0.1:{port}",
        "rediss://:{password}@127.0.0.1:{port}",
        "redis:/:{password}@127.0.0.1:{port}",
    ],
)
def test_a_bad_redis_address_does_not_show_its_password(
    background, start_redis, tmp_path, command, url
):
    url = url.format(password=PASSWORD, port=start_redis(password="another").port)
    topology = write_topology(tmp_path, [node("in", "redis", url=url)], [node("grid", "grid")])
    flags = [] if command == "check" else ["--port", 0]
    process = background(command, url if command == "serve" else topology, *flags)
    output = b"".join(process.communicate(timeout=PATIENCE_S)).decode()
    assert output
    assert_no_secret(output)
