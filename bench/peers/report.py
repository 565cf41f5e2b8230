"""The results of a run, and their Markdown."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Unit(NamedTuple):
    name: str
    amount: float  # In one operation, for a rate. 0 for a time.

    def value(self, seconds: float) -> float:
        return self.amount / seconds if self.amount else seconds * 1e6

    def lead(self, ours: float, theirs: float) -> float:
        return ours / theirs if self.amount else theirs / ours


COPY_GB = (256 << 20) / 1e9
UNITS = {
    "launch": Unit("us", 0),
    "upload": Unit("GB/s", COPY_GB),
    "download": Unit("GB/s", COPY_GB),
    "frames": Unit("frames/s", 1),
}
TENSOR_UNITS = dict.fromkeys(("tensor", "tensor_pinned", "tensor_malloc"), UNITS["frames"])

NOTES = """\
- "weir is" says how many times as fast weir is. Below 1, the other wins. Figures are medians, and
  CPU is the whole process's time for one operation, spinning threads included. The libraries run
  one after another, so a difference of a few percent can be the host's noise.
- `launch` enqueues a kernel with a buffer and a texture. The driver's row is the floor: what
  cuda.core and CuPy add to it is the cost of Python and of their argument handling.
- `upload` and `download` move 256 MiB between `malloc` memory and an RGBA8 array. A plain call
  measures the driver's pageable copy, not Python.
- `frames` turns 4K RGBA into 1080p, from `malloc` memory to `malloc` memory. The peers take the
  mean of 2 x 2 pixels in linear memory. weir does more: a 4 x 4 tent, weighted by alpha, from an
  array. PSNR is the worst frame's, against NumPy's mean, and ∞ means equal bytes.
- Pinned staging is this benchmark's code, not the peer's: Python threads, each with a stream and a
  pinned double buffer, in the fastest setting that it found. The threads take the GIL between
  calls, so Python's overhead is part of those rows, and pushes them to larger pieces.
- OpenCV runs on the CPU alone, and its frames never cross the link.
"""


@dataclass
class Row:
    work: str
    library: str
    method: str
    value: float
    unit: str
    cpu_us: float
    check: str
    setting: str = ""


@dataclass
class Problem:
    library: str
    reason: str


@dataclass
class Report:
    machine: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    results: list[Row] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)
    failed: list[Problem] = field(default_factory=list)


def _number(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def _line(row: Row, weir: Row | None) -> str:
    cpu = f"{_number(row.cpu_us)} µs" if row.cpu_us < 1e3 else f"{_number(row.cpu_us / 1e3)} ms"
    lead = UNITS[row.work].lead(weir.value, row.value) if weir and weir is not row else None
    cells = [
        f"`{row.work}`",
        row.library,
        f"{row.method} ({row.setting})" if row.setting else row.method,
        f"{_number(row.value)} {row.unit.replace('us', 'µs')}",
        cpu,
        f"{lead:.2f}" if lead else "",
        row.check,
    ]
    return f"| {' | '.join(cells)} |"


def markdown(report: Report) -> str:
    lines = [
        "; ".join(f"{name}: {value}" for name, value in report.machine.items()) + ".",
        ", ".join(f"{name} {version}" for name, version in report.versions.items()) + ".",
        "",
        "| Work | Library | Method | Result | CPU | weir is | Checked |",
        "|---|---|---|---:|---:|---:|---|",
    ]
    for work in UNITS:
        rows = [row for row in report.results if row.work == work]
        weir = next((row for row in rows if row.library == "weir"), None)
        lines += [_line(row, weir) for row in rows]
    problems = [f"- Skipped {p.library}: {p.reason}" for p in report.skipped]
    problems += [f"- **FAILED** {p.library}: {p.reason}" for p in report.failed]
    return "\n".join([*lines, "", *problems, NOTES])
