"""Runs a peer in a forked process, so that its crash, hang or idle threads affect no other.

The parent never starts CUDA, which does not survive a fork.
"""

import faulthandler
import importlib
import logging
import multiprocessing
import time
from multiprocessing.connection import Connection
from typing import NamedTuple

from measure import Case, Missing, Peer
from report import TENSOR_UNITS, UNITS, Problem, Report, Row

CASE_LIMIT_SECONDS = 120


class Entry(NamedTuple):
    label: str
    module: str
    packages: tuple[str, ...]  # Without one of these it is a skip. Other import errors fail.


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def _open(entry: Entry, work: object) -> Peer:
    try:
        module = importlib.import_module(entry.module)
    except ModuleNotFoundError as error:
        if error.name in entry.packages:
            raise Missing(f"{error.name} is not installed") from error
        raise
    peer: Peer = module.open_peer(work)
    return peer


def _run_case(label: str, case: Case) -> Report:
    name, start = f"{case.work}, {case.method}", time.monotonic()
    unit = (UNITS | TENSOR_UNITS)[case.work]
    try:
        figure = case.run()
    except Exception as error:
        logging.exception("%s: %s failed", label, name)
        return Report(failed=[Problem(label, f"{name}: {_describe(error)}")])
    value, cpu_us = unit.value(figure.cost.seconds), figure.cost.cpu_seconds * 1e6
    logging.info("  %s: %.4g %s, in %.1f s", name, value, unit.name, time.monotonic() - start)
    row = Row(case.work, label, case.method, value, unit.name, cpu_us, figure.check, figure.setting)
    return Report(results=[row])


def _serve(entry: Entry, work: object, pipe: Connection) -> None:
    """Sends each result as it comes, so that a crash loses none."""
    faulthandler.enable()
    try:
        peer = _open(entry, work)
    except Missing as error:
        pipe.send(Report(skipped=[Problem(entry.label, str(error))]))
    except Exception as error:
        logging.exception("%s did not start", entry.label)
        pipe.send(Report(failed=[Problem(entry.label, _describe(error))]))
    else:
        pipe.send(Report(versions={entry.label: peer.version}))
        for case in peer.cases:
            pipe.send(_run_case(entry.label, case))


def run_peer(entry: Entry, work: object, report: Report) -> None:
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(entry, work, writer), daemon=True)
    child.start()
    writer.close()
    try:
        while reader.poll(CASE_LIMIT_SECONDS):
            part: Report = reader.recv()
            report.versions |= part.versions
            report.results += part.results
            report.skipped += part.skipped
            report.failed += part.failed
        report.failed.append(Problem(entry.label, f"no answer in {CASE_LIMIT_SECONDS} s"))
        child.kill()
        child.join()
    except EOFError:
        child.join()
        if child.exitcode:
            report.failed.append(Problem(entry.label, f"its process ended with {child.exitcode}"))
