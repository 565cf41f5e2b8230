"""Usage: check.py ROOT C_COMPILER

Holds the manual to the tree: its links, its names, its copies of examples, and its table of waits.
"""

import re
import subprocess
import sys
from pathlib import Path

from pages import blank_blocks, line_of, list_blocks, list_pages, read

NAME = re.compile(r"\b(?:weir|WEIR)_\w*")
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
DECLARATION = re.compile(r"/\*\*((?:(?!\*/).)*)\*/\s*WEIR_API[^(;]*?(\w+)\(", re.DOTALL)
SOURCES = ["CMakeLists.txt", "tests/**/CMakeLists.txt", "tests/**/*.c", ".ci/*"] + [
    f"{folder}/**/*" for folder in ("bench", "cmake", "examples", "scripts", "src", "tools")
]


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)$", blank_blocks(read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def check_links(root):
    for page in list_pages(root):
        prose = blank_blocks(read(page))
        for link in re.finditer(r'(?:\]\(|src=")(?!\w+:)([^\s)"]+)', prose):
            path, _, anchor = link[1].partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                yield f"{page}:{line_of(prose, link.start())}: {link[1]} leads nowhere"
    readme = read(root / "README.md")
    for page in root.glob("docs/*.md"):
        if f"](docs/{page.name})" not in readme:
            yield f"{page}: README.md does not list it"


def list_names(root, compiler):
    """The names in code. The preprocessor gives those that macros make."""
    headers = "".join(f"#include <weir/{name}.h>\n" for name in ("weir", "kernel"))
    command = [compiler, "-E", "-dD", "-P", "-DWEIR_CPU_DEVICE", f"-I{root}/include", "-xc", "-"]
    texts = [subprocess.check_output(command, input=headers, text=True)]
    for pattern in ["include/**/*.h*", *SOURCES]:
        for file in filter(Path.is_file, root.glob(pattern)):
            text = file.read_text(encoding="utf-8", errors="replace")
            is_code = file.suffix in (".c", ".h", ".cu", ".hpp")
            texts.append(COMMENT.sub("", text) if is_code else text)
    return {name for text in texts for name in NAME.findall(text)}


def check_names(root, compiler):
    """In the pages and in the headers' comments. A name that ends in `_` is a prefix."""
    known = list_names(root, compiler)
    for file in [*list_pages(root), *root.glob("include/**/*.h*")]:
        text = read(file)
        for match in NAME.finditer(text):
            name = match[0]
            is_prefix = name.endswith("_") and any(other.startswith(name) for other in known)
            if name not in known and not is_prefix:
                yield f"{file}:{line_of(text, match.start())}: the code has no {name}"


def check_copies(root):
    """A block that starts with an example's first line is a copy of that example."""
    examples = {read(file).partition("\n")[0]: file for file in root.glob("examples/*.c")}
    for page in list_pages(root):
        for block in list_blocks(read(page)):
            file = examples.get(block.text.partition("\n")[0])
            if file and read(file) != block.text:
                yield f"{page}:{block.line}: this differs from {file}"


def check_waits(root):
    """The table names just the functions whose comments say "Waits" or "Can wait"."""
    page = root / "docs/loop.md"
    section = read(page).split("\n## Calls that can wait\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\|([^|]*)\|", section, re.MULTILINE)
    listed = {name for cell in cells for name in NAME.findall(cell)}
    declared = {
        name
        for header in root.glob("include/weir/*.h")
        for comment, name in DECLARATION.findall(read(header))
        if re.search(r"\b(Waits|Can[\s*]+wait)\b", comment)
    }
    for name in sorted(declared - listed):
        yield f"{page}: the table of calls that can wait lacks {name}"
    for name in sorted(listed - declared):
        yield f'{page}: {name} can wait, but its comment says neither "Waits" nor "Can wait"'


def main():
    root, compiler = Path(sys.argv[1]), sys.argv[2]
    checks = [check_links(root), check_names(root, compiler), check_copies(root), check_waits(root)]
    faults = [fault for check in checks for fault in check]
    if faults:
        sys.exit("\n".join(faults))
    print(f"{len(list_pages(root))} pages agree with the tree")


if __name__ == "__main__":
    main()
