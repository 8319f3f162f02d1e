"""Makes a wheel that carries its libraries, and prints its path.

auditwheel bundles all but the C++ runtime, which it assumes every system has. The libraries need a newer one than
most systems do have, so that is bundled here, under another name.

usage: bundle.py WHEEL LIBRARY_FOLDER DEST_FOLDER
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

RUNTIME = {"libstdc++.so.6": "libstipule-stdc++.so.6", "libgcc_s.so.1": "libstipule-gcc_s.so.1"}
GLOBAL_BINDING, UNIQUE_BINDING = 1, 10
INFO_OFFSET = 4  # The offset of `st_info`, a symbol's binding and type, in a 64-bit ELF file.


def run(*command: str | Path, **environment: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | environment).stdout


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def keep_symbols_private(path: Path) -> None:
    """A "unique" symbol is shared by a whole process, so pyarrow's copies of these libraries would use ours."""
    content = bytearray(path.read_bytes())
    with path.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
    for offset in range(table["sh_offset"] + INFO_OFFSET, table["sh_offset"] + table["sh_size"], table["sh_entsize"]):
        if content[offset] >> 4 == UNIQUE_BINDING:
            content[offset] = GLOBAL_BINDING << 4 | content[offset] & 0xF
    path.write_bytes(content)


def glibc_needed(path: Path) -> int:
    """Returns the minor version of the newest glibc that the file needs."""
    with path.open("rb") as file:
        needs = ELFFile(file).get_section_by_name(".gnu.version_r")
        names = [version.name for _, versions in (needs.iter_versions() if needs else []) for version in versions]
    return max((int(match[1]) for name in names if (match := re.match(r"GLIBC_2\.(\d+)", name))), default=0)


def use_bundled_runtime(path: Path, libraries: Path) -> None:
    needed = RUNTIME.keys() & run("patchelf", "--print-needed", path).split()
    for name in needed:
        run("patchelf", "--replace-needed", name, RUNTIME[name], path)
    if needed:
        rpath = run("patchelf", "--print-rpath", path).strip().split(":")
        folders = [
            f"$ORIGIN/{os.path.relpath(libraries, path.parent)}",
            *filter(lambda entry: "$ORIGIN" in entry, rpath),
        ]
        run("patchelf", "--force-rpath", "--set-rpath", ":".join(dict.fromkeys(folders)), path)


def main(wheel: Path, dependencies: Path, dest: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # The toolchain's start-up code is marked as needing x86-64-v2, which the README says.
        repair = ["auditwheel", "repair", "--disable-isa-ext-check", "--plat", "auto", "--zip-compression-level", "0"]
        run(*repair, "--wheel-dir", scratch / "repaired", wheel)
        (repaired,) = (scratch / "repaired").iterdir()
        run("wheel", "unpack", "--dest", scratch / "unpacked", repaired)
        (root,) = (scratch / "unpacked").iterdir()
        libraries = root / "stipule.libs"
        for original, renamed in RUNTIME.items():
            shutil.copy(dependencies / original, libraries / renamed)
            run("x86_64-conda-linux-gnu-strip", "--strip-unneeded", libraries / renamed)
            run("patchelf", "--set-soname", renamed, libraries / renamed)
        binaries = [path for path in root.rglob("*") if path.is_file() and is_elf(path)]
        for path in binaries:
            keep_symbols_private(path)
            use_bundled_runtime(path, libraries)

        # With the C++ runtime bundled, only the glibc version limits where the wheel runs.
        platform = f"manylinux_2_{max(map(glibc_needed, binaries))}_x86_64"
        (metadata,) = root.glob("*.dist-info/WHEEL")
        metadata.write_text(re.sub(r"(?m)^(Tag: \w+-\w+-).*", rf"\g<1>{platform}", metadata.read_text()))
        run("wheel", "pack", "--dest-dir", scratch, root)
        (packed,) = scratch.glob("*.whl")
        dest.mkdir(exist_ok=True)
        print(shutil.move(packed, dest.resolve() / packed.name))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
