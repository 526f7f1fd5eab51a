"""What proxies, old clients and other sites' pages need of the HTTP layer."""

import json
import re
import urllib.parse

import pytest

from harness import Server
from web_client import ask, bearer, connect, exchange, open_socket, read_to_end

TOKEN, WRITE = "a+b/c=", "write-Kp3v"
ENVIRONMENT = {"UPDRAFT_READ_TOKEN": TOKEN, "UPDRAFT_WRITE_TOKEN": WRITE}
SITE = "https://maps.example.org"
POINTS = 40000  # As CSV, they take several slices.
EXPORT = "/ogc/collections/points/items?f=csv"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    path = tmp_path_factory.mktemp("points") / "points.csv"
    path.write_text("lon,lat,name\n" + f"1,2,{'n' * 150}\n" * POINTS)
    server = Server("serve", f"--layer=points={path}", "--allow-origin", SITE, env=ENVIRONMENT)
    yield server
    server.close()


def own_link(server, headers, query=""):
    return json.loads(ask(server, "/ogc" + query, headers).body)["links"][0]["href"]


@pytest.mark.parametrize("headers, expected", [
    ({"Host": "localhost:81"}, "http://localhost:81"),
    ({"X-Forwarded-Proto": "https", "X-Forwarded-Host": "a.example, b.example",
      "X-Forwarded-Prefix": "/maps/"}, "https://a.example/maps"),
    ({"Host": "localhost", "X-Forwarded-Port": "81"}, "http://localhost:81"),
    ({"Forwarded": 'for=192.0.2.1;Proto=https;host="a.example:8443", host=b.example'},
     "https://a.example:8443"),
    ({"Host": "localhost", "X-Forwarded-Host": 'a"b', "X-Forwarded-Proto": "javascript",
      "X-Forwarded-Prefix": "/<b>"}, "http://localhost"),
])
def test_links_follow_a_proxy(server, headers, expected):
    assert own_link(server, {**headers, **bearer(TOKEN)}) == expected + "/ogc"


def test_links_carry_a_token_only_if_the_address_did(server):
    query = "?" + urllib.parse.urlencode({"token": TOKEN})
    assert own_link(server, {}, query) == server.url + "ogc" + query


def test_a_public_url_names_the_server(serve, reports_file):
    server = serve("serve", reports_file, "--public-url", SITE + "/live/", "--public")
    headers = {"Host": "maps.example.org", "Origin": SITE, "X-Forwarded-Host": "other.example"}
    assert own_link(server, headers) == SITE + "/live/ogc"
    assert ask(server, "/ogc", {"Host": "other.example"}).status == 403


@pytest.mark.parametrize("option, value, cause", [
    ("--public-url", SITE, "would let others in"),
    ("--public-url", "maps.example.org", "must be an address"),
    ("--allow-origin", "*", "would let others in"),
    ("--allow-origin", SITE + "/", "no path"),
])
def test_unsafe_or_wrong_settings_are_refused(updraft, reports_file, option, value, cause):
    assert cause in updraft("serve", reports_file, "--port", 0, option, value, status=2).err


@pytest.mark.parametrize("path, headers, scheme", [
    ("/ogc", {}, "Basic"), ("/ows", {}, "Basic"), ("/api/status", {}, "Bearer"),
    ("/ogc", {"Referer": "http://localhost/"}, "Bearer"),
])
def test_gis_clients_are_asked_for_a_password_and_pages_are_not(server, path, headers, scheme):
    response = ask(server, path, headers)
    assert (response.status, response.headers["WWW-Authenticate"].split()[0]) == (401, scheme)


@pytest.mark.parametrize("origin, path, token, status, is_shared", [
    (SITE, "/ogc", TOKEN, 200, True),
    (SITE, "/ogc", None, 401, True),
    (SITE, "/api/flights", WRITE, 403, True),
    (SITE + ":8443", "/ogc", TOKEN, 403, False),
])
def test_an_allowed_site_may_only_read(server, origin, path, token, status, is_shared):
    response = ask(server, path, {"Origin": origin, **bearer(token)})
    assert response.status == status
    assert response.headers["Access-Control-Allow-Origin"] == (origin if is_shared else None)


def test_a_preflight_needs_no_token(server):
    status, headers, _ = server.request("/ogc", headers={"Origin": SITE}, method="OPTIONS")
    assert status == 200 and "authorization" in headers["Access-Control-Allow-Headers"]
    assert server.request("/ogc", headers={"Origin": "null"}, method="OPTIONS")[0] == 403


@pytest.mark.parametrize("query, status, cause", [
    ("filter=" + "x" * 300000, 414, "64 KiB"), ("filter=100%", 400, "%25"), ("f=a%00", 400, "NUL"),
    ("a%3Db=1", 400, "in a filter"), ("a=1&" * 1025, 400, "1024 parameters"),
], ids=["long", "percent", "nul", "equals", "many"])
def test_a_query_that_cannot_be_read_is_refused(server, query, status, cause):
    response = ask(server, "/ogc?" + query, bearer(TOKEN))
    assert response.status == status and cause in json.loads(response.body)["error"]


def test_each_request_of_a_connection_has_its_own_query(server):
    connection = connect(server)
    for target, status in [(f"/ogc?token={WRITE}", 200), ("/ogc", 401),
                           ("/ogc?" + "x" * 70000, 414), (f"/%6Fgc?token={WRITE}", 200),
                           (f"/absent?token={WRITE}", 404), (f"/live?a=%0A&token={WRITE}", 101)]:
        response = exchange(connection, target)
        assert response.status == status and connection.sock
    connection.close()


def test_an_old_client_gets_no_chunks(server):
    with open_socket(server) as connection:
        connection.sendall(f"GET {EXPORT}&token={WRITE} HTTP/1.0\r\n\r\n".encode())
        head, _, body = read_to_end(connection).partition(b"\r\n\r\n")
    assert not re.search(b"chunked|content-length", head)
    assert len(body.splitlines()) == POINTS + 1 and len(set(body.splitlines())) == 2


def test_a_connection_serves_on_after_chunks_and_forms(server):
    connection = connect(server)
    form = {"Content-Type": "application/x-www-form-urlencoded", **bearer(TOKEN)}
    response = exchange(connection, EXPORT, bearer(TOKEN))
    assert (response.chunked, response.will_close) == (True, False)
    assert response.body.count(b"\n") == POINTS + 1
    for body in ["service=WFS&request=GetCapabilities", '<GetCapabilities service="WFS"/>'] * 3:
        connection.request("POST", "/ows", body, form)
        with connection.getresponse() as response:
            assert b"WFS_Capabilities" in response.read() and not response.will_close
    connection.close()
