"""Files as editors and other programs save them."""

import json

import pytest
import yaml

from support import contract, rule

DOCUMENT = contract({"id": "int64", "mood": "utf8"}, rule("glad", "admit", "row.mood == '😀'"))


@pytest.mark.parametrize(
    "text",
    [
        yaml.safe_dump(DOCUMENT, allow_unicode=True).replace("\n", "\r"),
        "\ufeff" + yaml.safe_dump(DOCUMENT).replace("\n", "\r\n"),
        json.dumps(DOCUMENT),
    ],
    ids=["carriage returns", "a BOM and CRLF", "JSON with surrogate escapes"],
)
def test_a_contract_means_the_same(ws, text):
    ws.run("write", ws.document(text), "--input", ws.csv("id,mood\n1,😀\n2,😐\n"))
    assert ws.column("SELECT id FROM t") == [1]


def test_a_line_of_spaces_is_no_row(ws):
    ws.write(DOCUMENT, ws.csv("id,mood\n1,😀\n  \n2,😀\n"))
    assert ws.column("SELECT id FROM t ORDER BY id") == [1, 2]
