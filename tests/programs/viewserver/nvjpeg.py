"""The server's use of nvJPEG, with fake_nvjpeg.c in its place on the CPU device."""

import random
import re
import socket
import unittest
import zlib

from kit import RIGGED, Case, Server, finish
from pictures import BIN, Angles, check_view, chunk, decode, panorama, png

FAKE = {"LD_LIBRARY_PATH": str(BIN / "viewserver/fake"), "RIG_FAKE_GPU": "1"}
HELD, REFUSED = Angles(width=78), Angles(width=66)  # See fake_nvjpeg.c.


def start(*options, **more):
    return Server("--device", "cpu", "--workers", 2, *options, program=RIGGED, env=FAKE | more)


def read_segments(jpeg, marker):
    at, found = 2, []
    while jpeg[at + 1] != 0xDA:
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")
        found += [jpeg[at + 4 : end]] * (jpeg[at + 1] == marker)
        at = end
    return found


class Encoding(Case):
    def test_the_option_chooses_the_encoder(self):
        for each, words in [(server, "with nvJPEG"), (plain, "on the CPU")]:
            self.assertIn(words, each.banner)
            self.assertEqual(each.metrics()["viewserver_nvjpeg_bytes"] > 0, each is server)

    def test_both_encoders_give_the_same_picture_also_of_transparency(self):
        generator = random.Random(0)
        image = png(64, 32, [generator.randbytes(256) for _ in range(32)], has_alpha=True)
        for each in [server, plain]:
            each.put("clear", image)
        for angles in [Angles(), Angles(30, 20, 70, 97, 131), Angles(width=5, height=3)]:
            ours, theirs = (each.view("clear", angles).body for each in [server, plain])
            for marker in [0xDB, 0xC0]:  # The quantization tables, and the size and subsampling.
                self.assertEqual(read_segments(ours, marker), read_segments(theirs, marker))
            errors = [abs(a - b) for a, b in zip(decode(ours)[2], decode(theirs)[2], strict=True)]
            self.assertLess(sum(errors) / len(errors), 1.5)

    def test_a_profile_of_several_segments_is_embedded(self):
        profile = bytearray(132) + random.Random(0).randbytes(140_000)
        profile[:40] = (
            len(profile).to_bytes(4, "big")
            + bytes(4)
            + b"\2\0\0\0mntrRGB XYZ "
            + bytes(12)
            + b"acsp"
        )
        extra = chunk(b"iCCP", b"x\0\0" + zlib.compress(profile))
        server.put("profiled", png(2, 1, [bytes(6)], extra))
        jpeg = server.view("profiled", Angles()).body
        pieces = read_segments(jpeg, 0xE2)
        self.assertEqual([x[:14] for x in pieces], [b"ICC_PROFILE\0%c\3" % i for i in [1, 2, 3]])
        self.assertEqual(b"".join(piece[14:] for piece in pieces), profile)
        self.assertEqual((jpeg[6:10], *decode(jpeg)[:2]), (b"JFIF", 64, 48))

    def test_a_buffer_that_grows_is_not_freed_while_serving(self):
        def count_after(width):
            self.expect(server.view("first", Angles(width=width, height=32)), 200)
            return server.metrics()["viewserver_nvjpeg_bytes"]

        self.assertEqual(count_after(64), count_after(4100))
        self.assertLess(count_after(4200), count_after(6000))
        self.assertNotIn("freeing", server.log())

    def test_a_failure_costs_only_its_own_view(self):
        self.expect(server.view("first", REFUSED), 500, "nvjpegEncodeImage", "error 6")
        check_view(server.view("first", Angles()).body, 0, Angles())
        self.assertEqual(server.metrics()["weir_unreported_failures_total"], 0)

    def test_an_encoder_that_blocks_holds_up_nothing_else(self):
        with server.holding():
            held = server.begin_held("first", HELD)
            self.expect(server.put("other", panorama(3)), 201)
            check_view(server.view("other", Angles()).body, 3, Angles())
        check_view(finish(held).body, 0, HELD)

    def test_a_view_whose_client_leaves_keeps_its_slot_until_the_encoder_returns(self):
        with server.holding():
            held = server.begin_held("first", HELD)
            held.sock.shutdown(socket.SHUT_WR)
            check_view(server.view("first", Angles()).body, 0, Angles())
            self.assertEqual(server.metrics()["viewserver_views_running"], 1)
        self.expect(finish(held), 499)
        check_view(server.view("first", Angles()).body, 0, Angles())

    def test_a_failure_at_start_up_leaves_the_cpu_unless_nvjpeg_was_asked_for(self):
        cause = "cannot use nvJPEG: nvjpegEncodeImage failed with error 5"
        with start(FAKE_NO_MEMORY="1") as other:
            self.assertIn("on the CPU", other.banner)
            check_view(other.view("first", Angles()).body, 0, Angles())
        with self.assertRaisesRegex(AssertionError, re.escape(cause)):
            start("--encoder", "nvjpeg", FAKE_NO_MEMORY="1")


if __name__ == "__main__":
    with start() as server, start("--encoder", "cpu") as plain:
        unittest.main()
