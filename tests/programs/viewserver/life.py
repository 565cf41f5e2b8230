"""Start-up, overload, requests that are cut short, a lost context, and shutdown."""

import contextlib
import os
import random
import signal
import socket
import struct
import subprocess
import time
import unittest

from kit import PATIENCE, RIGGED, Case, Server, eventually, finish, read_reply, start_or_skip
from pictures import BIN, Angles, check_view, panorama, png

HELD, FAULTY = Angles(width=77), Angles(width=13)  # See rig.c.
HELD_IMAGE = panorama(5, 77, 77)
PUT = b"PUT /images/cut HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n"


def begin_view(server, name):
    return server.begin("GET", f"/images/{name}/view?{HELD.query()}")


def reset(client):
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


def is_listening(server):
    with socket.socket() as client:
        return client.connect_ex(server.address) == 0


class MidRequest(Case):
    def tearDown(self):
        shared.wait_for(requests=1, views_running=0, uploads_running=0, body_bytes=0)
        check_view(shared.view("first", Angles()).body, 0, Angles())

    def test_running_and_waiting_views_outlive_their_image(self):
        version = shared.put("brief", panorama(1)).version
        with shared.holding():
            views = [begin_view(shared, "brief") for _ in range(3)]
            shared.wait_for(views_running=2, views_waiting=1)
            self.expect(shared.put("brief", panorama(2)), 204)
            later = begin_view(shared, "brief")
            shared.wait_for(views_waiting=2)
            self.expect(shared.ask("DELETE", "/images/brief"), 204)
            self.expect(shared.put("other", panorama(3)), 201)
            self.expect(shared.view("brief", Angles()), 404)
        for reply in map(finish, views):
            check_view(reply.body, 1, HELD)
            self.assertEqual(reply.version, version)
        check_view(finish(later).body, 2, HELD)

    def test_an_upload_shows_only_once_it_is_whole(self):
        shared.put("slow", panorama(1))
        with shared.holding():
            upload = shared.begin("PUT", "/images/slow", HELD_IMAGE)
            shared.wait_for(uploads_running=1)
            check_view(shared.view("slow", Angles()).body, 1, Angles())
            self.expect(shared.ask("DELETE", "/images/slow"), 204)
        self.expect(finish(upload), 201)
        check_view(shared.view("slow", Angles()).body, 5, Angles())

    def test_a_condition_is_judged_again_when_the_image_is_stored(self):
        with shared.holding():
            first = shared.begin("PUT", "/images/race", HELD_IMAGE, {"If-None-Match": "*"})
            shared.wait_for(uploads_running=1)
            second = shared.begin("PUT", "/images/race", panorama(1), {"If-None-Match": "*"})
            shared.wait_for(uploads_waiting=1)
        tag = self.expect(finish(first), 201).headers["ETag"]
        self.expect(finish(second), 412)
        with shared.holding():
            late = shared.begin("PUT", "/images/race", HELD_IMAGE, {"If-Match": tag})
            shared.wait_for(uploads_running=1)
            self.expect(shared.ask("DELETE", "/images/race"), 204)
        self.expect(finish(late), 412)
        self.assertNotIn("race", shared.names())

    def test_a_client_can_leave_at_any_stage(self):
        for leave in [socket.socket.close, reset]:
            leave(shared.send(b"GET /images/fir"))
            client = shared.send(PUT % 400_000 + bytes(300_000))
            shared.wait_for(body_bytes=300_000)
            leave(client)
            shared.wait_for(body_bytes=0)
            self.assertNotIn("cut", shared.names())
            with shared.holding():
                clients = [begin_view(shared, "first") for _ in range(3)]
                clients.append(shared.begin("PUT", "/images/orphan", HELD_IMAGE))
                shared.wait_for(views_running=2, views_waiting=1, uploads_running=1)
                for client in clients:
                    leave(client.sock)
            shared.wait_for(requests=1)

    def test_a_hang_up_that_arrives_with_the_data_is_noticed(self):
        body = panorama(1)
        chunked = b"PUT /images/cut HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"
        chunked += b"%x\r\n%b\r\n" % (len(body), body)
        with shared.pausing():
            partial = [shared.send(data) for data in [PUT % 9, PUT % 9 + b"x", chunked]]
            whole = [shared.send(data) for data in [PUT % len(body) + body, chunked + b"0\r\n\r\n"]]
            for client in partial + whole:
                client.shutdown(socket.SHUT_WR)
                client.settimeout(20)  # Less than the limit for an idle connection.
        for client in partial + whole:
            with client:
                answer = rb"HTTP/1.1 20[14]" if client in whole else rb"^(HTTP/1.1 400)?$"
                self.assertRegex(client.recv(12), answer)
        self.expect(shared.ask("DELETE", "/images/cut"), 204)

    def test_overload_gets_503_while_health_and_metrics_answer(self):
        with shared.holding():
            views = [begin_view(shared, "first") for _ in range(4)]
            uploads = [shared.begin("PUT", f"/images/{i}", HELD_IMAGE) for i in range(3)]
            shared.wait_for(views_running=2, views_waiting=2, uploads_waiting=2)
            self.expect(shared.view("first", Angles()), 503, "views")
            self.expect(shared.put("late", panorama(1)), 503, "uploads")
            self.expect(shared.ask("GET", "/healthz"), 200)
            self.assertGreaterEqual(shared.metrics()['viewserver_responses_total{code="503"}'], 2)
        for view in views:
            check_view(finish(view).body, 0, HELD)
        for upload in uploads:
            self.expect(finish(upload), 201)

    def test_bodies_share_a_bounded_memory(self):
        size = 512 << 10
        with contextlib.ExitStack() as stack:
            for _ in range(4):
                stack.enter_context(shared.send(PUT % size + bytes(size - 1)))
            shared.wait_for(body_bytes=4 * (size - 1))
            self.expect(shared.put("late", panorama(1)), 503, "bytes")
            self.expect(shared.put("late", iter([panorama(1)])), 503, "bytes")

    def test_unread_replies_share_a_bounded_memory(self):
        generator = random.Random(0)
        shared.put("noise", png(400, 200, [generator.randbytes(1200) for _ in range(200)]))
        with socket.socket() as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.connect(shared.address)
            client.sendall(b"GET /images/noise/view?fov=120&size=4000x500 HTTP/1.0\r\n\r\n")
            eventually(lambda: shared.metrics()["viewserver_reply_bytes"] > 100 << 10)
            self.expect(shared.view("first", Angles()), 503, "replies")
        self.expect(shared.ask("DELETE", "/images/noise"), 204)

    def test_malformed_http_leaves_no_request_behind(self):
        put = b"PUT /images/cut HTTP/1.1\r\nHost: x\r\n"
        for data in [
            b"GET / HTTP/7.0\r\n\r\n",
            b"GET / HTTP/1.1\r\nno colon\r\n\r\n",
            b"GET / HTTP/1.1\r\nX: " + b"x" * 40_000 + b"\r\n\r\n",
            put + b"Content-Length: -5\r\n\r\n",
            put + b"Content-Length: " + b"9" * 30 + b"\r\n\r\n",
            put + b"Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\nzz\r\n",
        ]:
            with shared.send(data) as client, contextlib.suppress(ConnectionResetError):
                self.assertRegex(client.recv(12), rb"^(HTTP/1\.. [45]\d\d)?$")

    def test_a_full_store_says_so_but_takes_a_replacement(self):
        self.expect(shared.put("large", panorama(1, 1024, 512)), 201)
        self.expect(shared.put("larger", panorama(1, 1024, 512)), 507, "bytes")
        self.expect(shared.put("large", panorama(2, 1024, 512)), 204)
        self.expect(shared.ask("DELETE", "/images/large"), 204)

    def test_a_stall_of_the_loop_shows_as_lag(self):
        def count_late(metrics):
            name = "viewserver_loop_lag_seconds"
            return metrics[name + "_count"] - metrics[name + '_bucket{le="0.025"}']

        before = count_late(shared.metrics())
        with shared.pausing():
            time.sleep(0.3)
        eventually(lambda: count_late(shared.metrics()) >= before + 10)


class Ends(Case):
    def test_sigterm_finishes_what_is_in_flight(self):
        with Server("--workers", 1, "--grace", 3600, "--max-stall", 3600, program=RIGGED) as server:
            idle, chatty = server.begin("GET", "/healthz"), server.begin("GET", "/healthz")
            for connection in [idle, chatty]:
                self.expect(read_reply(connection), 200)
            body = panorama(1)
            with server.holding():
                views = [begin_view(server, "first") for _ in range(2)]
                upload = server.send(PUT % len(body) + body[:100])
                server.wait_for(views_waiting=1, body_bytes=100)
                server.process.send_signal(signal.SIGTERM)
                eventually(lambda: not is_listening(server))
                server.process.send_signal(signal.SIGTERM)
                chatty.request("GET", "/healthz")
                self.expect(finish(chatty), 503, "shutting down")
            for reply in map(finish, views):
                check_view(reply.body, 0, HELD)
                self.assertEqual(reply.headers["Connection"], "close")
            with upload, contextlib.closing(idle):
                upload.sendall(body[100:])
                self.assertEqual(upload.recv(12), b"HTTP/1.1 201")
                server.process.wait(PATIENCE)

    def test_sigterm_answers_requests_that_were_not_yet_accepted(self):
        with Server("--max-queue", 100) as server:
            with server.pausing():
                views = [begin_view(server, "first") for _ in range(60)]
                server.process.send_signal(signal.SIGTERM)
            for reply in map(finish, views):
                check_view(reply.body, 0, HELD)
            server.process.wait(PATIENCE)

    def test_sigterm_during_start_up_exits_with_0(self):
        image = shared.folder / "endless.png"
        os.mkfifo(image)
        command = [BIN / "example-viewserver", "--port=0", "--device=cpu", image]
        with subprocess.Popen(command) as process, open(image, "wb"):
            process.send_signal(signal.SIGTERM)
            self.assertEqual(process.wait(PATIENCE), 0)

    def test_sigint_waits_for_work_but_not_for_stalled_clients(self):
        with Server("--workers", 1, "--grace", 0, "--max-stall", 3600, program=RIGGED) as server:
            stalled = [server.send(data) for data in [b"", b"GET / HTTP/1.1\r\n", PUT % 9 + b"x"]]
            with server.holding():
                view = begin_view(server, "first")
                server.wait_for(views_running=1, body_bytes=1)
                server.process.send_signal(signal.SIGINT)
                eventually(lambda: not is_listening(server))
            check_view(finish(view).body, 0, HELD)
            server.process.wait(20)  # Less than the limit for an idle connection.
            for client in stalled:
                client.close()

    def test_a_lost_context_fails_health_and_every_wait(self):
        with Server("--workers", 2, program=RIGGED) as server:
            self.expect(server.ask("GET", "/healthz"), 200)
            with server.holding():
                waits = [begin_view(server, "first"), server.begin("PUT", "/images/x", HELD_IMAGE)]
                server.wait_for(views_running=1, uploads_running=1)
                waits.append(server.begin("GET", f"/images/first/view?{FAULTY.query()}"))
                eventually(lambda: server.ask("GET", "/healthz").status != 200)
            replies = [*map(finish, waits), server.ask("GET", "/healthz")]
            for reply in [*replies, server.view("first", Angles()), server.put("x", panorama(1))]:
                self.expect(reply, 503, "WEIR_ERR_CONTEXT_LOST")
            self.assertEqual(server.metrics()["weir_context_lost"], 1)
            self.expect(server.ask("DELETE", "/images/first"), 204)
            self.assertIn("restart", server.log())


class StartUp(Case):
    def test_a_version_from_an_earlier_run_matches_nothing(self):
        with Server() as earlier:
            seen = {"If-Match": f'"{earlier.view("first", Angles()).version}"'}
        with Server() as later:
            self.expect(later.ask("DELETE", "/images/first", None, seen), 412)

    def test_images_are_named_after_their_files(self):
        self.assertLessEqual({"first", "a.b c", "bare"}, set(shared.names()))
        self.assertNotIn("demo", shared.names())

    def test_a_mistake_ends_the_program_with_its_cause(self):
        for arguments, status, cause in [
            (["--port", "65536"], 2, "--port is '65536'"),
            (["--max-body", "1.5M"], 2, "--max-body"),
            (["--max-body", "17179869185G"], 2, "--max-body"),
            (["--workers", "-1"], 2, "--workers"),
            (["--encoder", "gif"], 2, "--encoder is 'gif'"),
            (["--encoder", "nvjpeg"], 1, "needs a GPU"),
            (["--colour"], 2, "--help"),
            (["--port", str(shared.address[1])], 1, "in use"),
            (["--device", "abacus"], 1, "abacus"),
            (["missing.png"], 1, "missing.png: No such file"),
            (["."], 1, "."),
            (["log"], 1, "log: cannot decode"),
            (["first.png", "./first.png"], 1, "also named 'first'"),
        ]:
            command = [BIN / "example-viewserver", "--port=0", "--device=cpu", *arguments]
            result = subprocess.run(
                command, cwd=shared.folder, capture_output=True, timeout=PATIENCE, check=False
            )
            self.assertEqual((result.returncode, result.stdout), (status, b""), result.stderr)
            self.assertIn(cause, result.stderr.decode())
            self.assertNotIn(b"Sanitizer", result.stderr)


if __name__ == "__main__":
    limits = ["--workers", 2, "--max-queue", 2, "--max-body", "512K", "--max-store", "5M"]
    limits += ["--max-unread", "100K", "--max-stall", 3600]
    files = dict.fromkeys(["first.png", "a.b c.PNG", "bare"], panorama(0))
    with start_or_skip(*limits, images=files, program=RIGGED) as shared:
        unittest.main()
