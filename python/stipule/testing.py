"""Runs the YAML tests of contracts and policies."""

from stipule import _native
from stipule.options import Control, StrPath
from stipule.results import Report, parse_report
from stipule.workspace import Engine


def run_tests(
    *paths: StrPath, engine: Engine | None = None, junit: StrPath | None = None, control: Control | None = None
) -> Report:
    """Runs the tests in these files and folders. A case that fails counts in `failures`, and is not an exception.

    Only custom functions come from `engine`.
    """
    host = (engine or Engine.in_memory())._engine
    return parse_report(_native.run_tests(host, paths, {"junit": junit, "control": control}))
