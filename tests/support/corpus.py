"""The public corpus of data packages and contracts, which lies beside the checkout."""

import os

import pytest

from support import REPO

CORPUS = REPO.parent / "shared" / "corpus"
# CI sets the variable, so that there these tests fail without the corpus, and cannot skip.
needs_corpus = pytest.mark.skipif(
    not CORPUS.is_dir() and not os.environ.get("STIPULE_REQUIRE_CORPUS"), reason="the corpus is not in ../shared/corpus"
)
