"""Flight SQL, through the ADBC driver; and through plain Flight where a test needs the messages themselves."""

import base64
import json
import subprocess
import sys
import threading
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from pyarrow import flight

from support import ORDER_IDS, ORDERS, ORDERS_CSV, Workspace, contract
from support.serving import ENDLESS, fetch, serving, token_for, wait_until

pytestmark = pytest.mark.slow

NAME = "sales/orders"
NEW = pa.table({"id": [9], "supplier": ["globex"], "email": ["n@x.io"], "amount": [1.0]})
ACME = {"x-peql-caller": base64.b64encode(b'{"id": "a", "tenant": "acme", "purpose": "b"}').decode()}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    ws = Workspace(tmp_path_factory.mktemp("shop"))
    ws.write(ORDERS, ws.csv(ORDERS_CSV), "--on-violation", "warn")
    ws.write(contract({"id": "int64"}, name="secret_plans", owner="acme"), ws.csv("id\n1\n"))
    ws.run("publish", NAME, "--to", "globex")
    ws.owner, ws.globex = token_for(ws, "acme"), token_for(ws, "globex", "--write")
    with serving(ws) as ws.server:
        yield ws


def ids(connection):
    return fetch(connection, ORDER_IDS)["id"].to_pylist()


def message(kind, *fields):
    """A command of Flight SQL's, whose fields are short texts."""

    def packed(*parts):
        return b"".join(bytes([8 * number + 2, len(part)]) + part for number, part in enumerate(parts, 1))

    return packed(f"type.googleapis.com/arrow.flight.protocol.sql.{kind}".encode(), packed(*fields))


def call_options(token):
    return flight.FlightCallOptions(headers=[(b"authorization", f"Bearer {token}".encode())])


def test_a_query_is_the_tokens_and_is_audited_once(shop):
    before = len(shop.audit())
    with shop.server.flight(shop.globex, ACME) as connection:
        assert ids(connection) == [1, 3]
        assert len(shop.audit()) == before + 1
        assert fetch(connection, f'FROM "{NAME}" WHERE false').column_names == ["id", "email", "amount"]
        assert len(fetch(connection, "FROM range(300000)")) == 300_000
    with shop.server.flight(None, username="anyone", password=shop.owner) as connection:
        assert ids(connection) == [1, 2, 3]


@pytest.mark.parametrize(
    ("sql", "status"),
    [
        ("FROM secret_plans", "NOT_FOUND"),
        ("FROM read_text('x')", "UNAUTHORIZED"),
        (f'SELECT supplier FROM "{NAME}"', "INVALID_ARGUMENT"),
        ("SELECT error(repeat('é', 9000))", "INVALID_ARGUMENT"),
    ],
)
def test_errors(shop, sql, status):
    with shop.server.flight(shop.globex) as connection, pytest.raises(Error, match=f"^{status}"):
        fetch(connection, sql)


def test_no_call_is_answered_without_a_token(shop):
    with flight.connect(shop.server.flight_url) as client:
        headers = flight.FlightCallOptions(headers=[(b"x-peql-caller", ACME["x-peql-caller"].encode())])
        for options in (None, headers, call_options("x")):
            with pytest.raises(flight.FlightUnauthenticatedError):
                client.do_get(flight.Ticket(message("TicketStatementQuery", b"SELECT 1")), options).read_all()
            with pytest.raises(flight.FlightUnauthenticatedError):
                client.get_flight_info(flight.FlightDescriptor.for_command(message("CommandGetTables")), options)


def test_a_ticket_grants_nothing_and_the_envelope_comes_last(shop):
    with flight.connect(shop.server.flight_url) as client:
        command = flight.FlightDescriptor.for_command(message("CommandStatementQuery", ORDER_IDS.encode()))
        (endpoint,) = client.get_flight_info(command, call_options(shop.owner)).endpoints
        rows, last = client.do_get(endpoint.ticket, call_options(shop.globex))
    envelope = json.loads(last.app_metadata.to_pybytes())["envelope"]
    assert (rows.data["id"].to_pylist(), envelope["rows"], envelope["caller"]["tenant"]) == ([1, 3], 2, "globex")
    assert ("scan" in envelope, envelope["contracts"][0]["excluded"]) == (False, {})


def test_prepared_statements_take_parameters(shop):
    values = ["'\"\\\0é", -2, 0.1, True, None, b"\0\xff", date(2030, 1, 2), Decimal("1.50")]
    values.append(datetime(2030, 1, 2, 3, 4, 5, 6, UTC))
    with shop.server.flight(shop.globex) as connection, connection.cursor() as cursor:
        sql = f'SELECT id FROM "{NAME}" WHERE amount > ? AND id != ? ORDER BY id'
        assert cursor.adbc_prepare(sql).types == [pa.float64(), pa.int64()]
        for parameters, found in [((0, 1), [(3,)]), ((10.5, 7), [(1,)])]:
            cursor.execute(sql, parameters)
            assert cursor.fetchall() == found
        cursor.execute("SELECT " + ", ".join("?" * len(values)), values)
        assert list(cursor.fetchone()) == values
        with pytest.raises(Error, match="2 parameters"):
            cursor.execute(sql, [1])
        with pytest.raises(Error, match="NOT_FOUND"):
            cursor.execute("FROM secret_plans WHERE id = ?", [1])


def test_listings_show_only_what_the_caller_may_see(shop):
    def tables(connection, **filters):
        catalogs = connection.adbc_get_objects(**filters).read_all().to_pylist()
        schemas = [schema for catalog in catalogs for schema in catalog["catalog_db_schemas"]]
        found = [table for schema in schemas for table in schema["db_schema_tables"]]
        return {each["table_name"]: [column["column_name"] for column in each["table_columns"]] for each in found}

    with shop.server.flight(shop.globex) as connection:
        assert tables(connection) == {NAME: ["id", "email", "amount"]}
        assert connection.adbc_get_table_schema(NAME).types == [pa.int64(), pa.string(), pa.float64()]
        schema = connection.adbc_get_table_schema(NAME)
        assert schema.field("email").metadata[b"ARROW:FLIGHT:SQL:REMARKS"] == b"(masked)"
        assert json.loads(schema.metadata[b"stipule:description"])["columns"][1]["masked"]
        assert (connection.adbc_get_info()["vendor_name"], connection.adbc_get_table_types()) == ("stipule", ["TABLE"])
    with shop.server.flight(shop.owner) as connection:
        assert [list(tables(connection, table_name_filter=like)) for like in ("s%_plan_", "%z%")] == [
            ["secret_plans"],
            [],
        ]


def test_only_the_owner_ingests_and_only_with_the_right(orders):
    orders.run("publish", NAME, "--to", "globex")
    tokens = [token_for(orders, "acme"), token_for(orders, "globex", "--write"), token_for(orders, "other", "--write")]

    def ingest(connection, rows, mode="append"):
        with connection.cursor() as cursor:
            return cursor.adbc_ingest(NAME, rows, mode)

    with serving(orders) as server:
        for token, status in zip(tokens, ["UNAUTHORIZED", "UNAUTHORIZED", "NOT_FOUND"], strict=True):
            with server.flight(token) as connection, pytest.raises(Error, match=f"^{status}"):
                ingest(connection, NEW)
        with server.flight(token_for(orders, "acme", "--write")) as connection:
            assert (ingest(connection, NEW), ids(connection)) == (1, [1, 2, 3, 9])
            for rows, mode, says in [
                (NEW.set_column(3, "amount", [[-1.0]]), "replace", "positive"),
                (NEW, "create", "EXISTS"),
            ]:
                with pytest.raises(Error, match=says):
                    ingest(connection, rows, mode)
            assert (ingest(connection, NEW, "replace"), ids(connection)) == (1, [9])


def test_owning_a_child_or_nobodys_contract_is_not_owning_the_rows(orders):
    child = orders.document({"contract": "mine", "version": 1, "inherits": NAME, "owner": "globex"})
    orders.run("register", child, "--schema", orders.csv(ORDERS_CSV))
    orders.write(contract({"id": "int64"}, name="common"), orders.csv("id\n1\n"))
    orders.run("publish", "common", "--to", "public")
    token = token_for(orders, "globex", "--write")
    with serving(orders) as server, server.flight(token) as connection:
        for name, rows in [("mine", NEW), ("common", NEW.select(["id"]))]:
            with connection.cursor() as cursor, pytest.raises(Error, match=r"^UNAUTHORIZED"):
                cursor.adbc_ingest(name, rows, "replace")
        envelope = server.query(token, "FROM mine").json()["envelope"]
        assert ("scan" in envelope, envelope["contracts"][0]["excluded"]) == (False, {})
        assert "scan" in server.query(token_for(orders, "acme"), ORDER_IDS).json()["envelope"]


def upload(client, token, mode, expected_rows=None):
    """A writer of plain Flight, for an ingest."""

    def field(number, content):
        return bytes([8 * number + 2, len(content)]) + content

    ingest = field(1, b"\x08\x02\x10" + {"append": b"\x02", "replace": b"\x03"}[mode]) + field(2, NAME.encode())
    if expected_rows is not None:
        ingest += (
            b"\xc2\x3e" + field(1, field(1, b"expected_rows") + field(2, b"%d" % expected_rows))[1:]
        )  # Field 1000.
    command = field(1, b"type.googleapis.com/arrow.flight.protocol.sql.CommandStatementIngest") + field(2, ingest)
    return client.do_put(flight.FlightDescriptor.for_command(command), NEW.schema, call_options(token))[0]


def test_an_upload_goes_on_past_an_empty_message_and_is_counted(orders):
    def send(expected_rows, last=None):
        with upload(client, token, "append", expected_rows) as writer:
            writer.write_table(NEW)
            writer.write_metadata(b"")
            writer.write_table(NEW)
            if last:
                writer.write_metadata(last)

    token = token_for(orders, "acme", "--write")
    with serving(orders) as server, flight.connect(server.flight_url) as client:
        for counts in [(3, None), (None, b"expected_rows=3")]:
            with pytest.raises(pa.ArrowException, match="is 3, and 2 came"):
                send(*counts)
        send(2)
        send(None, b"expected_rows=2")
    assert orders.column(ORDER_IDS, "--tenant=acme") == [1, 2, 3, 9, 9, 9, 9]


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_a_client_that_raises_in_the_middle_of_an_upload_changes_nothing(orders, mode):
    def send(expected_rows):
        with upload(client, token, mode, expected_rows) as writer:
            for _ in range(3):
                writer.write_table(NEW)
            raise ConnectionError("the source has failed")

    token = token_for(orders, "acme", "--write")
    with serving(orders) as server, flight.connect(server.flight_url) as client:
        for expected_rows in (None, 10):
            with pytest.raises(pa.ArrowException, match="expected_rows"):
                send(expected_rows)
    assert orders.column(ORDER_IDS, "--tenant=acme") == [1, 2, 3]


def test_adbc_replaces_nothing_if_its_source_fails_or_a_batch_is_too_large(orders):
    def batches(last):
        yield from NEW.to_batches() * 3
        wait_until(lambda: outcomes().count("started") == (1 if last is None else 2))
        if last is None:
            raise ConnectionError("the source has failed")
        yield from last.to_batches()

    def outcomes():
        return [line["outcome"]["kind"] for line in orders.audit() if line["action"] == "ingest"]

    token = token_for(orders, "acme", "--write")
    with serving(orders, config={"limits": {"message_bytes": 10_000}}) as server:
        for last in (None, NEW.set_column(2, "email", [["x" * 20_000]])):
            with server.flight(token) as connection, connection.cursor() as cursor, pytest.raises(Error):
                cursor.adbc_ingest(NAME, pa.RecordBatchReader.from_batches(NEW.schema, batches(last)), "replace")
        wait_until(lambda: len(outcomes()) == 4)
    assert sorted(outcomes()) == ["failed", "failed", "started", "started"]
    assert orders.column(ORDER_IDS, "--tenant=acme") == [1, 2, 3]


def test_a_stalled_reader_is_dropped(orders):
    token = token_for(orders, "acme")
    with serving(orders, config={"limits": {"seconds": 1}}) as server, flight.connect(server.flight_url) as client:
        ticket = flight.Ticket(message("TicketStatementQuery", b"FROM range(90000000)"))
        stalled = client.do_get(ticket, call_options(token))
        wait_until(lambda: orders.audit()[-1]["outcome"]["kind"] == "failed")
        with pytest.raises(pa.ArrowException):
            stalled.read_all()


def test_wide_rows_are_refused_before_they_are_written_out(shop):
    sql = "SELECT [{'a': repeat('x', 140000)}] FROM range(2048)"
    with shop.server.flight(shop.owner) as connection, pytest.raises(Error, match="256 MiB"):
        fetch(connection, sql)
    assert shop.server.query(shop.owner, sql).status_code == 422
    assert shop.audit()[-1]["outcome"]["kind"] == "failed"


def test_values_too_large_for_the_machine_fail_only_their_query(ws):
    token = token_for(ws, "acme")
    with serving(ws, config={"limits": {"memory": 200_000_000, "concurrent_queries": 2}}) as server:
        assert server.query(token, "SELECT repeat('x', 100000000 + i::INT) FROM range(2048) r(i)").status_code == 422
        assert server.query(token, "SELECT 1 a").json()["rows"] == [{"a": 1}]


def test_an_integer_parameter_is_as_a_literal_and_is_attested(shop):
    answers = [shop.server.query(shop.owner, "SELECT lpad('a', ?, 'x') t", parameters=[n]).json() for n in (2, 3)]
    assert [each["rows"] for each in answers] == [[{"t": "xa"}], [{"t": "xxa"}]]
    assert len({each["envelope"]["attestation"]["parameters_sha256"] for each in answers}) == 2


@pytest.mark.parametrize("ending", ["os._exit(9)", "raise OSError"])
def test_an_upload_that_is_cut_off_replaces_nothing(orders, ending):
    script = f"""
import os, sys, time, pyarrow as pa
from adbc_driver_flightsql import dbapi
rows = pa.record_batch({NEW.to_pydict()!r})
def batches():
    yield rows
    time.sleep(0.5)
    {ending}
options = {{"adbc.flight.sql.authorization_header": sys.argv[2]}}
connection = dbapi.connect(sys.argv[1], db_kwargs=options, autocommit=True)
connection.cursor().adbc_ingest({NAME!r}, pa.RecordBatchReader.from_batches(rows.schema, batches()), "replace")
"""
    token = token_for(orders, "acme", "--write")
    with serving(orders) as server:
        subprocess.run(
            [sys.executable, "-c", script, server.flight_url, f"Bearer {token}"], check=False, capture_output=True
        )
        wait_until(
            lambda: orders.audit()[-1]["action"] == "ingest" and orders.audit()[-1]["outcome"]["kind"] != "started"
        )
    assert orders.column(ORDER_IDS, "--tenant=acme") == [1, 2, 3]


def test_a_cancelled_call_stops_its_query(shop):
    with shop.server.flight(shop.owner) as connection, connection.cursor() as cursor:
        before = len(shop.audit())
        threading.Timer(1, cursor.adbc_cancel).start()
        with pytest.raises((Error, OSError, pa.ArrowException), match=r"(?i)cancel"):  # noqa: PT012
            cursor.execute(ENDLESS)
            cursor.fetchall()
    wait_until(lambda: any(line["outcome"].get("reason") == "cancelled" for line in shop.audit()[before:]))


def test_the_caller_header_is_believed_only_when_the_server_is_told_to(orders):
    with serving(orders, "--trust-caller-header") as server:
        with server.flight(None, ACME) as connection:
            assert ids(connection) == [1, 2, 3]
        with (
            server.flight(None, ACME | {"x-peql-on-violation": "refuse"}) as connection,
            pytest.raises(Error, match="1 row"),
        ):
            ids(connection)
        with (
            pytest.raises(Error, match="UNAUTHENTICATED"),
            server.flight(None, {"x-peql-caller": "e30="}) as connection,
        ):
            ids(connection)
        assert server.http.get("/contracts", headers=ACME).status_code == 401
