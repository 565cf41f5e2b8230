"""Panoramas whose colours say where a view looks, and which image it came from.

Red rises and falls once around the horizon, green is the latitude, and blue is the image's shade.
"""

import atexit
import functools
import math
import random
import struct
import subprocess
import threading
import zlib
from pathlib import Path
from typing import NamedTuple

BIN = Path(__file__).resolve().parent.parent
NUM_SHADES = 8


class Angles(NamedTuple):
    yaw: float = 0
    pitch: float = 0
    fov: float = 90
    width: int = 64
    height: int = 48

    def query(self):
        return f"yaw={self.yaw}&pitch={self.pitch}&fov={self.fov}&size={self.width}x{self.height}"


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, rows, extra=b"", has_alpha=False):
    """RGB or RGBA rows as a PNG. `rows` may be too few, for a file that only claims its size."""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2 + 4 * has_alpha, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows), 1))
    return b"\x89PNG\r\n\x1a\n" + header + extra + pixels + chunk(b"IEND", b"")


def red(longitude):
    return 24 + 208 * abs((longitude + 230) % 360 - 180) / 180


def green(latitude):
    return 128 + 104 * latitude / 90


def blue(shade):
    return 30 + 28 * shade


@functools.cache
def panorama(shade, width=256, height=128, grain=0):
    """Noise of up to `grain` in blue keeps the file from shrinking to nothing."""
    noise = bytes(blue(shade) + i * (2 * grain + 1) // 256 - grain for i in range(256))
    generator = random.Random(shade)
    row = bytearray(3 * width)
    row[0::3] = bytes(round(red(360 * (x + 0.5) / width - 180)) for x in range(width))
    rows = []
    for y in range(height):
        row[1::3] = bytes([round(green(90 - 180 * (y + 0.5) / height))]) * width
        row[2::3] = generator.randbytes(width).translate(noise)
        rows.append(bytes(row))
    return png(width, height, rows)


@functools.cache
def start_decoder():
    pipe = subprocess.PIPE
    decoder = subprocess.Popen([BIN / "test-viewserver-decode"], stdin=pipe, stdout=pipe)
    atexit.register(decoder.communicate)
    return decoder


decoder_lock = threading.Lock()


def decode(jpeg):
    """Returns the width, the height and RGBA."""
    assert jpeg[:2] == b"\xff\xd8", f"not a JPEG: {jpeg[:200]!r}"
    with decoder_lock:
        decoder = start_decoder()
        decoder.stdin.write(struct.pack("I", len(jpeg)) + jpeg)
        decoder.stdin.flush()
        width, height = struct.unpack("II", decoder.stdout.read(8))
        return width, height, decoder.stdout.read(4 * width * height)


def aim(angles, x, y):
    """The longitude and latitude that a pinhole camera sees at a pixel."""
    step = 2 * math.tan(math.radians(angles.fov / 2)) / angles.width
    right, up = (x - (angles.width - 1) / 2) * step, ((angles.height - 1) / 2 - y) * step
    sin, cos = math.sin(math.radians(angles.pitch)), math.cos(math.radians(angles.pitch))
    above, ahead = up * cos + sin, cos - up * sin
    latitude = math.atan2(above, math.hypot(right, ahead))
    return angles.yaw + math.degrees(math.atan2(right, ahead)), math.degrees(latitude)


def check_view(jpeg, shade, angles):
    """Fails unless a grid of pixels has the colours of that shade at those angles."""
    width, height, pixels = decode(jpeg)
    assert (width, height) == angles[3:], f"{width}x{height} for {angles}"
    errors = []
    for i in range(36):
        x, y = (width - 1) * (i % 6) // 5, (height - 1) * (i // 6) // 5
        longitude, latitude = aim(angles, x, y)
        if abs(latitude) < 75:  # Longitudes meet at the poles.
            at = 4 * (y * width + x)
            got = pixels[at : at + 3]
            want = red(longitude), green(latitude), blue(shade)
            errors.append([a - b for a, b in zip(got, want, strict=True)])
    red_error, green_error, blue_error = zip(*errors, strict=True)
    turn = [abs(error) for error in red_error + green_error]
    assert max(turn) < 10 and sum(turn) / len(turn) < 2, f"the view is not at {angles}: {turn}"
    assert abs(sum(blue_error) / len(errors)) < 9, f"the view is not of shade {shade}"
