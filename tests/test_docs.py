"""The Python examples in the docs give what they show."""

import doctest
import re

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
