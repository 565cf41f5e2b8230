"""What each URL answers, to good requests and to bad ones."""

import contextlib
import json
import random
import re
import unittest
import zlib

from kit import Case, eventually, path_of, read_reply, start_or_skip
from pictures import Angles, check_view, chunk, decode, panorama, png

MAX_BODY = 1 << 20
VIEW = "/images/first/view"


class Views(Case):
    def test_a_view_looks_where_it_is_asked_to(self):
        for angles in [
            Angles(),
            Angles(yaw=180),
            Angles(-75.5, 40, 60, 97, 131),
            Angles(3600 + 120, -35, 130, 200, 50),
            Angles(20, 90, 100),
        ]:
            reply = self.expect(server.view("first", angles), 200)
            self.assertEqual(reply.headers["Content-Type"], "image/jpeg")
            check_view(reply.body, 0, angles)

    def test_the_check_of_a_view_can_fail(self):
        jpeg = server.view("first", Angles()).body
        for shade, angles in [
            (1, Angles()),
            (0, Angles(yaw=5)),
            (0, Angles(yaw=-100)),
            (0, Angles(pitch=-5)),
            (0, Angles(fov=102)),
        ]:
            self.assertRaises(AssertionError, check_view, jpeg, shade, angles)

    def test_missing_and_empty_fields_have_defaults(self):
        check_view(server.ask("GET", VIEW).body, 0, Angles(0, 0, 90, 1280, 720))
        check_view(server.ask("GET", VIEW + "?yaw=&pitch&fov=&size=64x48").body, 0, Angles())

    def test_other_spellings_give_the_same_bytes(self):
        want = server.view("first", Angles(yaw=30)).body
        for query in [
            "size=64X48&yaw=+30",
            "yaw=%2B30.&size=064x048&",
            "&yaw=0.3e+2&&size=64%7848&_=1700000000",
            "yaw=-330&pitch=-0&size=64x48",
        ]:
            self.assertEqual(server.ask("GET", f"{VIEW}?{query}").body, want, query)
        self.assertEqual(server.ask("GET", f"{server.url[:-1]}{VIEW}?yaw=30&size=64x48").body, want)

    def test_a_bad_field_is_named(self):
        numbers = ["nan", "NaN", "inf", "-Infinity", "1e999", "0x10", "12abc", "1,5", "1%205", "-"]
        numbers += [".", "1e", "--1", "5%00", "%", "%zz", "%ff", "%E2%88%925", "9" * 400]
        sizes = ["0x0", "64", "64x", "x64", "-1x5", "5x-1", "5x+5", "1.5x2", "1x2x3", "8193x1"]
        sizes += ["4096x4096", "65536x65536", "4294967297x1", "18446744073709551617x1", "8x8%00"]
        bad = {
            "yaw": numbers,
            "pitch": [*numbers, "90.01", "-91"],
            "fov": [*numbers, "0", "180", "-5", "1e-999"],
            "size": sizes,
        }
        for field, values in bad.items():
            for value in values:
                self.expect(server.ask("GET", f"{VIEW}?{field}={value}"), 400, field)
        self.expect(server.ask("GET", VIEW + "?yaw=1&yaw=2"), 400, "yaw", "twice")
        self.expect(server.ask("GET", VIEW + "?yw=1"), 400, "'yw'")

    def test_extreme_views_of_extreme_images_are_drawn(self):
        for width, height in [(1, 1), (1, 300), (301, 1)]:
            server.put("odd", png(width, height, [b"\x10\x80\xf0" * width] * height))
            for angles in [Angles(1e30, -90, 179.999, 1, 1), Angles(180, 90, 1e-30, 8192, 1)]:
                got = decode(server.view("odd", angles).body)[2]
                for channel, want in zip(got[-4:], b"\x10\x80\xf0\xff", strict=True):
                    self.assertAlmostEqual(channel, want, delta=3)

    def test_a_small_view_does_not_alias_and_a_large_one_stays_sharp(self):
        server.put("stripes", png(1024, 512, [(b"\0" * 6 + b"\xff" * 6) * 256] * 512))
        small = decode(server.view("stripes", Angles(width=40, height=20)).body)[2][::4]
        large = decode(server.view("stripes", Angles(width=400, height=20)).body)[2][::4]
        self.assertTrue(min(small) > 120 and max(small) < 136, (min(small), max(small)))
        self.assertTrue(min(large) < 10 and max(large) > 245, (min(large), max(large)))

    def test_a_view_of_a_pole_does_not_alias(self):
        server.put("spokes", png(1024, 512, [(b"\0" * 6 + b"\xff" * 6) * 256] * 512))
        reds = decode(server.view("spokes", Angles(pitch=90, fov=10)).body)[2][::4]
        self.assertTrue(min(reds) > 120 and max(reds) < 136, (min(reds), max(reds)))

    def test_a_partial_panorama_has_its_place_and_white_around_it(self):
        xmp = b"""<a xmlns:G="http://ns.google.com/photos/1.0/panorama/" G:FullPanoWidthPixels="64"
            G:CroppedAreaImageWidthPixels="16" G:CroppedAreaImageHeightPixels="16"
            G:CroppedAreaLeftPixels="40" G:CroppedAreaTopPixels="8"/>"""
        extra = chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp)
        server.put("part", png(16, 16, [bytes(48)] * 16, extra))
        for yaw, level in [(90, 0), (0, 255)]:
            jpeg = server.view("part", Angles(yaw=yaw, fov=40)).body
            self.assertEqual(set(decode(jpeg)[2][::4]), {level})
            self.assertNotIn(b"GPano", jpeg)

    def test_an_image_wider_than_a_texture_is_reduced_and_says_so(self):
        reply = server.put("wide", panorama(2, 40000, 64))
        self.expect(reply, 201)
        self.assertEqual(reply.headers["Image-Reduced-From"], "40000x64")
        listing = server.ask("GET", "/images").body
        self.assertRegex(listing, rb'"wide", "width": 32768, "height": 52, .*from": "40000x64"')
        angles = Angles(yaw=30, fov=40)
        check_view(server.view("wide", angles).body, 2, angles)
        self.assertNotIn("Image-Reduced-From", server.put("wide", panorama(2)).headers)

    def test_head_has_the_headers_of_get_and_the_connection_lives_on(self):
        with contextlib.closing(server.connect()) as connection:
            for path in ["/", "/images", VIEW + "?size=8x8", "/nothing", VIEW + "?fov=0"]:
                replies = []
                for method in ["HEAD", "GET"]:
                    connection.request(method, path)
                    replies.append(read_reply(connection))
                    self.assertIsNotNone(connection.sock)
                head, get = replies
                self.assertEqual(head.status, get.status)
                self.assertEqual(int(head.headers["Content-Length"]), len(get.body))

    def test_new_sizes_pin_no_memory(self):
        before = server.metrics()["weir_pinned_bytes"]
        for width in [32, 200, 700, 1500]:
            server.put("sizes", panorama(1, width, width // 2))
            self.expect(server.view("sizes", Angles(width=width, height=9)), 200)
        self.assertEqual(server.metrics()["weir_pinned_bytes"], before)


class Images(Case):
    def test_an_image_is_created_replaced_and_deleted(self):
        created = self.expect(server.put("one", panorama(2)), 201)
        check_view(server.view("one", Angles()).body, 2, Angles())
        replaced = self.expect(server.put("one", panorama(3, 300, 150)), 204)
        view = server.view("one", Angles())
        check_view(view.body, 3, Angles())
        self.assertTrue(created.version < replaced.version == view.version)
        listed = json.loads(server.ask("GET", "/images").body)
        self.assertIn({"name": "one", "width": 300, "height": 150, "version": view.version}, listed)
        self.expect(server.ask("DELETE", "/images/one"), 204)
        self.expect(server.ask("DELETE", "/images/one"), 404, "'one'")
        self.expect(server.view("one", Angles()), 404, "'one'")

    def test_conditions_keep_a_client_from_changing_what_it_has_not_seen(self):
        def ask(method, header, value):
            body = panorama(1) if method == "PUT" else None
            return server.ask(method, "/images/kept", body, {header: value})

        self.expect(ask("PUT", "If-Match", "*"), 412)
        old = self.expect(ask("PUT", "If-None-Match", "*"), 201).headers["ETag"]
        reply = self.expect(ask("PUT", "If-Match", f'"a,b", {old}'), 204)
        new = reply.headers["ETag"]
        self.assertEqual(new, f'"{reply.version}"')
        for method in ["PUT", "DELETE"]:
            for value in [old, "W/" + new, '""', new[:-2] + '"', new[:-1] + "0" * 40 + '"']:
                self.expect(ask(method, "If-Match", value), 412, str(reply.version))
            for value in ["*", new, f"{old},W/{new}"]:
                self.expect(ask(method, "If-None-Match", value), 412)
            for header in ["If-Match", "If-None-Match"]:
                for value in [new[1:-1], new[:-1], "*, *", "W/"]:
                    self.expect(ask(method, header, value), 400, header)
        self.assertEqual(server.view("kept", Angles()).version, reply.version)
        self.expect(ask("PUT", "If-None-Match", old), 204)
        self.expect(ask("DELETE", "If-Match", ask("PUT", "If-Match", "*").headers["ETag"]), 204)
        self.expect(ask("DELETE", "If-Match", "*"), 404)

    def test_a_failed_condition_spares_the_client_its_body(self):
        head = b"PUT /images/first HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\nIf-None-Match: *\r\n"
        with server.send(head + b"Expect: 100-continue\r\n\r\n") as client:
            self.assertEqual(client.recv(12), b"HTTP/1.1 412")

    def test_an_image_of_several_bands_arrives_whole(self):
        self.expect(server.put("bands", panorama(4, 2100, 1050)), 201)
        for angles in [Angles(0, 50, 20, 128, 128), Angles(0, -75, 40, 256, 256)]:
            check_view(server.view("bands", angles).body, 4, angles)
        foot = decode(server.view("bands", Angles(0, -87, 1, 8, 8)).body)[2]
        self.assertAlmostEqual(foot[1], 27, delta=3)

    def test_a_jpeg_can_come_in_chunks(self):
        jpeg = server.view("first", Angles()).body
        self.expect(server.put("chunked", iter([jpeg[:1], jpeg[1:500], jpeg[500:]])), 201)
        self.assertAlmostEqual(decode(server.view("chunked", Angles()).body)[2][2], 30, delta=4)

    def test_a_view_carries_the_colour_profile(self):
        profile = bytearray(132) + random.Random(0).randbytes(200)
        profile[:40] = b"\0\0\1\x4c" + bytes(4) + b"\2\0\0\0mntrRGB XYZ " + bytes(12) + b"acsp"
        extra = chunk(b"iCCP", b"x\0\0" + zlib.compress(profile))
        server.put("profiled", png(2, 1, [bytes(6)], extra))
        self.assertIn(profile, server.view("profiled", Angles()).body)

    def test_a_bad_body_is_refused_and_the_old_image_stays(self):
        jpeg = server.view("first", Angles()).body
        for body, cause in [
            (b"", "empty"),
            (b"GIF89a", "not a JPEG, PNG"),
            (panorama(1)[:-200], "truncated"),
            (jpeg[:-200], "truncated"),
            (png(16000, 16000, [b""]), "limit of 134217728 pixels"),
            (png(1 << 30, 1 << 30, [b""]), "limit"),
        ]:
            self.expect(server.put("first", body), 400, cause)
        self.assertEqual(server.view("first", Angles()).body, jpeg)

    def test_an_oversized_body_gets_413(self):
        self.expect(server.put("big", bytes(MAX_BODY)), 400)
        self.expect(server.put("big", iter([bytes(MAX_BODY)])), 400)
        for size in [MAX_BODY + 1, 24 * MAX_BODY]:
            self.expect(server.put("big", bytes(size)), 413, str(MAX_BODY))
        head = b"PUT /images/big HTTP/1.1\r\nHost: x\r\nContent-Length: 99999999999999\r\n"
        for rest in [b"\r\n", b"Expect: 100-continue\r\n\r\n"]:
            with server.send(head + rest) as client:
                self.assertEqual(client.recv(12), b"HTTP/1.1 413")
        server.wait_for(body_bytes=0)

    def test_names_stay_text(self):
        names = ["../../x", "/", "a/view", "a b+c", "?#&=", "%41", '"\\', "<b>", "%s%n", "né 山🏔"]
        names += ["x" * 255, "FIRST"]
        files = set(server.folder.iterdir())
        for i, name in enumerate(names):
            self.expect(server.put(name, panorama(i % 8)), 201)
        self.assertLessEqual(set(names), set(server.names()))
        self.assertNotIn(b"%s%n", server.ask("GET", "/").body + server.ask("GET", "/metrics").body)
        for i, name in enumerate(names):
            check_view(server.view(name, Angles()).body, i % 8, Angles())
            self.expect(server.ask("DELETE", path_of(name)), 204)
        missing = self.expect(server.view("<b>", Angles()), 404)
        self.assertEqual(missing.headers["Content-Type"], "text/plain; charset=utf-8")
        self.assertEqual(missing.headers["X-Content-Type-Options"], "nosniff")
        self.assertEqual(set(server.folder.iterdir()), files)

    def test_a_bad_name_is_refused(self):
        bad = {
            "NUL": ["first%00", "first%00x"],
            "control": ["a%0Ab", "%7F", "%C2%85"],
            "UTF-8": ["%FF", "%80", "%C3", "%C0%AF", "%ED%A0%80", "%F4%90%80%80", "%E2%82x"],
            "hex": ["%", "a%4", "%zz"],
            "too long": ["x" * 256],
            "'..'": ["..", "%2E"],
        }
        for cause, names in bad.items():
            for name in names:
                self.expect(server.ask("PUT", f"/images/{name}", panorama(1)), 400, cause)
                self.expect(server.ask("DELETE", f"/images/{name}"), 400, cause)
                self.expect(server.ask("GET", f"/images/{name}/view"), 400, cause)

    def test_churn_leaves_no_handle_behind(self):
        def count():
            server.view("first", Angles())
            return server.metrics()["weir_live_handles"]

        before = count()
        for _ in range(20):
            server.put("churn", panorama(1))
            server.view("churn", Angles())
        server.ask("DELETE", "/images/churn")
        eventually(lambda: count() <= before)


class Service(Case):
    def test_a_wrong_method_or_path_says_so(self):
        for method, path, allowed in [
            ("POST", "/", "GET, HEAD"),
            ("DELETE", "/images", "GET, HEAD"),
            ("PUT", VIEW, "GET, HEAD"),
            ("GET", "/images/first", "PUT, DELETE"),
            ("POST", "/images/first", "PUT, DELETE"),
        ]:
            for body in [None, b"body"]:
                reply = self.expect(server.ask(method, path, body), 405)
                self.assertEqual(reply.headers["Allow"], allowed)
        for path in ["/x", "/healthz/x", "/images/a/b/view", VIEW + "/", "/imagesx", "*"]:
            self.expect(server.ask("GET", path), 404)

    def test_a_get_with_a_body_and_pipelined_gets_are_answered(self):
        check_view(server.ask("GET", VIEW + "?size=64x48", b"body").body, 0, Angles())
        line = f"GET {VIEW}?size=8x8 HTTP/1.1\r\nHost: x\r\n".encode()
        with server.send((line + b"\r\n") * 4 + line + b"Connection: close\r\n\r\n") as client:
            replies = b"".join(iter(lambda: client.recv(65536), b""))
        self.assertEqual(replies.count(b"HTTP/1.1 200"), 5)

    def test_metrics_are_prometheus_text(self):
        self.expect(server.ask("GET", "/healthz"), 200, "ok")
        eventually(lambda: server.metrics()["viewserver_loop_lag_seconds_count"])
        reply = server.ask("GET", "/metrics")
        self.assertIn("version=0.0.4", reply.headers["Content-Type"])
        family = r"# HELP (\w+) .+\n# TYPE \1 (counter|gauge|histogram)\n"
        family += r'((?:\1(?:_bucket|_sum|_count)?(?:\{\w+="[^"\\\n]+"\})? [\d.]+\n)*)'
        self.assertEqual(re.sub(family, "", reply.body.decode()), "")
        families = {name: rest for name, *rest in re.findall(family, reply.body.decode())}
        counters = "live_handles busy_streams pending_work device_bytes cached_bytes staged_bytes"
        for name in [*counters.split(), "pinned_bytes", "dead_objects", "wakeups_total"]:
            self.assertIn("weir_" + name, families)
        for name in ["viewserver_loop_lag_seconds", "viewserver_loop_turn_seconds"]:
            *buckets, _, count = (float(x.split()[1]) for x in families[name][1].splitlines())
            self.assertEqual(buckets, sorted(buckets))
            self.assertTrue(buckets[-1] == count > 0)


if __name__ == "__main__":
    with start_or_skip("--max-body", "1M", "--workers", 2) as server:
        unittest.main()
