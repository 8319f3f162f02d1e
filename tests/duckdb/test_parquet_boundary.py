"""DuckDB 2.0 exports no member of its Parquet reader or writer, so only src/duckdb/parquet may use them."""

import re

from support import REPO

FOLDER = REPO / "src/duckdb/parquet"
INTERFACE = {"parquet_file.hpp", "parquet_footer.hpp", "parquet_rewrite.hpp", "parquet_scan.hpp"}

CLASSES = re.compile(r"\bParquet(Reader|Writer)|duckdb::\w*Column(Reader|Writer)|\bduckdb_parquet\b")
DUCKDB_HEADERS = re.compile(r"#include <(parquet_|column_(reader|writer)|(reader|writer|decoder|thrift)/)")
OWN_HEADERS = re.compile(r'#include "duckdb/parquet/(.+)"')


def includes_internals(text):
    return bool(DUCKDB_HEADERS.search(text) or set(OWN_HEADERS.findall(text)) - INTERFACE)


def test_no_other_folder_uses_them():
    paths = [path for top in ("src", "include", "python/native", "bench") for path in (REPO / top).rglob("*.[ch]pp")]
    texts = {path: path.read_text() for path in paths}
    users = {path for path, text in texts.items() if CLASSES.search(text) or includes_internals(text)}
    assert FOLDER / "file_reader.hpp" in users
    assert [path for path in users if not path.is_relative_to(FOLDER)] == []


def test_the_interface_includes_none_of_their_headers():
    assert [name for name in INTERFACE if includes_internals((FOLDER / name).read_text())] == []
