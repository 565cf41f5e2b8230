#!/usr/bin/env python3
"""Times a thumbnail of a 12-megapixel JPEG: weir-warp on the CPU device against `vips thumbnail`.

The two take turns, and the exit status is 1 if weir-warp takes more than 3 times as long.
"""

import argparse
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MAX_RATIO = 3
NUM_ROUNDS = 9
WIDTH, HEIGHT = 4032, 3024
THUMBNAIL = f"{WIDTH // 4}x{HEIGHT // 4}"


def run(folder: str, *command: object) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def make_photo(folder: str, warp: Path) -> None:
    """The grain gives the file a photograph's size, on which the time to decode it depends."""
    run(folder, warp, "--chart", "--size", f"{WIDTH}x{HEIGHT}", "-o", "chart.jpg")
    run(folder, "vips", "gaussnoise", "grain.v", WIDTH, HEIGHT, "--mean=0", "--sigma=4", "--seed=1")
    run(folder, "vips", "add", "chart.jpg", "grain.v", "photo.jpg[Q=89]")


def measure(folder: str, command: list[object]) -> tuple[float, float]:
    """Returns the seconds on the clock, and those of all its threads."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    run(folder, *command)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def check_alike(folder: str) -> None:
    run(folder, "vips", "subtract", "weir.jpg", "vips.jpg", "difference.v")
    deviation = float(run(folder, "vips", "deviate", "difference.v"))
    if deviation > 12:
        sys.exit(f"the two thumbnails differ by {deviation:.1f} levels")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parent.parent / "build/bin/weir-warp"
    parser.add_argument("warp", nargs="?", type=Path, default=default, help="the weir-warp to time")
    warp = parser.parse_args().warp.resolve()
    if not warp.exists() or not shutil.which("vips"):
        sys.exit(f"this needs {warp}, and vips, which Debian has in libvips-tools")

    ours: list[object] = [warp, "photo.jpg", "-o", "weir.jpg", "--size", THUMBNAIL, "--device=cpu"]
    theirs: list[object] = ["vips", "thumbnail", "photo.jpg", "vips.jpg", WIDTH // 4]
    with tempfile.TemporaryDirectory() as folder:
        make_photo(folder, warp)
        rounds = [(measure(folder, ours), measure(folder, theirs)) for _ in range(NUM_ROUNDS)]
        check_alike(folder)

    ratios = []
    print(f"{'median ms':10}{'weir-warp':>10}{'vips':>10}{'ratio':>10}")
    for i, name in enumerate(["elapsed", "CPU"]):
        weir, vips = (statistics.median(both[side][i] for both in rounds) for side in (0, 1))
        ratios.append(weir / vips)
        print(f"{name:10}{1000 * weir:10.0f}{1000 * vips:10.0f}{ratios[-1]:10.2f}")
    return max(ratios) > MAX_RATIO


if __name__ == "__main__":
    sys.exit(int(main()))
