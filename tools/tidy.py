"""Runs clang-tidy on each folder's files as one unit, and skips a unit that has passed before as it is now.

usage: tidy.py BUILD CACHE [FOLDER…]

BUILD must be configured with one unity file for each folder, and without precompiled headers.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
GCC_ONLY = "-Wno-subobject-linkage"
INCLUDE = re.compile(r'^#include ["<](.+?)[">]', re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    path: Path
    sources: list[Path]
    command: list[str]

    @property
    def include_folders(self) -> list[Path]:
        return [Path(word[2:]) for word in self.command if word.startswith("-I")]


@cache
def text_of(path: Path) -> str:
    return path.read_text()


def units(build: Path) -> Iterator[Unit]:
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = Path(entry["file"])
        if not path.is_relative_to(REPO) and not path.is_relative_to(build):
            continue
        command = shlex.split(entry["command"])
        command = [word for word in command[: command.index("-o")] if word != GCC_ONLY]
        if path.parent.name != "Unity":
            yield Unit(path, [path], command)
            continue
        folders = [REPO, path.parent]
        sources = [find(name, folders) for name in INCLUDE.findall(text_of(path))]
        found = [source for source in sources if source]
        yield Unit(path.with_suffix(".cpp"), found, [*command, f"-I{found[0].parent}"])


def find(name: str, folders: list[Path]) -> Path | None:
    return next((path.resolve() for folder in folders if (path := folder / name).is_file()), None)


def fingerprint(unit: Unit, settings: str) -> str:
    """Covers the project's own headers by their text, and the dependencies' by their versioned folders."""
    seen = list(unit.sources)
    for path in seen:
        for name in INCLUDE.findall(text_of(path)):
            header = find(name, [path.parent, *unit.include_folders])
            if header and header not in seen:
                seen.append(header)
    parts = [settings, *unit.command, *(f"{path}\n{text_of(path)}" for path in seen)]
    return hashlib.sha256("\0".join(parts).replace(str(REPO), "").encode()).hexdigest()


def source_location(unit: Unit, line: int) -> str:
    for source in unit.sources:
        lines = text_of(source).count("\n")
        if line <= lines:
            break
        line -= lines
    return f"{source}:{line}"


def check(unit: Unit, passed: Path) -> bool:
    if passed.exists():
        return True
    if unit.sources != [unit.path]:
        # Joined, not included, since some checks look only at the main file.
        unit.path.write_text("".join(map(text_of, unit.sources)))
    command = [
        "clang-tidy",
        "--quiet",
        f"--config-file={REPO / '.clang-tidy'}",
        str(unit.path),
        "--",
        *unit.command[1:],
    ]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode == 0:
        passed.touch()
    else:
        location = re.compile(rf"{re.escape(str(unit.path))}:(\d+)")
        print(location.sub(lambda match: source_location(unit, int(match[1])), result.stdout), flush=True)
    return result.returncode == 0


def main(build: Path, results: Path, *folders: Path) -> int:
    results.mkdir(parents=True, exist_ok=True)
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, text=True, check=True).stdout
    settings = version + text_of(REPO / ".clang-tidy") + text_of(Path(__file__))
    chosen = [unit for unit in units(build) if any(map(unit.sources[0].is_relative_to, folders or [REPO]))]
    if not chosen:
        sys.exit("tidy: there is no C++ source to check")
    # The largest go first, so that no core is left idle at the end.
    chosen.sort(key=lambda unit: -sum(len(text_of(source)) for source in unit.sources))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(lambda unit: check(unit, results / fingerprint(unit, settings)), chosen))
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main(*(Path(word).resolve() for word in sys.argv[1:])))
