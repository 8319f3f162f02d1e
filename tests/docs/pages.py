"""Reads the manual's pages, and runs their examples as a reader would.

A page is run from top to bottom, starting in a folder that holds a copy of `examples/`:

- A block with `title="NAME"` is a file, which is written to the current folder. If NAME is under `examples/`, the block
  must equal that file instead.
- In a `console` block, each `$ ` line goes to bash, and the lines after it are its output and errors. The folder and
  the variables carry over. A command exits with 0, or as its `refused:` or `error:` implies, or as its comment
  `# exits with N` says. One that ends with `&` is stopped at the end of the page.
- A `pycon` block goes to doctest, in the shell's folder and with its variables.
- In any output, `...` stands for text that varies. On a line of its own, it stands for any number of lines.
"""

import contextlib
import doctest
import os
import re
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from support import REPO, TIMEOUT

FENCE = re.compile(r"^ *```(\w*)(?: title=\"(.+)\")?\n((?:.*\n)*?) *```$", re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


@dataclass
class Block:
    language: str
    title: str | None
    text: str
    line: int


def blocks(page):
    text = (REPO / page).read_text()
    return [Block(*found.groups(), text.count("\n", 0, found.start()) + 1) for found in FENCE.finditer(text)]


def prose(page):
    return FENCE.sub("", (REPO / page).read_text())


def matches(shown, printed):
    pattern = "".join(
        r"(?:.*\n)*?" if line.strip() == "..." else ".*".join(map(re.escape, line.split("..."))) + r" *\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(pattern, printed if printed.endswith("\n") or not printed else printed + "\n") is not None


def exit_code(command, shown):
    if stated := re.search(r"# exits with (\d)", command):
        return int(stated[1])
    said = re.search("^(refused|error): ", shown, re.MULTILINE)
    return {"refused": 1, "error": 2}[said[1]] if said else 0


class Reader:
    """Follows one page. `replacements` put a test's ports and buckets in place of the page's."""

    def __init__(self, folder, replacements=(), environment=(), names=()):
        self.folder = folder / "checkout"
        earlier_runs = shutil.ignore_patterns("_peql", "store", "bad*.parquet")
        shutil.copytree(REPO / "examples", self.folder / "examples", ignore=earlier_runs)
        self.saved_environment = folder / "environment"
        self.environment = {**os.environ, "TMPDIR": str(folder), "no_proxy": "127.0.0.1", **dict(environment)}
        self.replacements = dict(replacements)
        self.names = dict(names)
        self.background = contextlib.ExitStack()

    def follow(self, page):
        for _ in self.steps(page):
            pass

    def steps(self, page):
        """Runs the page's blocks, and yields each when it is done."""
        with self.background:
            for block in blocks(page):
                text = block.text
                for theirs, ours in self.replacements.items():
                    text = text.replace(theirs, ours)
                if block.title and block.title.startswith("examples/"):
                    assert (REPO / block.title).read_text() == text
                elif block.title:
                    (self.folder / block.title).write_text(text)
                elif block.language == "console":
                    assert text.startswith("$ "), f"{page}:{block.line}"
                    for command, shown in COMMAND.findall(text):
                        self.check(f"{page}:{block.line}", command, shown)
                elif block.language == "pycon":
                    self.run_python(page, block.line, text)
                yield block

    def check(self, place, command, shown):
        code, printed = self.start(command, shown) if command.endswith("&") else self.run(command)
        assert matches(shown, printed), f"{place}\n$ {command}\n{printed}but the page shows\n{shown}"
        assert code == exit_code(command, shown), f"{place}\n$ {command}\nexited with {code}"

    def bash(self, script):
        return subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", script],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,
        )

    def run(self, command):
        with self.bash(f"{command}\ncode=$?; env -0 >'{self.saved_environment}'; exit $code") as process:
            try:
                printed, _ = process.communicate(timeout=TIMEOUT)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        self.environment = dict(each.split("=", 1) for each in self.saved_environment.read_text().split("\0") if each)
        self.folder = Path(self.environment["PWD"])
        return process.returncode, printed

    def start(self, command, shown):
        """A server is ready once it has printed the lines that the page shows."""
        process = self.background.enter_context(self.bash("exec " + command.removesuffix("&")))
        self.background.callback(process.terminate)
        return 0, "".join(process.stdout.readline() for _ in shown.splitlines())

    def run_python(self, page, line, text):
        examples = doctest.DocTestParser().get_doctest(text, self.names, page, page, line)
        assert examples.examples, f"{page}:{line}"
        report = []
        with contextlib.chdir(self.folder), patch.dict(os.environ, self.environment):
            runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
            outcome = runner.run(examples, out=report.append, clear_globs=False)
        assert not outcome.failed, "".join(report)
        self.names = examples.globs
