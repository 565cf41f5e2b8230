#!/usr/bin/env python3
"""Measures weir, PyTorch, OpenCV and CV-CUDA on turning NV12 frames into a tensor. Prints JSON.

Exits with 1 if anything failed. A peer that is not installed is reported as skipped.
"""

import argparse
import json
import logging
import os
import sys
from dataclasses import asdict
from importlib.util import find_spec

from isolate import Entry, run_peer
from report import Problem, Report
from run import describe_host, run_weir

PEERS = [
    Entry("PyTorch", "tensor_torch", ("torch",)),
    Entry("OpenCV (CPU)", "tensor_opencv", ("cv2",)),
    Entry("CV-CUDA", "tensor_cvcuda", ("cvcuda", "torch")),
]

METHODS = {
    "tensor": ("`weir_blit`, in a graph", "the fastest chain of NPP calls", "every sample"),
    "tensor_pinned": ("`weir_blit`", "only the copy, from pinned memory", "every sample"),
    "tensor_malloc": ("`weir_blit`", "only the copy, from pinned memory", "every sample"),
}


def run_peers(report: Report) -> None:
    if not find_spec("numpy"):
        report.skipped += [Problem(entry.label, "numpy is not installed") for entry in PEERS]
        return
    # OpenBLAS's idle threads spin, and would count as the peers' CPU time.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from tensor_work import Clip

    clip = Clip()
    for entry in PEERS:
        logging.info("%s", entry.label)
        run_peer(entry, clip, report)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir-bench", required=True, metavar="PATH", help="that program")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(relativeCreated)6d ms  %(message)s")
    report = Report()
    run_weir(options.weir_bench, METHODS, report)
    report.machine |= describe_host()
    run_peers(report)
    logging.info("done")
    print(json.dumps(asdict(report), indent=1))
    return 1 if report.failed else 0


if __name__ == "__main__":
    sys.exit(main())
