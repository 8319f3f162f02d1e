"""A private contract, through each protocol. All of them charge one budget, which a tenant's tokens share."""

from decimal import Decimal

import psycopg
import pytest

from support.postgres import login_to
from support.private import EXACT, add_refunds, open_shop
from support.serving import bearer, fetch, serving, token_for

pytestmark = pytest.mark.slow

TOTALS = "SELECT status, sum(amount) AS total FROM t GROUP BY status"


@pytest.fixture
def shop(ws):
    open_shop(ws, public_groups={"region": ["north", "west"]})
    add_refunds(ws)
    for name in "t", "refunds":
        ws.run("publish", name, "--to", "acme")
    return ws


def test_every_protocol_answers_and_a_new_token_gains_nothing(shop):
    shop.run("budget", "partners", "--limit", 4 * EXACT, "--delta", "1e-5")
    first, second = (token_for(shop, "acme", "--id", name) for name in ("ada", "bo"))
    with serving(shop) as server:
        cost = server.http.post("/query/cost", json={"sql": TOTALS}, headers=bearer(first)).json()
        answer = server.query(first, TOTALS).json()
        assert answer["rows"] == [{"status": "open", "total": 70}, {"status": "paid", "total": 140}]
        asked = {"sql": "SELECT sum(least(amount, ?)) FROM t WHERE status = ?", "parameters": [25, "open"]}
        assert server.http.post("/query/cost", json=asked, headers=bearer(first)).json()["noise"][0]["bounds"] == [
            0,
            25,
        ]
        assert cost == {key: answer["envelope"][key] for key in cost}
        (balance,) = server.http.get("/budgets", headers=bearer(second)).json()
        assert (balance["per"], balance["remaining"], balance["delta_remaining"]) == (
            "tenant",
            3 * EXACT,
            pytest.approx(9e-6),
        )
        assert server.http.get("/budgets", headers=bearer(token_for(shop, "globex"))).json() == []
        assert server.http.get("/budgets").status_code == 401

        asked, queried = server.tools(second, ("privacy_budget", {"sql": TOTALS}), ("query", {"sql": TOTALS}))
        assert asked.structuredContent["budgets"] == [balance]
        assert asked.structuredContent["cost"]["noise"] == queried.structuredContent["noise"]
        with server.flight(second) as connection:
            assert fetch(connection, TOTALS).num_rows == 2
        with login_to(server, shop, "acme").connect() as connection:
            assert connection.execute(TOTALS).fetchall() == [("open", 70), ("paid", 140)]
        assert server.query(token_for(shop, "acme", "--id", "new"), TOTALS).json()["kind"] == "BudgetExhausted"


def test_postgresql_clients_get_the_same_sql(shop):
    answers = {
        "SELECT count(*), count(DISTINCT customer), sum(amount), round(avg(amount), 3) FROM t": [(8, 5, 280, 40)],
        "SELECT sum(fee), round(avg(fee), 3), sum(weight) FROM t": [(10, Decimal("1.25"), 4)],
        "SELECT sum(amount * 2 + 1), sum(fee * 2), sum(weight * 2), sum(least(amount, 25)) FROM t": [(567, 20, 8, 180)],
        "SELECT round(avg(amount * 2), 3), round(avg(CASE WHEN status = 'open' THEN 1 ELSE 0 END), 3) FROM t": [
            (80, Decimal("0.375"))
        ],
        "SELECT region, count(*) FROM t GROUP BY 1 ORDER BY 1": [("north", 5), ("south", 3), ("west", 0)],
        "SELECT upper(status), count(*) FILTER (WHERE amount / 3 > 5) FROM t WHERE email LIKE 'c%' "
        "GROUP BY 1 ORDER BY 1": [
            ("OPEN", 2),
            ("PAID", 3),
        ],
        "SELECT avg(amount * 2) FROM t WHERE amount > 99": [(100,)],
        "SELECT sum(r.refund) FROM t JOIN refunds r ON r.who = t.customer": [(28,)],
        "SELECT count(*) FROM t WHERE email::int > 0 OR 1 / (amount - 70) > 5": [(0,)],
        "SELECT round(avg(least(n, 10)), 3) FROM (SELECT customer, count(*) AS n FROM t GROUP BY 1) s": [
            (Decimal("1.6"),)
        ],
    }
    with serving(shop) as server, login_to(server, shop, "acme").connect() as connection:
        assert {sql: connection.execute(sql).fetchall() for sql in answers} == answers
        with pytest.raises(psycopg.Error, match="work in float8"):
            connection.execute("SELECT sum(amount / 100.0) FROM t")
        with pytest.raises(psycopg.Error, match="`t` is private"):
            connection.execute("SELECT * FROM t")
