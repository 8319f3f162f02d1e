"""What `query --envelope` reports."""

import json
import uuid
from datetime import UTC, datetime

from support import ACME, ORDER_IDS, contract, rule, sha256, utc_time


def test_every_field(orders):
    verdict = orders.validate("sales/orders")
    orders.run("publish", "sales/orders", "--to", "globex")
    sql = f"  {ORDER_IDS} -- é"
    before = datetime.now(UTC)
    caller = ["--id", "ada", "--tenant", "globex", "--purpose", "billing", "--now", "2001-01-01T00:00:00Z"]
    outcome = orders.run("query", sql, "--envelope", "--format", "json", *caller)
    assert outcome.rows == [[1], [3]]
    envelope = json.loads(outcome.err)
    assert before <= utc_time(envelope["attestation"].pop("at")) <= datetime.now(UTC)
    assert uuid.UUID(envelope["audit_id"]).version == 4
    scan = envelope.pop("scan")
    assert envelope == {
        "caller": {"id": "ada", "tenant": "globex", "purpose": "billing"},
        "contracts": [
            {
                "contract": "sales/orders",
                "version": "1.0.0",
                "contract_hash": verdict["contract_hash"],
                "compilation_hash": verdict["compilation_hash"],
                "decisions": ["no_ads"],
                "annotations": [],
                "shapes": [],
                "flags_materialised": True,
                "excluded": {"positive": 1},
            }
        ],
        "rows": 2,
        "suppress_k": None,
        "charges": {},
        "budgets": {},
        "attestation": {"query_sha256": sha256(sql), "result_sha256": sha256(outcome.raw)},
        "audit_id": orders.audit()[-1]["id"],
        "cached": False,
    }
    assert 2 <= scan.pop("rows_scanned") <= 4
    assert scan.pop("scanned_bytes") >= 2 * 8
    assert scan.pop("bytes_read") > 0
    assert scan == {"rows_released": 2, "files_pruned": 0, "row_groups_pruned": 0}


def test_the_result_hash_is_the_same_in_every_format(ws):
    sql = "SELECT i, i::TEXT AS s FROM range(70000) r(i) ORDER BY i"
    expected = sha256("".join(f'{{"i":{i},"s":"{i}"}}\n' for i in range(70000)))
    for kind, threads in [("table", 1), ("json", 2), ("arrow", 3), ("parquet", 4)]:
        envelope = ws.envelope(sql, "--format", kind, "--threads", threads)
        assert (envelope["attestation"]["result_sha256"], envelope["rows"]) == (expected, 70000)
        assert envelope["contracts"] == []
    assert ws.envelope("SELECT 1 LIMIT 0")["attestation"]["result_sha256"] == sha256("")


def test_one_entry_for_each_distinct_contract(orders):
    orders.write(contract({"id": "int64"}), orders.csv("id\n1\n"))
    envelope = orders.envelope('FROM t a, "sales/orders" b, t c, "sales/orders" d', *ACME)
    assert envelope["rows"] == 9
    assert len(envelope["contracts"]) == 2
    assert {each["contract"]: each["excluded"] for each in envelope["contracts"]} == {
        "t": {},
        "sales/orders": {"positive": 1},
    }


def test_annotations_go_in_the_envelope_or_in_a_note(ws):
    rules = [rule(f"over_{n}", "guarantee", f"dataset.row_count > {n}", on_fail="annotate") for n in (9, 0, 5)]
    ws.write(contract({"id": "int64"}, *rules), ws.csv("id\n1\n"))
    assert ws.envelope("FROM t")["contracts"][0]["annotations"] == ["over_9", "over_5"]
    assert ws.run("query", "FROM t").err == "note: `t` guarantees not met: over_9, over_5\n"


def test_no_stored_is_reported(orders):
    assert orders.envelope(ORDER_IDS, *ACME, "--no-stored")["contracts"][0]["flags_materialised"] is False


def test_pruned_row_groups_are_counted(ws):
    ws.register(contract({"id": "int64"}), ws.parquet({"id": range(1000)}, "data/t/a.parquet", row_group_size=100))
    scan = ws.envelope("FROM t WHERE id BETWEEN 250 AND 259")["scan"]
    assert (scan["row_groups_pruned"], scan["rows_released"], scan["rows_scanned"]) == (9, 10, 10)
