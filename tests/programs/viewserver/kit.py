"""Starts a server on a free port of the loopback, and talks to it."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from pictures import BIN, panorama

PATIENCE = 60  # Seconds. Only a failing test waits that long.
RIGGED = "test-viewserver-rigged"


class NoDevice(Exception):
    pass


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def version(self):
        return int(self.headers["Image-Version"])


def path_of(name):
    return "/images/" + quote(name, safe="")


def read_reply(connection):
    response = connection.getresponse()
    return Reply(response.status, response.headers, response.read())


def read_raw_reply(client):
    """From a socket of Server.send()."""
    with http.client.HTTPResponse(client) as response:
        response.begin()
        return Reply(response.status, response.headers, response.read())


def finish(connection):
    with contextlib.closing(connection):
        return read_reply(connection)


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.005)
    return result


class Server:
    """Starts with shade 0 as "first", unless `images` says otherwise. Must exit with 0."""

    def __init__(self, *options, images=None, program="example-viewserver", env=None):
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        images = {"first.png": panorama(0)} if images is None else images
        for name, data in images.items():
            (self.folder / name).write_bytes(data)
        environment = {**os.environ, "RIG_HOLD": str(self.folder / "hold"), **(env or {})}
        if program == RIGGED:  # A held stream must not hold another's hardware queue.
            environment["CUDA_DEVICE_MAX_CONNECTIONS"] = "32"
        command = [BIN / program, "--port", "0", *map(str, options), *images]
        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, stderr=log
            )
        with self.process.stdout as out:
            self.banner = out.readline().decode().strip()
        found = re.search(r"http://(127\.0\.0\.1):(\d+)/", self.banner)
        if not found:
            self.process.kill()
            self.process.wait()
            log = self.log()
            self.scratch.cleanup()
            is_missing = "weir_context_create" in log and os.getenv("WEIR_DEVICE") != "cpu"
            raise (NoDevice if is_missing else AssertionError)(log)
        self.url, self.address = found[0], (found[1], int(found[2]))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(PATIENCE)
            assert status == 0, f"the server exited with {status}: {self.log()}"
        finally:
            self.process.kill()
            self.scratch.cleanup()

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def connect(self):
        return http.client.HTTPConnection(*self.address, timeout=PATIENCE)

    def begin(self, method, path, body=None, headers=None):
        connection = self.connect()
        connection.request(method, path, body, headers or {})
        return connection

    def ask(self, method, path, body=None, headers=None):
        return finish(self.begin(method, path, body, headers))

    def send(self, data):
        """Returns a socket on which those bytes have been sent."""
        client = socket.create_connection(self.address, PATIENCE)
        client.sendall(data)
        return client

    def put(self, name, data):
        return self.ask("PUT", path_of(name), data)

    def view(self, name, angles):
        return self.ask("GET", f"{path_of(name)}/view?{angles.query()}")

    def begin_held(self, name, angles):
        """Begins a view, and waits until the fake nvJPEG says that it has it."""
        before = self.log().count("holding")
        connection = self.begin("GET", f"{path_of(name)}/view?{angles.query()}")
        eventually(lambda: self.log().count("holding") > before)
        return connection

    def names(self):
        return [image["name"] for image in json.loads(self.ask("GET", "/images").body)]

    def metrics(self):
        lines = self.ask("GET", "/metrics").body.decode().splitlines()
        return {k: float(v) for k, v in (line.split() for line in lines if line[0] != "#")}

    def wait_for(self, **values):
        """Waits until the viewserver_ metrics of these names have these values."""
        wanted = {f"viewserver_{name}": value for name, value in values.items()}
        eventually(lambda: wanted.items() <= self.metrics().items())

    @contextlib.contextmanager
    def holding(self):
        """See rig.c."""
        (self.folder / "hold").touch()
        try:
            yield
        finally:
            (self.folder / "hold").unlink()

    @contextlib.contextmanager
    def pausing(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(self.process.pid, os.WUNTRACED)
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


def skip(reason):
    print(f"skipped: {reason}")
    sys.exit(77)


def start_or_skip(*options, **named):
    try:
        return Server(*options, **named)
    except NoDevice as error:
        return skip(str(error).strip())


class Case(unittest.TestCase):
    def expect(self, reply, status, *words):
        self.assertEqual(reply.status, status, reply.body[:300])
        for word in words:
            self.assertIn(word, reply.body.decode())
        if status == 503:
            self.assertEqual(reply.headers["Retry-After"], "1")
        return reply
