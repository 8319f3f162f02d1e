"""Starts the bundled `stipule` program. It is apart from the package, so that the engine is not loaded twice."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.environ.setdefault("STIPULE_PYTHON", sys.executable)
    os.execv(Path(__file__).parent / "stipule" / "bin" / "stipule", ["stipule", *sys.argv[1:]])
