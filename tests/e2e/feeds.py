"""The far ends of live sources. They are only ever on loopback."""

import contextlib
import http.server
import os
import pwd
import queue
import re
import select
import shutil
import socket
import subprocess
import threading
import time
from typing import NamedTuple

from harness import PATIENCE_S, wait_until
from model import WORLD, density
from network import free_ports
from web_client import secure

LISTENING = r"{}://127\.0\.0\.1:(\d+): listening"


def wait_for_map(server, reports):
    """Waits until exactly these reports' targets are on the map."""
    expected = density(reports, "occupancy", WORLD)
    server.wait_until(lambda _: server.density() == expected, f"the map to be {expected}"[:500])


def wait_for_outage(server):
    """Waits until the only problem is a feed that is down."""
    server.wait_until(lambda now: ["feed" in each for each in now["problems"]] == [True])
    assert server.request("/health")[0] == 503


def port_of(server, scheme):
    """The port that a server's listener picked."""
    pattern = re.compile(LISTENING.format(scheme))
    server.wait_until(lambda _: pattern.search(server.log()), "the listener")
    return int(pattern.search(server.log())[1])


def read_line(pipe):
    assert select.select([pipe], [], [], PATIENCE_S)[0], "gave up waiting for a line"
    line = pipe.readline().decode()
    assert line, "the program has ended"
    return line


def port_of_command(process, scheme):
    """As port_of(), for a command in the background."""
    while not (found := re.search(LISTENING.format(scheme), read_line(process.stderr))):
        pass
    return int(found[1])


def finish(process, status=0):
    """The standard output and error of a command in the background, once it has ended."""
    out, err = (each.decode() for each in process.communicate(timeout=PATIENCE_S))
    assert process.returncode == status, err
    return out, err


class Link(contextlib.AbstractContextManager):
    """Our end of a TCP connection or a UDP flow, on which each send() is a packet."""

    def __init__(self, end):
        self.socket = end
        end.settimeout(PATIENCE_S)
        if end.type == socket.SOCK_STREAM:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @classmethod
    def to(cls, scheme, port):
        end = socket.socket(type=socket.SOCK_STREAM if scheme == "tcp" else socket.SOCK_DGRAM)
        end.connect(("127.0.0.1", port))
        return cls(end)

    def send(self, data):
        self.socket.sendall(data.encode() if isinstance(data, str) else data)

    def trickle(self, data, size):
        for at in range(0, len(data), size):
            self.send(data[at : at + size])
            time.sleep(0.001)  # Lets the reader see most pieces alone.

    def __exit__(self, *_):
        self.socket.close()


class Receiver(contextlib.AbstractContextManager):
    """A TCP server, such as dump1090. It refuses connections until it listens."""

    def __init__(self):
        self._port = free_ports()
        self.url = f"tcp://127.0.0.1:{self._port}"
        self._listener = None

    def listen(self):
        self._listener = self._listener or socket.create_server(("127.0.0.1", self._port))
        self._listener.settimeout(PATIENCE_S)

    def accept(self):
        self.listen()
        return Link(self._listener.accept()[0])

    def close(self):
        if self._listener:
            self._listener.close()
        self._listener = None

    def __exit__(self, *_):
        self.close()


class Request(NamedTuple):
    path: str
    headers: dict
    monotonic_s: float


class Website(contextlib.AbstractContextManager):
    """An HTTP server that holds each request until the test has given its answer."""

    def __init__(self, certificate=None):
        self.requests, self._answers, self._streams = [], queue.Queue(), []
        site = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                site.requests.append(Request(self.path, self.headers, time.monotonic()))
                if answer := site._answers.get():
                    with contextlib.suppress(ConnectionError):
                        self._reply(*answer)

            def _reply(self, status, headers, body):
                self.send_response(status)
                is_whole = isinstance(body, bytes)
                framing = ("Content-Length", len(body)) if is_whole else (
                    "Transfer-Encoding", "chunked")
                for name, value in dict([framing, *headers.items()]).items():
                    self.send_header(name, str(value))
                self.end_headers()
                if is_whole:
                    self.wfile.write(body)
                while not is_whole and (chunk := body.get()) is not None:
                    self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk.encode()))

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{secure(self._server, certificate)}://{self.address}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, body=b"", status=200, headers=None):
        self._answers.put((status, headers or {}, body.encode() if isinstance(body, str) else body))

    def stream(self):
        """Answers with the texts that are put in a queue. "" ends it, and None hangs up."""
        self._streams.append(queue.Queue())
        self.answer(self._streams[-1])
        return self._streams[-1]

    def request(self, number):
        """Waits for a request. The first is number 1."""
        wait_until(lambda: len(self.requests) >= number, f"request {number}")
        return self.requests[number - 1]

    def __exit__(self, *_):
        self._server.shutdown()
        for _ in self.requests:
            self._answers.put(None)
        for chunks in self._streams:
            chunks.put(None)
        self._server.server_close()


class Broker(contextlib.AbstractContextManager):
    """A real mosquitto, which is not started yet. `login` is a user and a password."""

    def __init__(self, folder, login=None):
        self.port, self.process = free_ports(), None
        self.address = f"127.0.0.1:{self.port}"
        self._config, self._log = folder / "mosquitto.conf", folder / "mosquitto.log"
        self._login = ["-u", login[0], "-P", login[1]] if login else []
        settings = [
            f"listener {self.port} 127.0.0.1",
            f"user {pwd.getpwuid(os.getuid()).pw_name}",
            f"allow_anonymous {'false' if login else 'true'}",
            "log_type subscribe",
            "log_type information",
            "log_dest stderr",
        ]
        if login:
            passwords = folder / "passwords"
            subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, *login], check=True)
            settings.append(f"password_file {passwords}")
        self._config.write_text("\n".join(settings) + "\n")

    def start(self):
        program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
        with open(self._log, "w") as log:
            self.process = subprocess.Popen([program, "-c", self._config], stderr=log)
        wait_until(lambda: " running" in self._log.read_text(), "mosquitto")

    def wait_for_subscriber(self, topic):
        wait_until(lambda: f" {topic}\n" in self._log.read_text(), f"a subscriber to {topic}")

    def publish(self, topic, payload, *flags):
        command = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(self.port), *self._login]
        command += ["-q", "1", "-t", topic, *(flags or ["-s"])]
        payload = payload.encode() if isinstance(payload, str) else payload
        subprocess.run(command, input=payload, check=True, timeout=PATIENCE_S)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def __exit__(self, *_):
        self.stop()
