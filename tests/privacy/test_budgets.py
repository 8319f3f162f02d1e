"""Privacy budgets. Crashes at each step of a charge are in storage/commit_faults_test.cpp."""

import json

import pytest

from support import contract, sha256
from support.private import COLUMNS, orders, private

SUM = "SELECT sum(pay) FROM t"
ADA = ("--tenant", "north", "--id", "ada")


def noise(column, budget, epsilon):
    params = {"sensitivity": 9, "epsilon": epsilon, "budget": budget}
    return {"id": column, "op": "shape", "operator": "noise", "column": column, "params": params}


@pytest.fixture
def paid(ws):
    rules = noise("pay", "wages", 0.1), noise("tips", "wages", 0.25), noise("age", "ages", 4)
    ws.write(contract({"pay": "int64", "tips": "int64", "age": "int64"}, *rules), ws.csv("pay,tips,age\n1,2,3\n"))
    return ws


def spent(ws):
    return {
        (each["budget"], one["caller"]): one["spent"]
        for each in ws.run("budget", "list", "--json").json
        for one in each["callers"]
    }


@pytest.mark.slow
def test_a_budget_is_spent_by_each_caller_until_it_is_reset(paid):
    assert paid.run("budget", "list").out == "budget ages: 10 epsilon per caller\nbudget wages: 10 epsilon per caller\n"
    assert paid.run("budget", "wages", "--limit", "0.3").out == "budget wages: 0.3 epsilon per caller\n"
    assert [paid.envelope(SUM, *ADA)["budgets"]["wages"] for _ in range(3)] == pytest.approx([0.2, 0.1, 0])
    paid.refuses("query", SUM, *ADA, says="privacy budget `wages` is exhausted for this caller")
    assert paid.rows("SELECT count(*) FROM t", *ADA) == [[1]]
    paid.rows(SUM, "--tenant", "north", "--id", "bo")
    assert "north/ada                        spent 0.3, 0 left" in paid.run("budget", "list").out

    paid.run("budget", "reset", "wages", *ADA)
    assert spent(paid) == {("wages", "north/bo"): 0.1}
    paid.rows(SUM, *ADA)
    assert paid.run("budget", "reset", "wages").out == "budget wages: reset for every caller\n"
    assert spent(paid) == {}
    kinds = [line["outcome"]["kind"] for line in paid.audit() if line["action"] == "budget"]
    assert kinds == ["started", "limited", "started", "reset", "started", "reset"]


def test_each_budget_is_charged_its_largest_epsilon_or_none_is(paid):
    everything = "SELECT sum(pay), avg(tips), sum(age) FROM t"
    for _ in range(2):
        assert paid.envelope(everything)["charges"] == {"ages": 4, "wages": 0.25}
    assert paid.audit()[-1]["charges"] == [["ages", 4], ["wages", 0.25]]
    paid.refuses("query", everything, says="`ages` is exhausted")
    assert spent(paid) == {("ages", "/cli"): 8, ("wages", "/cli"): 0.5}


def test_a_query_that_fails_is_not_refunded_and_explaining_is_free(paid):
    paid.run("query", SUM, "--explain")
    paid.run("query", "SELECT error(sum(pay)::TEXT) FROM t", code=2)
    assert spent(paid) == {("wages", "/cli"): 0.1}
    assert (paid.audit()[-1]["outcome"]["kind"], paid.audit()[-1]["charges"]) == ("failed", [["wages", 0.1]])


@pytest.mark.slow
def test_no_two_callers_share_a_purse_and_none_gets_a_new_one_each_time(paid):
    for tenant, name in [("a/b", "c"), ("a", "b/c"), ("a", "b%2Fc"), ("a", "\udcff"), ("a", "\x1f")] * 2:
        paid.rows(SUM, "--tenant", tenant, "--id", name)
    assert list(spent(paid).values()) == [0.2] * 5


@pytest.mark.slow
def test_forty_processes_racing_for_the_last_epsilon_never_overspend(paid):
    paid.run("budget", "wages", "--limit", "0.7")
    racers = [paid.start("--threads", "1", "query", SUM, "--json") for _ in range(40)]
    answers = [json.loads(racer.communicate()[0]) for racer in racers]
    assert sorted(racer.returncode for racer in racers) == [0] * 7 + [1] * 33
    assert sum(each.get("error", {}).get("kind") == "BudgetExhausted" for each in answers) == 33
    assert spent(paid) == {("wages", "/cli"): pytest.approx(0.7)}
    paid.run("audit", "verify")


def test_the_first_charge_migrates_a_ledger_of_format_1(paid):
    # This leaves a file of the new layout, as a crash during an earlier migration would.
    paid.rows(SUM, "--tenant", "south")
    before = {("wages", f"north/{name}"): 0.5 for name in ("ada", *range(50))}
    ledger = {"format": 1, "limits": {"wages": 0.6}, "spent": {"\x1f".join(key): each for key, each in before.items()}}
    body = json.dumps(ledger, indent=2).removesuffix("\n}")
    head = paid.root / "_peql/budgets.json"
    head.write_text(f'{body},\n  "checksum": "{sha256(body)}"\n}}\n')
    head.chmod(0o600)
    assert spent(paid) == before
    paid.rows(SUM, *ADA)
    assert spent(paid) == before | {("wages", "north/ada"): 0.6}
    assert json.loads(head.read_text()).keys() == {"format", "limits", "shards", "checksum"}
    assert head.with_suffix("").stat().st_mode & 0o077 == 0
    assert "exhausted" in paid.run("query", SUM, *ADA, code=1).err


@pytest.mark.parametrize("part", ["budgets", "budgets.json"])
def test_a_ledger_that_has_lost_a_part_stops_every_charge(paid, part):
    paid.rows(SUM)
    (paid.root / "_peql" / part).rename(paid.folder / part)
    paid.fails("query", SUM, says=f"`{part}` beside it is missing")


def test_stray_files_are_no_part_of_the_ledger(paid):
    paid.rows(SUM)
    before = spent(paid)
    for name in ".DS_Store", "0001.json.bak":
        (paid.root / "_peql/budgets" / name).write_text("stray")
    assert spent(paid) == before


def test_a_damaged_ledger_stops_every_charge(paid):
    paid.rows(SUM)
    (ledger,) = paid.root.glob("_peql/budgets/*.json")
    ledger.write_text(ledger.read_text().replace("0.1", "0.0"))
    paid.fails("query", SUM, says=f"{ledger.name}` is damaged")


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["wages"], "budget NAME --limit"),
        (["wages", "--limit=-1"], "not negative"),
        (["wages", "--limit", "nan"], "finite"),
        (["a\nb", "--limit", "1"], "on one line"),
        (["reset", "wage"], "did you mean `wages`"),
        (["reset", "wages", "--id", "ada"], "both --tenant and --id"),
    ],
)
@pytest.mark.slow
def test_misuse(paid, words, says):
    paid.fails("budget", *words, says=says)


def test_a_budget_may_be_named_like_a_verb(ws):
    ws.run("budget", "list", "--limit", "2")
    assert ws.run("budget", "list").out == "budget list: 2 epsilon per caller\n"


GROUPED = "SELECT status, count(*) FROM t GROUP BY 1"
BO = ("--tenant", "north", "--id", "bo")


@pytest.fixture
def shared(ws):
    ws.write(contract(COLUMNS, private(epsilon=1, delta=4e-6)), ws.parquet(orders()))
    return ws


def left(ws, *flags):
    (balance,) = ws.run("budget", "left", "--json", *flags).json
    return balance["remaining"], balance["delta_remaining"]


def test_a_tenant_shares_a_private_budget_and_its_delta(shared):
    shared.rows(GROUPED, *ADA)
    envelope = shared.envelope(GROUPED, *BO)
    assert (envelope["budgets"], envelope["delta_budgets"]) == ({"partners": 8}, {"partners": pytest.approx(2e-6)})
    assert (shared.audit()[-1]["charges"], shared.audit()[-1]["delta_charges"]) == (
        [["partners", 1]],
        [["partners", 4e-6]],
    )
    says = "`partners` is exhausted for this tenant: the query costs 4e-06 delta, and 2e-06 is left"
    shared.refuses("query", GROUPED, "--tenant", "north", "--id", "new", says=says)
    # A total has no groups to select, and so costs no delta.
    shared.rows("SELECT count(*) FROM t", *ADA)
    assert (left(shared, *BO), left(shared, "--tenant", "south")) == ((7, pytest.approx(2e-6)), (10, 1e-5))
    assert shared.run("budget", "list").out == (
        "budget partners: 10 epsilon and 1e-05 delta per tenant\n"
        "  north                            spent 3, 7 left; of delta, 8e-06, 2e-06 left\n"
    )
    shared.fails("budget", "reset", "partners", *ADA, says="for a tenant, not for one id")
    shared.rows(GROUPED, "--tenant", "northern")
    shared.run("budget", "reset", "partners", "--tenant", "north")
    assert spent(shared) == {("partners", "northern"): 1}


def test_changing_who_holds_a_budget_refunds_nothing(shared):
    shared.run("budget", "partners", "--delta", "1")
    shared.rows(GROUPED, *ADA)
    assert (
        shared.run("budget", "partners", "--per", "caller").out
        == "budget partners: 10 epsilon and 1 delta per caller\n"
    )
    for caller in ADA, ADA, BO:
        shared.rows(GROUPED, *caller)
    assert [left(shared, *caller)[0] for caller in (ADA, BO)] == [7, 8]
    assert "what their tenant spent" in shared.run("budget", "reset", "partners", *BO).err
    shared.run("budget", "partners", "--per", "tenant")
    assert spent(shared) == {("partners", "north"): 3}


def test_noise_can_be_charged_to_the_tenant_too(paid):
    paid.run("budget", "wages", "--limit", "0.1", "--per", "tenant")
    paid.rows(SUM, *ADA)
    paid.refuses("query", SUM, *BO, says="exhausted for this tenant")


def test_once_private_draws_on_a_budget_the_tenant_holds_it_for_noise_too(paid):
    paid.run("budget", "ages", "--limit", "9")
    for caller in ADA, BO:
        paid.rows("SELECT sum(age) FROM t", *caller)
    shape = private(epsilon=1, budget="ages")
    paid.write(contract(COLUMNS, shape, name="u", binding={"parquet": "u/"}), paid.parquet(orders()))
    assert paid.run("budget", "left", "--json", *ADA).json[0]["remaining"] == 1
    paid.rows("SELECT count(*) FROM u", *ADA)
    assert spent(paid) == {("ages", "north"): 9}
    paid.refuses("query", "SELECT sum(age) FROM t", "--tenant", "north", "--id", "new", says="for this tenant")


def test_a_caller_cannot_bring_a_renewal_forward(shared):
    assert shared.run("budget", "partners", "--limit", "1", "--renew", "month").out.endswith("per tenant, each month\n")
    shared.rows(GROUPED)
    (balance,) = shared.run("budget", "left", "--json").json
    assert balance["renews_at"].endswith("-01T00:00:00Z")
    shared.refuses("query", GROUPED, "--now", "2999-01-01T00:00:00Z", says=f"0 is left until {balance['renews_at']}")


def test_asking_what_a_query_would_cost_is_free(shared):
    lines = shared.run("query", GROUPED, "--cost").out.splitlines()
    assert lines[0] == "budget partners: costs 1 epsilon and 4e-06 delta, and would leave 9 epsilon and 6e-06 delta"
    cost, envelope = shared.run("query", GROUPED, "--cost", "--json").json, shared.envelope(GROUPED)
    assert cost == {key: envelope[key] for key in cost}
    assert shared.run("query", "SELECT 1", "--cost").out == "this query spends no privacy budget\n"


def test_a_caller_is_not_told_of_budgets_that_they_cannot_spend(ws):
    ws.write(contract(COLUMNS, private(unless="ctx.tier == 'staff'"), owner="north"), ws.parquet(orders()))
    for flags in ("--tenant", "south"), ("--tenant", "north", "--tier", "staff"):
        assert ws.run("budget", "left", "--json", *flags).json == []


@pytest.mark.parametrize("flags", [("--per", "team"), ("--renew", "year"), ("--delta", "-1"), ("--delta", "nan")])
def test_wrong_terms_change_nothing(shared, flags):
    shared.fails("budget", "partners", *flags)
