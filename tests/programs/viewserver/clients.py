"""Clients that leave, crawl, sit idle or never stop, and what they cost the others."""

import contextlib
import select
import socket
import time
import unittest

from kit import PATIENCE, RIGGED, Case, Server, finish, read_raw_reply, start_or_skip
from pictures import Angles, check_view, panorama

MAX_BODY, MAX_CONNECTIONS = 512 << 10, 40
HELD = Angles(width=77)  # See rig.c.
HELD_PATH = f"/images/first/view?{HELD.query()}"
PUT = b"PUT /images/slow HTTP/1.1\r\nHost: x\r\n"
SIZED = PUT + b"Content-Length: %d\r\n\r\n"
CHUNKED = PUT + b"Transfer-Encoding: chunked\r\n\r\n"


def is_readable(client, seconds=0):
    return bool(select.select([client], [], [], seconds)[0])


def crawl(clients, until):
    """Sends a byte now and then on each socket that has had no answer."""
    for _ in range(10 * PATIENCE):
        if until():
            return
        for client in clients:
            if not is_readable(client):
                client.sendall(b"x")
        time.sleep(0.1)
    raise AssertionError("the condition never became true")


class Clients(Case):
    def setUp(self):
        self.stack = contextlib.ExitStack()
        self.addCleanup(self.stack.close)

    def open(self, data, to=None):
        return self.stack.enter_context((to or server).send(data))

    def test_views_of_clients_that_have_gone_are_dropped(self):
        before = server.log().count("sampled")
        with server.holding():
            clients = []
            for count in range(5):
                clients.append(server.begin("GET", HELD_PATH))
                server.wait_for(views_running=1, views_waiting=count)
            stays = clients.pop(2)
            for client in clients:
                client.close()
            dropped = 'responses_total{code="499"}'
            server.wait_for(views_waiting=1, **{dropped: 3})
            later = server.begin("GET", HELD_PATH)
        for client in [stays, later]:
            check_view(finish(client).body, 0, HELD)
        self.assertEqual(server.log().count("sampled") - before, 2)
        self.assertEqual(server.metrics()["viewserver_" + dropped], 4)
        self.assertEqual(server.metrics()["weir_unreported_failures_total"], 0)

    def test_a_crawling_upload_gives_way_to_one_that_needs_its_memory(self):
        size = MAX_BODY - 1000
        crawlers = [self.open(SIZED % MAX_BODY + bytes(size)) for _ in range(4)]
        server.wait_for(body_bytes=4 * size)
        crawl(crawlers, lambda: server.put("late", panorama(1, grain=4)).status == 201)
        [ended] = filter(is_readable, crawlers)
        self.expect(read_raw_reply(ended), 408, "slowly")
        self.stack.close()
        server.wait_for(body_bytes=0)

    def test_a_crawling_or_silent_upload_is_ended(self):
        with Server("--workers", 1, "--max-stall", 1) as strict:
            crawler, silent = (self.open(SIZED % 9999 + b"x", strict) for _ in range(2))
            crawl([crawler], lambda: is_readable(crawler))
            for client in [crawler, silent]:
                self.expect(read_raw_reply(client), 408, "slowly")
            strict.wait_for(requests=1, body_bytes=0)

    def test_a_slow_but_steady_upload_outlasts_the_limit_on_stalls(self):
        body = panorama(1).ljust(40 * 4000, b"\0")
        with Server("--workers", 1, "--max-stall", 3) as strict:
            client = self.open(SIZED % len(body), strict)
            for at in range(0, len(body), 4000):
                time.sleep(0.11)
                client.sendall(body[at : at + 4000])
            self.expect(read_raw_reply(client), 201)

    def test_idle_connections_make_way_but_busy_ones_stay(self):
        with server.holding():
            busy = server.begin("GET", HELD_PATH)
            server.wait_for(views_running=1)
            used = self.open(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
            self.expect(read_raw_reply(used), 200)
            starts = [b"", b"GET / HTTP/1.1\r\nHo"] * 2 * MAX_CONNECTIONS
            idle = [self.open(start) for start in starts]
            check = self.open(b"GET /healthz HTTP/1.0\r\n\r\n")
            for client in [check, used, *idle]:
                client.settimeout(20)  # Less than the limit for an idle connection.
            self.expect(read_raw_reply(check), 200)
            self.assertEqual([client.recv(1) for client in [used, *idle[:2]]], [b""] * 3)
            self.assertFalse(is_readable(idle[-1]))
        check_view(finish(busy).body, 0, HELD)

    def test_a_chunked_body_is_answered_and_no_longer_read_once_it_is_too_large(self):
        piece = b"10000\r\n" + bytes(0x10000) + b"\r\n"
        client = self.open(CHUNKED + piece * (MAX_BODY >> 16) + b"1\r\nx\r\n")
        reply = self.expect(read_raw_reply(client), 413, str(MAX_BODY))
        self.assertEqual((reply.headers["Connection"], client.recv(1)), ("close", b""))
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
        with self.assertRaises(ConnectionError):
            for _ in range(1024):  # More than the kernel's buffers hold.
                client.sendall(piece)
        server.wait_for(requests=1, body_bytes=0)


if __name__ == "__main__":
    limits = ["--workers", 1, "--max-body", MAX_BODY, "--max-connections", MAX_CONNECTIONS]
    with start_or_skip(*limits, "--max-stall", 20, program=RIGGED) as server:
        unittest.main()
