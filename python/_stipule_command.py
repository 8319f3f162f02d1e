"""Runs the bundled `stipule` program. This module is outside the package, so that the engine loads once."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.environ.setdefault("STIPULE_PYTHON", sys.executable)
    os.execv(Path(__file__).parent / "stipule" / "bin" / "stipule", ["stipule", *sys.argv[1:]])
