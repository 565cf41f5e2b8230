"""Measures views a second at 1280 x 720 with each encoder, and compares their sizes and PSNR.

Needs a GPU, nvJPEG, Pillow and numpy. Fails unless nvJPEG serves 4 times as many, as faithfully.
"""

import argparse
import io
import multiprocessing
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy
from kit import Server
from pictures import BIN, Angles
from PIL import Image, JpegImagePlugin

TARGET = 4
NUM_CLIENTS, CONNECTIONS_EACH = 6, 4
COMPARED = Angles(30, 10, 80, 1280, 720)
SHAPES = [(32, 32), (33, 47), (8192, 1024), (1024, 8192), (2895, 2897), (32, 8192), (4096, 2048)]


def paint_panorama():
    """Detail at every scale, and less of it in colour than in brightness, as in a photograph."""
    generator = numpy.random.default_rng(0)
    picture = Image.new("RGB", (4, 2), "grey")
    for power in range(3, 13):
        shape = (1 << power - 1, 1 << power)
        coarse = numpy.asarray(picture.resize(shape[::-1], Image.BICUBIC), numpy.float32)
        detail = generator.standard_normal((*shape, 1), numpy.float32)
        tint = generator.standard_normal((*shape, 3), numpy.float32) / 3 if power < 11 else 0
        coarse = coarse + (detail + tint) * 30 * 0.77 ** (power - 3)
        picture = Image.fromarray(coarse.clip(0, 255).astype(numpy.uint8))
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=95)
    return file.getvalue()


def cut_reference(image):
    """The compared view before any encoder, from weir-warp, which has the same kernel."""
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "in.jpg"), Path(folder, "out.png")
        source.write_bytes(image)
        view = ["--view", "{},{},{}".format(*COMPARED[:3]), "--size", "1280x720"]
        subprocess.run(
            [BIN / "weir-warp", *view, source, "-o", out], check=True, capture_output=True
        )
        return numpy.asarray(Image.open(out).convert("RGB"), float)


def read_view(client, space):
    count = client.recv_into(space)
    head = re.match(rb"(?s)HTTP/1.1 200.*?Content-Length: (\d+)\r\n.*?(?<=\n)\r\n", space[:600])
    assert head, bytes(space[: min(count, 600)])
    size = head.end() + int(head[1])
    if count < size:
        count += client.recv_into(space[count:], size - count, socket.MSG_WAITALL)
    assert count == size and space[size - 2 : size] == b"\xff\xd9", "the JPEG is cut off"


def load(address, start, end):
    """Keeps a request in flight on each connection. Counts the replies between those times."""
    clients = [socket.create_connection(address) for _ in range(CONNECTIONS_EACH)]
    space, count, turn = memoryview(bytearray(8 << 20)), 0, 0
    while (now := time.monotonic()) < end:
        client = clients[turn % len(clients)]
        if turn >= len(clients):
            read_view(client, space)
            count += now >= start
        query = COMPARED._replace(yaw=turn * 7 % 360).query()
        client.sendall(f"GET /images/a/view?{query} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
        turn += 1
    for client in clients:
        client.close()
    return count


def measure(encoder, options, image, reference, seconds):
    """Prints a line. Returns the rate, the PSNR, and the JPEG's tables and subsampling."""
    with Server("--encoder", encoder, *options, images={"a.jpg": image}) as server:
        jpeg = server.view("a", COMPARED).body
        picture = Image.open(io.BytesIO(jpeg))
        psnr = 10 * numpy.log10(255**2 / numpy.mean((numpy.asarray(picture) - reference) ** 2))
        with multiprocessing.Pool(NUM_CLIENTS) as pool:
            before, began = server.metrics(), time.monotonic()
            span = server.address, began + 0.3, began + 0.3 + seconds
            counts = pool.starmap_async(load, [span] * NUM_CLIENTS, 1).get(seconds + 20)
            after, elapsed = server.metrics(), time.monotonic() - began
        rate, busy = sum(counts) / seconds, "viewserver_loop_turn_seconds_sum"
        print(
            f"{encoder:6} {rate:6.0f} views/s, {len(jpeg)} bytes, {psnr:.2f} dB; "
            f"the loop is {(after[busy] - before[busy]) / elapsed:.0%} busy"
        )
        if encoder == "nvjpeg":
            for shape in SHAPES:
                body = server.view("a", Angles(0, 0, 90, *shape)).body
                assert Image.open(io.BytesIO(body)).convert("L").size == shape
            noise = io.BytesIO()
            bits = numpy.random.default_rng(0).integers(0, 2, (1024, 2048, 3), numpy.uint8)
            Image.fromarray(255 * bits).save(noise, "PNG", compress_level=1)
            server.put("noise", noise.getvalue())
            Image.open(io.BytesIO(server.view("noise", Angles(0, 0, 90, 640, 640)).body)).load()
            first, last = (x["viewserver_nvjpeg_bytes"] / 2**20 for x in [before, server.metrics()])
            print(f"       nvJPEG has {first:.0f} MiB, and {last:.0f} after extreme views")
        return rate, psnr, (picture.quantization, JpegImagePlugin.get_sampling(picture))


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the server.")
    parser.add_argument("--image", type=Path, help="a JPEG panorama (default: a painted one)")
    parser.add_argument("--seconds", type=float, default=3, help="for each encoder (default: 3)")
    given, options = parser.parse_known_args()
    image = given.image.read_bytes() if given.image else paint_panorama()
    shared = options, image, cut_reference(image), given.seconds
    (slow, old_psnr, old_tables), (fast, psnr, tables) = (
        measure(x, *shared) for x in ["cpu", "nvjpeg"]
    )
    print(f"{fast / slow:.2f} times as many, for a target of {TARGET}")
    print("The quantization and subsampling", "are the same" if tables == old_tables else "differ")
    return fast < TARGET * slow or psnr < old_psnr - 0.5 or tables != old_tables


if __name__ == "__main__":
    sys.exit(main())
