"""Parameters keep the digits of a warehouse's types."""

import pyarrow as pa
import pytest

from support import contract
from support.serving import bearer, fetch, serving, token_for

pytestmark = pytest.mark.slow


def test_long_decimals_and_nanoseconds(ws):
    rows = "id,amount,at\n1,12345678901234567890.123456789,2030-01-01T00:00:00.000000001Z\n"
    rows += "2,12345678901234567890.5,2030-01-01T00:00:00.000000002Z\n"
    columns = {"id": "int64", "amount": "decimal(38,9)", "at": "timestamp[ns]"}
    ws.write(contract(columns, owner="acme") | {"columns": columns}, ws.csv(rows))
    token = token_for(ws, "acme")
    with serving(ws) as server:
        body = '{"sql": "SELECT id FROM t WHERE amount = ?", "parameters": [12345678901234567890.5]}'
        answer = server.http.post("/query", content=body, headers=bearer(token) | {"content-type": "application/json"})
        assert answer.json()["rows"] == [{"id": 2}]
        instant = pa.record_batch({"at": pa.array([1893456000000000001], pa.timestamp("ns", "UTC"))})
        with server.flight(token) as connection:
            assert fetch(connection, 'SELECT id FROM t WHERE "at" = ?', instant).to_pylist() == [{"id": 1}]
