"""Each kind of error: its text, its exit code and its JSON form."""

import pytest

from support import ACME, ORDER_IDS, ORDERS, ORDERS_CSV, contract, rule


def error_of(ws, *args, code):
    plain, as_json = ws.run(*args, code=code), ws.run(*args, "--json", code=code)
    error = as_json.json["error"]
    assert plain.out == ""
    assert plain.err == as_json.err == f"{'refused' if code == 1 else 'error'}: {error['message']}\n"
    return error


def test_an_invisible_contract_reads_like_an_absent_one(ws):
    absent = error_of(ws, "query", ORDER_IDS, code=1)
    assert (absent["kind"], absent["message"]) == ("UnknownContract", "no contract named `sales/orders`")
    ws.write(ORDERS, ws.csv(ORDERS_CSV), "--on-violation", "warn")
    assert error_of(ws, "query", ORDER_IDS, "--purpose", "ads", code=1) == absent
    assert error_of(ws, "describe", "sales/orders", code=1) == absent


def test_a_misspelt_table_does_not_reveal_an_invisible_name(orders):
    assert "orders" not in orders.refuses("query", 'FROM "sales/order"').err


@pytest.mark.parametrize("args", [["validate"], ["publish", "--to", "x"], ["write", "--input", "../inputs/orders.csv"]])
def test_an_operator_names_an_absent_contract(orders, args):
    assert error_of(orders, *args, "nope", code=1)["message"].startswith("no contract named `nope`")


def test_denied_comes_before_violated(orders):
    error = error_of(orders, "query", ORDER_IDS, *ACME, "--purpose", "ads", "--on-violation", "refuse", code=1)
    assert error["message"] == "denied by `sales/orders` rule `no_ads`"
    assert (error["kind"], error["contract"], error["rule"]) == ("Denied", "sales/orders", "no_ads")


def test_violated_on_a_read_covers_the_whole_dataset(orders):
    sql = 'FROM "sales/orders" WHERE id = 1'
    error = error_of(orders, "query", sql, *ACME, "--on-violation", "refuse", code=1)
    assert (error["kind"], error["violations"]) == ("Violated", {"positive": 1})
    assert "positive (1 row)" in error["message"]


def test_not_written(ws):
    ws.register(ORDERS, ws.csv(ORDERS_CSV))
    for args in (["query", ORDER_IDS, *ACME], ["validate", "sales/orders"]):
        error = error_of(ws, *args, code=2)
        assert (error["kind"], error["message"]) == ("NotWritten", "`sales/orders` has no data yet; write to it first")
    assert error_of(ws, "query", ORDER_IDS, *ACME, "--purpose", "ads", code=1)["kind"] == "Denied"


@pytest.mark.slow
def test_guarantee_failed_then_not_servable_until_validated_again(ws):
    rules = [rule(name, "guarantee", f"dataset.row_count > {n}", on_fail="deny") for name, n in [("z", 1), ("a", 2)]]
    ws.write(contract({"id": "int64"}, *rules), ws.csv("id\n1\n"))
    error = error_of(ws, "query", "FROM t", code=1)
    assert (error["kind"], error["message"]) == ("GuaranteeFailed", "`t` guarantee `z` does not hold")
    assert ws.validate(code=1)["breached"] == ["z", "a"]
    error = error_of(ws, "query", "FROM t", code=1)
    assert (error["kind"], error["message"]) == ("NotServable", "`t` is not servable: z, a")
    ws.write("t", ws.csv("id\n2\n3\n"), "--append")
    assert error_of(ws, "query", "FROM t", code=1)["kind"] == "NotServable"
    assert ws.validate()["valid"]
    assert ws.column("SELECT count(*) FROM t") == [3]


@pytest.mark.parametrize(
    ("sql", "kind", "code", "says"),
    [
        ("DROP TABLE t", "Refused", 1, "only queries are allowed: `DROP` is refused"),
        ("SELEC 1", "Invalid", 2, "SELEC"),
        ('SELECT supplier FROM "sales/orders"', "Invalid", 2, "supplier"),
        ('SELECT email::INT FROM "sales/orders" WHERE id = 1', "Execution", 2, "a@x.io"),
        ("SELECT sum(9223372036854775807) FROM range(2)", "Execution", 2, "range"),
    ],
)
def test_faults_in_sql(orders, sql, kind, code, says):
    error = error_of(orders, "query", sql, *ACME, code=code)
    assert error["kind"] == kind
    assert says in error["message"]


def test_one_refusal_fails_the_whole_query(orders):
    orders.write(contract({"id": "int64"}), orders.csv("id\n1\n"))
    orders.refuses("query", f"FROM t UNION ALL ({ORDER_IDS})", says="no contract named `sales/orders`")


@pytest.mark.parametrize("flag", ["--colour", "--format"])
def test_misuse_is_json_too(ws, flag):
    error = ws.run("query", "SELECT 1", "--json", flag, "table", code=2).json["error"]
    assert error["kind"] == "Invalid"
    assert flag in error["message"]


def test_a_missing_file(ws):
    error = error_of(ws, "register", "absent.yaml", "--schema", ws.csv("id\n1\n"), code=2)
    assert error["kind"] == "Io"
    assert "absent.yaml" in error["message"]
    ws.fails("register", ws.document(ORDERS), "--schema", "absent.csv", says=["absent.csv", "No such file"])
    ws.fails("query", "SELECT 1", "--caller", "absent.yaml", says=["absent.yaml", "No such file"])


@pytest.mark.parametrize("binding", [{"parquet": "gs://bucket/t/"}, {"parquet": "s3://bucket/../t/"}])
def test_a_binding_out_of_reach_registers_but_cannot_be_used(ws, binding):
    rows = ws.csv("id\n1\n")
    ws.register(contract({"id": "int64"}, binding=binding), rows)
    for args in (["query", "FROM t"], ["validate", "t"], ["write", "t", "--input", rows]):
        ws.fails(*args, says=["`t`", *binding.values()])
    assert ws.run("describe", "t").out.split() == ["id", "Int64"]
