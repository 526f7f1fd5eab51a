"""What takes events from the log in tests: a webhook's receiver and a WebSocket client."""

import asyncio
import base64
import contextlib
import hmac
import http.server
import json
import threading

import websockets

from harness import PATIENCE_S, node, stream, wait_until, write_topology
from spelling import parse_lines
from web_client import secure

KEY = bytes(range(32))
SECRET = "whsec_" + base64.b64encode(KEY).decode()


def records(first, last):
    """JSON lines whose `n` runs from first to last."""
    return "".join(
        f'{{"id":"t{n % 50}","t":{1700000000 + n},"lon":1,"lat":2,"n":{n}}}\n'
        for n in range(first, last + 1)
    )


def read_log(server, query="after=0", headers=None):
    status, _, body = server.request(f"/api/events?{query}", headers=headers)
    assert status == 200, body
    return parse_lines(body)


def numbers(events):
    return [event["number"] for event in events]


def upto(last, first=1):
    return list(range(first, last + 1))


def wait_for_last(server, last):
    return server.wait_until(lambda status: status["events"]["last"] >= last, f"event {last}")


def consumer(status, name):
    [found] = [each for each in status["events"]["consumers"] if each["name"] == name]
    return found


def log_topology(folder, spout, *webhooks, **options):
    """Leads a spout straight to an events bolt named log, and that to the webhooks."""
    bolts = [node("log", "events", placement="process", **options), *webhooks]
    streams = [stream(spout["id"], "log"), *(stream("log", each["id"]) for each in webhooks)]
    return write_topology(folder, [spout], bolts, streams)


def webhook(name, receiver, **options):
    options = {"url": receiver.url, "secret": SECRET, "longest_pause": 0.05, **options}
    return node(name, "webhook", **options)


@contextlib.contextmanager
def follow(server, query="after=0"):
    """Gives a function that reads so many messages. Nothing is read between its calls."""
    with asyncio.Runner() as runner:

        async def connect():
            return await websockets.connect(f"ws://127.0.0.1:{server.port}/events?{query}")

        async def read(count):
            async with asyncio.timeout(PATIENCE_S):
                return [json.loads(await socket.recv()) for _ in range(count)]

        socket = runner.run(connect())
        try:
            yield lambda count: runner.run(read(count))
        finally:
            socket.transport.abort()


class Receiver(http.server.ThreadingHTTPServer):
    """Keeps what is posted with a good signature. `status` None makes it hang until it changes."""

    def __init__(self, status=204, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.status, self.attempts, self.bodies = status, [], []
        self.url = f"{secure(self, certificate)}://127.0.0.1:{self.server_port}/private-path"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def events(self):
        lists = (body if isinstance(body, list) else [body] for body in list(self.bodies))
        return [event for each in lists for event in each]

    def wait_for(self, number):
        wait_until(lambda: number in numbers(self.events), f"a post of event {number}")
        return self.events

    def handle_error(self, request, address):
        """Senders are killed in the middle of requests."""

    def __exit__(self, *_):
        self.status = 503
        self.shutdown()
        self.server_close()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        id, timestamp = self.headers["webhook-id"], self.headers["webhook-timestamp"]
        digest = hmac.digest(KEY, f"{id}.{timestamp}.".encode() + body, "sha256")
        signatures = self.headers.get("webhook-signature", "").split()
        self.server.attempts.append((self.path, id))
        status = wait_until(lambda: self.server.status)
        if "v1," + base64.b64encode(digest).decode() not in signatures:
            status = 401
        if status < 300:
            self.server.bodies.append(json.loads(body))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
