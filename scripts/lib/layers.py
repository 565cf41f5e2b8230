"""The rules of scripts/check-layers.

Usage: layers.py ROOT OBJECTS, where OBJECTS holds PATH.c.o for each src/PATH.c.
"""

import graphlib
import itertools
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

# A layer may use itself and those before it.
LAYERS = (
    "base",
    "compile",
    "driver",
    "driver/cpu",
    "executor",
    "core",
    "memory",
    "queue",
    "stream",
    "ops",
    "context",
    "texture",
    "blit",
    "graph",
    "interop",
)
CPU_DEVICE = "src/driver/cpu/"
CPU_TABLE = "weir__driver_cpu"
# Above the driver table, only the choice of a device knows that there are two.
DEVICE_SELECTION = "src/core/process.c"
MAX_FILES_IN_FOLDER = 20

FOLDERS = ("src", "include", "kernels", "tools", "examples", "bench", "tests")
PUBLIC_ONLY = ("include/", "kernels/", "tools/", "examples/")
# libweir needs this tool for its own kernels, so the tool cannot link it.
KERNEL_TOOL = "tools/kernels/"
KERNEL_TOOL_LAYERS = ("src/base/", "src/compile/")
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]*)')


def layer_of(path: str) -> int | None:
    """The index of the innermost layer that holds `path`."""
    found = [i for i, layer in enumerate(LAYERS) if path.startswith(f"src/{layer}/")]
    return found[-1] if found else None


def is_above(path: str, other: str) -> bool:
    upper, lower = layer_of(path), layer_of(other)
    return upper is not None and lower is not None and upper > lower


def check_include(path: str, name: str, files: set[str]) -> str | None:
    """What is wrong with `path` including `name`, if anything."""
    if path.startswith("include/") and re.fullmatch(r"cuda[^/]*\.h", name):
        return f"a public header may not need the Toolkit's {name}"
    places = (os.path.normpath(f"{folder}/{name}") for folder in (os.path.dirname(path), "src"))
    header = next((place for place in places if place in files), "")
    if not header.startswith("src/"):
        return None
    if path.startswith(KERNEL_TOOL):
        is_shared = header.startswith(KERNEL_TOOL_LAYERS)
        return None if is_shared else f"includes {header}, but may use only base and compile"
    if path.startswith(PUBLIC_ONLY):
        return f"includes {header}, but may use only public headers"
    if header.startswith(CPU_DEVICE) and not path.startswith(CPU_DEVICE):
        return f"{header} is private to the CPU device"
    if is_above(header, path):
        return f"may not include {header}, of a higher layer"
    return None


def check_sources(root: Path, files: set[str]) -> Iterator[str]:
    for path in sorted(files):
        if path.startswith("src/") and layer_of(path) is None:
            yield f"{path}: this file is in no layer"
        is_program = path.startswith(("tools/", "examples/")) and not path.startswith(KERNEL_TOOL)
        for number, line in enumerate((root / path).read_text().splitlines(), 1):
            include = INCLUDE.match(line)
            if include and (complaint := check_include(path, include[1], files)):
                yield f"{path}:{number}: {complaint}"
            if "weir__" in line and is_program:
                yield f"{path}:{number}: uses an internal name"


def check_folders(units: list[str]) -> Iterator[str]:
    for folder, count in Counter(os.path.dirname(unit) for unit in units).items():
        if count > MAX_FILES_IN_FOLDER and not f"{folder}/".startswith(CPU_DEVICE):
            yield f"{folder}: has {count} .c files, but a folder may have {MAX_FILES_IN_FOLDER}"


def list_symbols(file: Path, which: str) -> list[str]:
    command = ["nm", "--extern-only", "--format=just-symbols", which, str(file)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def read_uses(objects: Path, units: list[str]) -> dict[str, dict[str, str]]:
    """For each file, the other files that it needs, with one symbol that it needs from each."""
    built = {unit: objects / f"{unit.removeprefix('src/')}.o" for unit in units}
    homes = {name: unit for unit in units for name in list_symbols(built[unit], "--defined-only")}
    return {
        unit: {homes[s]: s for s in list_symbols(built[unit], "--undefined-only") if s in homes}
        for unit in units
    }


def check_uses(uses: dict[str, dict[str, str]]) -> Iterator[str]:
    outside = {unit: used for unit, used in uses.items() if not unit.startswith(CPU_DEVICE)}
    for unit, used in uses.items():
        for other, symbol in used.items():
            if is_above(other, unit):
                yield f"{unit}: may not use {symbol} of {other}, in a higher layer"
            is_selection = (unit, symbol) == (DEVICE_SELECTION, CPU_TABLE)
            if unit in outside and other not in outside and not is_selection:
                yield f"{unit}: uses {symbol}, which is private to the CPU device"
    try:
        graphlib.TopologicalSorter(outside).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1][::-1]
        steps = (f"{uses[a][b]} of {b}" for a, b in itertools.pairwise(circle))
        yield f"{circle[0]}: is in a circle: it uses {', which uses '.join(steps)}"


def main(root: Path, objects: Path) -> int:
    files = {
        str(file.relative_to(root))
        for folder in FOLDERS
        for file in (root / folder).rglob("*")
        if file.suffix in (".c", ".h", ".cpp", ".hpp", ".cu", ".cuh")
    }
    units = sorted(path for path in files if path.startswith("src/") and path.endswith(".c"))
    complaints = [
        *check_sources(root, files),
        *check_folders(units),
        *check_uses(read_uses(objects, units)),
    ]
    for complaint in complaints:
        print(complaint)
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
