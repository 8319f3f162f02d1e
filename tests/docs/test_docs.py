"""The examples in the docs give what they show."""

import doctest
import re
import shlex
import shutil

import pytest

from support import REPO


@pytest.mark.filterwarnings("ignore::stipule.dataset.OutOfSyncWarning")
@pytest.mark.parametrize("page", ["python.md", "editing.md"])
def test_the_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```pycon\n(.*?)```", (REPO / "docs" / page).read_text(), re.DOTALL)
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, page, page, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert (outcome.failed, outcome.attempted > 10) == (0, True)


def test_the_readmes_first_screen(ws):
    for name in ("orders.yaml", "orders.csv"):
        shutil.copy(REPO / "examples" / "shop" / name, ws.root)
    session = re.search(r"```console\n(.*?)```", (REPO / "README.md").read_text(), re.DOTALL)[1]
    steps = re.findall(r"^\$ stipule (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE)
    assert len(steps) == 3
    for command, shown in steps:
        assert ws.run(*shlex.split(command, comments=True)).out == shown
