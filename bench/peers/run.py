#!/usr/bin/env python3
"""Measures weir, cuda.core, CuPy, NPP and OpenCV on the same work, on the first GPU.

Exits with 1 if anything failed. A peer that is not installed is reported as skipped.
"""

import argparse
import contextlib
import json
import logging
import os
import platform
import re
import subprocess
import sys
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from isolate import CASE_LIMIT_SECONDS, Entry, run_peer
from measure import NUM_CORES
from report import Problem, Report, Row, markdown

PEERS = {
    "cuda.core": Entry("cuda.core", "with_cuda_core", ("cuda", "cuda.core")),
    "cupy": Entry("CuPy", "with_cupy", ("cupy",)),
    "npp": Entry("NPP", "with_npp", ()),
    "opencv": Entry("OpenCV (CPU)", "with_opencv", ("cv2",)),
}

# For each work: weir's method, the raw driver's, and what weir-bench checks.
METHODS = {
    "launch": ("`weir_launch`", "`cuLaunchKernel`", "count"),
    "upload": ("plain call", "plain call", "bytes"),
    "download": ("plain call", "plain call", "bytes"),
    "frames": ("plain calls, one thread", "plain calls, one thread", "equal to each other"),
}

# A file, and the pattern that finds the fact in it.
FACTS = {
    "driver": ("/proc/driver/nvidia/version", r"\s(\d+\.\d+[.\d]*)\s"),
    "CPU": ("/proc/cpuinfo", r"model name\s*: (.*)"),
    "transparent huge pages": ("/sys/kernel/mm/transparent_hugepage/enabled", r"\[(\w+)\]"),
}


def describe_host() -> dict[str, str]:
    facts = {}
    for name, (path, pattern) in FACTS.items():
        with contextlib.suppress(OSError):
            if found := re.search(pattern, Path(path).read_text()):
                facts[name] = found[1]
    return facts | {"cores": str(NUM_CORES)}


def run_weir(program: str, methods: dict[str, tuple[str, str, str]], report: Report) -> None:
    command = [program, "--json", "--device", "cuda:0", *methods]
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=CASE_LIMIT_SECONDS, check=True
        )
        answer = json.loads(done.stdout)
        report.machine["GPU"] = answer["device_name"]
        for result in answer["results"]:
            if "skipped" in result:
                report.skipped.append(Problem("weir", f"{result['name']}: {result['skipped']}"))
                continue
            work, unit = result["name"], result["unit"]
            ours, raw, check = methods[work]
            for key, library, method in (("weir", "weir", ours), ("baseline", "driver, in C", raw)):
                cpu_us, note = result[f"{key}_cpu_us"], result.get("note", "")
                row = Row(work, library, method, result[key], unit, cpu_us, check, note)
                report.results.append(row)
    except subprocess.CalledProcessError as error:
        report.failed.append(Problem("weir", " ".join(error.stderr.split()) or str(error)))
    except (OSError, subprocess.TimeoutExpired, ValueError, KeyError) as error:
        report.failed.append(Problem("weir", f"{program}: {error!r}"))


def run_peers(entries: list[Entry], report: Report) -> None:
    if not find_spec("numpy"):
        report.skipped += [Problem(entry.label, "numpy is not installed") for entry in entries]
        return
    # OpenBLAS's idle threads spin, and would count as the peers' CPU time.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import numpy
    from work import Work

    report.versions |= {"Python": platform.python_version(), "NumPy": numpy.__version__}
    logging.info("making the inputs")
    work = Work()
    for entry in entries:
        logging.info("%s", entry.label)
        run_peer(entry, work, report)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--weir-bench", required=True, metavar="PATH", help="the weir-bench program")
    add("--peer", action="append", choices=PEERS, help="only this peer (may be repeated)")
    add(
        "--json",
        nargs="?",
        const="-",
        type=argparse.FileType("w"),
        metavar="FILE",
        help="print JSON instead of the table, or write it to FILE as well",
    )
    add("--verbose", action="store_true", help="show every setting that a peer tries")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    level = logging.DEBUG if options.verbose else logging.INFO
    logging.basicConfig(level=level, format="%(relativeCreated)6d ms  %(message)s")
    report = Report()
    logging.info("weir")
    run_weir(options.weir_bench, METHODS, report)
    report.machine |= describe_host()
    run_peers([PEERS[name] for name in options.peer or PEERS], report)
    logging.info("done")
    if options.json:
        print(json.dumps(asdict(report), indent=1), file=options.json, flush=True)
    if options.json is not sys.stdout:
        print(markdown(report), end="")
    return 1 if report.failed else 0


if __name__ == "__main__":
    sys.exit(main())
