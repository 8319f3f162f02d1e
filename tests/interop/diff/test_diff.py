"""`stipule diff`."""

import copy
import json
import random

import pyarrow as pa
import pytest

import stipule
from support import ORDERS, ORDERS_CSV, REPO, contract, rule
from support.private import private

NEITHER, BREAKS, WIDENS, BOTH = (False, False), (True, False), (False, True), (True, True)


def shape(name, operator, params, **keys):
    return {"id": name, "op": "shape", "operator": operator, "params": params, **keys}


BASE = contract(
    {"id": "int64", "email": "utf8", "name": "utf8", "pay": "float64", "age": "int16"},
    rule("purpose", "decide", "ctx.purpose != 'ads'"),
    rule("own", "admit", "row.team == ctx.other.team && row.other.ok"),
    rule("adult", "assert", "row.age >= 18", on_fail="drop"),
    rule("paid", "assert", "row.fee > 0", on_fail="deny", on_null="pass"),
    rule("mask", "transform", "redact(row.email)", column="email"),
    rule("some", "guarantee", "dataset.row_count > dataset.other.least", on_fail="deny"),
    shape("part", "sample", {"fraction": 0.5, "key": "id"}, unless="ctx.tier == 'full'"),
    shape("crowd", "suppress", {"k": 5, "entity": "id", "aggregates_only": False}),
    shape("blur", "noise", {"sensitivity": 10, "epsilon": 1, "budget": "b", "at": "row"}, column="pay"),
    owner="acme",
    keys={"primary": ["id"], "foreign": [{"columns": ["team"], "references": "teams"}]},
    extensions={"ctx": {"team": "utf8"}, "row": {"ok": "bool"}, "dataset": {"least": "int64"}},
    enrich=[{"field": "ok", "expr": "row.id > 0"}],
    dataset_other=[{"field": "least", "value": 3}],
    residency={"jurisdictions": ["KE", "EU"]},
)
GONE = object()


def edited(path, value, document=BASE):
    """A list's item goes by its id, name or field; one that is not there is added."""
    document = holder = copy.deepcopy(document)
    *steps, last = path.split(".")

    def place(key):
        if isinstance(holder, dict):
            return key
        names = [each.get("id") or each.get("name") or each["field"] for each in holder]
        if key not in names:
            holder.append(None)
        return [*names, key].index(key)

    for step in steps:
        holder = holder[place(step)]
    if value is GONE:
        del holder[place(last)]
    else:
        holder[place(last)] = value
    return document


def compare(old, new, **options):
    for key in ("old_parents", "new_parents"):
        options[key] = [json.dumps(each) for each in options.get(key, ())]
    return stipule.diff_contracts(json.dumps(old), json.dumps(new), **options)


def effect(report):
    return report["breaks"], report["widens"]


# An edit, its effect, and the effect of undoing it.
EDITS = [
    ("contract", "u", BOTH, BOTH),
    ("owner", "globex", BOTH, BOTH),
    ("owner", GONE, WIDENS, BOTH),
    ("description", "Staff", NEITHER, NEITHER),
    ("binding.parquet", "data/secret/", WIDENS, WIDENS),
    ("binding.partitioned_by", ["team"], NEITHER, NEITHER),
    ("expose.name", GONE, BREAKS, WIDENS),
    ("expose.name.name", "Name", BREAKS, BREAKS),
    ("expose.id.type", "utf8", BREAKS, BREAKS),
    ("expose.age.type", "int64", BOTH, BREAKS),
    ("expose", BASE["expose"][::-1], BREAKS, BREAKS),
    *((f"rules.{each['id']}", GONE, WIDENS, BREAKS if each["id"] == "own" else NEITHER) for each in BASE["rules"]),
    ("rules.purpose.expr", "ctx.purpose != 'spam'", WIDENS, WIDENS),
    ("rules.purpose.expr", "ctx.clearance > 1 && (ctx.purpose != 'ads')", NEITHER, WIDENS),
    ("rules.purpose.expr", "ctx.purpose != 'ads' || ctx.clearance > 1", WIDENS, WIDENS),
    ("rules.purpose.message", "No", NEITHER, NEITHER),
    ("rules.purpose.op", "admit", WIDENS, WIDENS),
    ("rules.own.expr", "row.other.ok", WIDENS, BREAKS),
    ("rules.own.id", "mine", NEITHER, NEITHER),
    ("rules.adult.expr", "row.age >= 18.0", WIDENS, WIDENS),
    ("rules.adult.on_fail", "report", WIDENS, NEITHER),
    ("rules.adult.on_fail", "deny", NEITHER, WIDENS),
    ("rules.adult.on_null", "pass", WIDENS, NEITHER),
    ("rules.paid.expr", "row.fee > 0 && row.fee < 9", NEITHER, WIDENS),
    ("rules.paid.expr", "row.fee > 0 && row.age > 0", NEITHER, WIDENS),
    ("rules.adult.expr", "row.age >= 18 && row.pay > 9", WIDENS, WIDENS),
    ("rules.new", rule("new", "admit", "row.pay > 9"), WIDENS, WIDENS),
    ("rules.new", rule("new", "assert", "row.pay > 9", on_fail="drop"), WIDENS, WIDENS),
    ("rules.new", rule("new", "assert", "row.pay > 9", on_fail="report"), NEITHER, WIDENS),
    ("rules.new", shape("new", "sample", {"fraction": 0.5, "key": "pay"}), WIDENS, WIDENS),
    ("binding.partitioned_by", ["pay"], WIDENS, NEITHER),
    ("rules.new", rule("new", "transform", "row.age / 1000", column="age"), WIDENS, WIDENS),
    ("rules.mask.expr", "partial(row.email, 4)", WIDENS, WIDENS),
    ("rules.mask.column", "name", WIDENS, WIDENS),
    ("rules.new", rule("new", "transform", "redact(row.name)", column="name"), NEITHER, WIDENS),
    ("rules.new", rule("new", "transform", "row.email", column="name"), WIDENS, WIDENS),
    ("rules.new", rule("new", "transform", "scramble(row.name)", column="name"), WIDENS, WIDENS),
    ("rules.new", rule("new", "transform", "row.pay * 1e9", column="pay"), WIDENS, WIDENS),
    ("rules.some.on_fail", "annotate", WIDENS, NEITHER),
    ("rules.part.params.fraction", 0.51, WIDENS, NEITHER),
    ("rules.part.params.key", "age", WIDENS, WIDENS),
    ("rules.part.unless", GONE, NEITHER, WIDENS),
    ("rules.part.unless", "ctx.tier != ''", WIDENS, WIDENS),
    ("rules.part.unless", "ctx.tier == 'full' && ctx.clearance > 1", NEITHER, WIDENS),
    ("rules.crowd.params.k", 10, NEITHER, WIDENS),
    ("rules.crowd.params.entity", GONE, WIDENS, NEITHER),
    ("rules.crowd.params.entity", "email", WIDENS, WIDENS),
    ("rules.crowd.params.aggregates_only", True, BREAKS, WIDENS),
    ("rules.crowd.params.aggregates_only", GONE, BREAKS, WIDENS),
    ("rules.blur.params.epsilon", 1.5, WIDENS, NEITHER),
    ("rules.blur.params.sensitivity", 9, WIDENS, NEITHER),
    ("rules.blur.params.budget", "fresh", WIDENS, WIDENS),
    ("rules.blur.params.at", GONE, BOTH, WIDENS),
    ("rules.blur.column", "age", WIDENS, WIDENS),
    ("rules.new", shape("new", "noise", {"sensitivity": 1, "epsilon": 1, "budget": "b"}, column="age"), BREAKS, WIDENS),
    ("keys.primary", ["id", "age"], WIDENS, WIDENS),
    ("keys.unique", [["email"]], NEITHER, WIDENS),
    ("keys.foreign", [{"columns": ["team"], "references": "others"}], WIDENS, WIDENS),
    ("extensions.ctx.team", "bytes", BOTH, BOTH),
    ("extensions.ctx.site", "utf8", BREAKS, NEITHER),
    ("enrich.ok.expr", "true", WIDENS, WIDENS),
    ("dataset_other.least.value", 0, WIDENS, WIDENS),
    ("residency.jurisdictions", ["KE"], NEITHER, WIDENS),
    ("residency.approved_output_may_leave", True, WIDENS, NEITHER),
    ("residency", GONE, NEITHER, WIDENS),
]


@pytest.mark.parametrize(("path", "value", "forward", "backward"), EDITS, ids=[each[0] for each in EDITS])
def test_an_edit_and_its_undoing(path, value, forward, backward):
    reports = compare(BASE, edited(path, value)), compare(edited(path, value), BASE)
    assert [(effect(each), bool(each["changes"])) for each in reports] == [(forward, True), (backward, True)]


@pytest.mark.parametrize(
    ("old", "more"),
    [("has(row.email) && row.id > 0", "is_email(row.email)"), ("row.other.ok", "row.other.adult")],
)
def test_one_more_condition_tightens_a_rule_that_nulls_pass(old, more):
    before, after = (edited("rules.paid.expr", each) for each in (old, f"{old} && {more}"))
    assert [effect(compare(before, after)), effect(compare(after, before))] == [NEITHER, WIDENS]


PRIVATE = contract(
    {"id": "int64", "team": "utf8", "pay": "int64"},
    private(entity="id", epsilon=1, bounds={"pay": [0, 9]}, public_groups={"team": ["a"]}),
    rule("fresh", "guarantee", "dataset.row_count > 0", on_fail="annotate"),
)


@pytest.mark.parametrize(
    ("path", "value", "forward", "backward"),
    [
        ("p", GONE, WIDENS, BREAKS),
        ("p.unless", "ctx.tier == 'staff'", WIDENS, BREAKS),
        ("p.params.epsilon", 2, WIDENS, NEITHER),
        ("p.params.delta", 1e-5, WIDENS, NEITHER),
        ("p.params.delta", 0, BREAKS, WIDENS),
        ("p.params.entity", "pay", WIDENS, WIDENS),
        ("p.params.budget", "fresh", WIDENS, WIDENS),
        ("p.params.max_groups", 9, NEITHER, NEITHER),
        ("p.params.max_rows", 9, NEITHER, NEITHER),
        ("p.params.bounds.pay", [0, 99], NEITHER, NEITHER),
        ("p.params.bounds", GONE, BREAKS, NEITHER),
        ("p.params.public_groups.team", ["b", "a"], WIDENS, BREAKS),
        ("p", shape("p", "suppress", {"k": 1000}), BOTH, BOTH),
        ("q", private("q", entity="id", public_groups={"team": ["b"]}), BOTH, WIDENS),
        ("fresh.on_fail", "deny", WIDENS, WIDENS),
        ("new", rule("new", "guarantee", "dataset.pay.max < 5", on_fail="deny"), WIDENS, WIDENS),
    ],
)
def test_an_edit_to_a_private_contract_and_its_undoing(path, value, forward, backward):
    after = edited(f"rules.{path}", value, PRIVATE)
    reports = compare(PRIVATE, after), compare(after, PRIVATE)
    assert [(effect(each), bool(each["changes"])) for each in reports] == [(forward, True), (backward, True)]


def test_an_enriched_field_may_give_away_a_value_with_noise():
    rich = edited("enrich.ok.expr", "row.pay > 9", edited("rules.own", GONE))
    assert effect(compare(rich, edited("rules.new", rule("new", "admit", "row.other.ok"), rich))) == WIDENS


def test_exempting_fewer_from_aggregates_breaks_the_others():
    only = edited("rules.crowd.params.aggregates_only", True)
    wide, narrow = (
        edited("rules.crowd.unless", f"ctx.tenant == 'x'{more}", only) for more in ("", " && ctx.id == 'a'")
    )
    assert (effect(compare(wide, narrow)), effect(compare(narrow, wide))) == (BREAKS, WIDENS)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("version", "2.0.0"),
        ("rules", BASE["rules"][::-1]),
        ("rules.own.expr", "(row.other.ok) && row.TEAM==ctx.other.team // as before"),
        ("rules.purpose.expr", 'ctx.purpose != "ads"'),
        ("rules.adult.on_null", "fail"),
        ("rules.blur.params.epsilon", 1.0),
        ("expose.email.type", "string"),
    ],
)
def test_another_spelling_is_no_change(path, value):
    assert compare(BASE, edited(path, value))["changes"] == []


def test_text_and_exit_codes(ws):
    def diff(document, code):
        return ws.run("diff", ws.document(BASE), ws.document(document), code=code).out

    assert diff(BASE, 0) == "t@1.0.0 to t@1.0.0: no change\n"
    assert "is gone" in diff(edited("expose.name", GONE), 1)
    assert "`k` changed from `5` to `2`" in diff(edited("rules.crowd.params.k", 2), 3)
    assert diff(edited("expose.name", GONE, edited("rules.own", GONE, edited("description", "Staff"))), 4) == (
        "t@1.0.0 to t@1.0.0: 3 changes\n"
        "\nbreaks consumers:\n  column `name`: is gone\n"
        "\nmay widen access or weaken privacy:\n  admit `own`: removed\n"
        "\nneither:\n  description: changed\n"
    )
    assert list(ws.root.iterdir()) == []


@pytest.mark.parametrize(
    ("document", "says"),
    [
        (edited("rules.own.expr", "row.a and row.b"), "write `&&`"),
        (edited("rules.new", rule("own", "admit", "true")), "DuplicateRuleId"),
        (edited("expose.id.type", "integer"), "BadType"),
        (edited("rule", []), "did you mean `rules`"),
        ({"contract": "c", "version": 1, "inherits": "p"}, "--parent"),
        ({"contract": "c", "version": 1, "inherits": "c"}, "its own ancestor"),
    ],
)
def test_a_faulty_contract_is_an_error(ws, document, says):
    ws.fails("diff", ws.document(BASE), ws.document(document), says=says)


def test_registered_versions(orders):
    second = edited("rules.mask", GONE, ORDERS) | {"version": 2}
    orders.register(second, orders.inputs / "orders.csv")
    report = orders.run("diff", "sales/orders@1", "sales/orders", "--json", code=3).json
    assert (report["old"], report["new"]) == ("sales/orders@1.0.0", "sales/orders@2.0.0")
    assert report["changes"] == [{"subject": "transform `mask`", "change": "removed", "breaks": False, "widens": True}]
    orders.run("diff", "sales/orders", orders.document(ORDERS))
    orders.fails("diff", "sales/order", "sales/orders", says="did you mean `sales/orders`")
    orders.fails("diff", "sales/orders@3", "sales/orders", says="3")
    versions = stipule.Registered("sales/orders", 1), stipule.Registered("sales/orders")
    assert stipule.diff_contracts(*versions, engine=stipule.Engine(orders.root)) == report


def test_inheritance(orders):
    child = {
        "contract": "c",
        "version": 1,
        "inherits": "sales/orders",
        "rules": [rule("few", "admit", "row.amount > 9")],
    }
    same = orders.document(child)
    orders.register(child, orders.inputs / "orders.csv")
    orders.run("diff", "c", same)
    assert (
        "`own`: removed"
        in orders.run("diff", "c", same, "--new-parent", orders.document(edited("rules.own", GONE, ORDERS)), code=3).out
    )
    # A mask in the parent is harmless by itself, but the child's admit now sees it.
    masked = edited("rules.flat", rule("flat", "transform", "10.0", column="amount"), ORDERS)
    assert effect(compare(ORDERS, masked)) == NEITHER
    assert (
        "sees `amount` through other" in orders.run("diff", "c", same, "--parent", orders.document(masked), code=3).out
    )
    flattened = ORDERS | {"contract": "c", "rules": ORDERS["rules"] + child["rules"]}
    assert compare(child, flattened, old_parents=[ORDERS])["changes"] == []
    orders.fails("diff", "c", "c", "--parent", orders.document(masked), says="no contract file here inherits")


def test_another_version_of_a_function(ws):
    def register(version):
        manifest = ws.document({"name": "passes_luhn", "version": version, "signatures": ["(string) -> bool"]})
        ws.run("function", "register", REPO / "examples/functions/luhn.wat", "--manifest", manifest, "--owner", "acme")

    document = contract({"card": "utf8"}, rule("real", "admit", "passes_luhn(row.card)"), owner="acme")
    rows = ws.csv("card\n059\n058\n")
    register(1)
    ws.register(document, rows)
    ws.run("diff", "t", ws.document(document))
    register(2)
    report = ws.run("diff", "t", ws.document(document), "--data", rows, *caller(ws, "acme"), "--json", code=3).json
    assert report["changes"][0]["change"] == "calls another version of the function `passes_luhn`"
    assert (report["callers"][0]["old"]["rows"], report["callers"][0]["new"]["rows"]) == (1, 1)


def caller(ws, tenant, purpose="work"):
    return "--caller", ws.document({"id": "ada", "tenant": tenant, "purpose": purpose})


def cells(gained=0, lost=0, changed=0):
    return {"gained": gained, "lost": lost, "changed": changed}


@pytest.mark.slow
def test_rows_are_counted_one_by_one(orders):
    swapped = edited("rules.own.expr", "ctx.tenant == 'acme' || row.id in [2, 3]", edited("rules.no_ads", GONE, ORDERS))
    words = "diff", "sales/orders", orders.document(swapped), "--data", orders.csv(ORDERS_CSV)
    callers = *caller(orders, "acme"), *caller(orders, "globex"), *caller(orders, "acme", "ads")
    before = orders.snapshot(), orders.audit()
    owner, supplier, advertiser = orders.run(*words, *callers, "--json", code=3).json["callers"]
    assert (orders.snapshot(), orders.audit()) == before
    assert (owner["rows"], owner["cells"], owner["columns"]) == ({"gained": 0, "lost": 0}, cells(), {})
    # The totals are the same, and the rows are not.
    assert (supplier["old"]["rows"], supplier["new"]["rows"], supplier["rows"]) == (2, 2, {"gained": 1, "lost": 1})
    assert supplier["columns"] == {"id": cells(1, 1), "email": cells(0, 1), "amount": cells(1, 1)}
    assert (advertiser["old"]["refusal"], advertiser["cells"]) == ("denied by `sales/orders` rule `no_ads`", cells(8))
    text = orders.run(*words, *callers, code=3).out
    assert "  rows: 1 gained, 1 lost (2 before, 2 now)\n  cells: 2 gained, 3 lost\n    id: 1 gained, 1 lost\n" in text
    orders.fails(*words, says="go together")


PLAIN = contract({"name": "utf8", "pay": "float64"})
ROWS = pa.table({"name": ["Ada", "Bo", None, "Ada"], "pay": [1.0, 2.0, 3.0, 1.0], "team": ["a", "b", "a", "a"]})
NOISE = {"sensitivity": 1, "epsilon": 1, "budget": "b"}


def having(*rules, **keys):
    return PLAIN | {"rules": list(rules), **keys}


def masking(expr):
    return having(rule("mask", "transform", expr, column="name"))


@pytest.mark.parametrize(
    ("old", "new", "columns"),
    [
        (PLAIN, masking("redact(row.name)"), {"name": cells(lost=3)}),
        (masking("row.pay > 1 ? row.name : redact(row.name)"), PLAIN, {"name": cells(gained=2)}),
        (masking("redact(row.name)"), masking("partial(row.name, 2)"), {"name": cells(changed=2)}),
        (masking("pseudonym(row.name)"), masking("pseudonym(row.name)") | {"version": 2}, {}),
        (PLAIN, edited("expose.team", {"name": "team", "type": "utf8"}, PLAIN), {"team": cells(gained=4)}),
        (
            PLAIN,
            edited("binding.partitioned_by", ["team"], having(rule("a", "admit", "row.team == 'a'"))),
            {"name": cells(lost=1), "pay": cells(lost=1)},
        ),
        (having(shape("s", "noise", NOISE | {"at": "row"}, column="pay")), PLAIN, {"pay": cells(gained=4)}),
        (PLAIN, having(shape("s", "noise", NOISE, column="pay")), {"pay": cells(lost=4)}),
        (having(private(entity="team")), PLAIN, {"name": cells(3), "pay": cells(4)}),
        (
            having(shape("s", "suppress", {"k": 2, "entity": "team", "aggregates_only": True})),
            PLAIN,
            {"name": cells(3), "pay": cells(4)},
        ),
        (
            having(shape("s", "suppress", {"k": 5, "aggregates_only": False})),
            having(shape("s", "suppress", {"k": 4, "aggregates_only": False})),
            {"name": cells(3), "pay": cells(4)},
        ),
        (
            PLAIN,
            having(rule("a", "admit", "ctx.other.on"), extensions={"ctx": {"on": "bool"}}),
            {"name": cells(lost=3), "pay": cells(lost=4)},
        ),
        (PLAIN, having(keys={"primary": ["name"], "foreign": [{"columns": ["team"], "references": "teams"}]}), {}),
    ],
)
@pytest.mark.slow
def test_cells(old, new, columns):
    (counted,) = compare(old, new, data=ROWS, callers=[stipule.Caller("ada", "work", "")])["callers"]
    assert counted["columns"] == columns


def test_each_version_reads_csv_in_its_own_types(ws):
    old, new = (ws.document(contract({"zip": kind})) for kind in ("int64", "utf8"))
    report = ws.run("diff", old, new, "--data", ws.csv("zip\n00420\n7\n"), *caller(ws, "a"), "--json", code=1).json
    assert report["callers"][0]["cells"] == cells(changed=1)


@pytest.mark.parametrize(
    ("old", "new", "value", "counts"),
    [
        ("utf8", contract({"x": "utf8"}, rule("m", "transform", "redact(row.x)", column="x")), "10420", cells(lost=1)),
        ("uint8", contract({"x": "uint16"}), "300", cells(gained=1)),
        ("decimal(4,2)", contract({"x": "decimal(9,2)"}), "1234.50", cells(gained=1)),
    ],
)
def test_csv_is_read_in_types_that_suit_both_versions(ws, old, new, value, counts):
    documents = ws.document(contract({"x": old})), ws.document(new)
    words = "--data", ws.csv(f"x\n{value}\n"), *caller(ws, "a"), "--json"
    assert ws.run("diff", *documents, *words, code=(0, 4)).json["callers"][0]["cells"] == counts


@pytest.mark.slow
def test_the_counts_are_those_of_real_queries(ws):
    chance = random.Random(3)
    count = 30_000
    rows = pa.table(
        {
            "id": range(count),
            "name": [chance.choice(["x", "yy", None]) for _ in range(count)],
            "n": [chance.randrange(9) for _ in range(count)],
        }
    )
    choices = [
        rule("a", "admit", "row.n % 2 == 0"),
        rule("b", "admit", "row.name != ctx.tenant"),
        rule("c", "assert", "row.n > 2", on_fail="drop"),
        rule("d", "transform", "row.n < 5 ? row.name : null", column="name"),
        shape("e", "sample", {"fraction": 0.6, "key": "id"}),
    ]
    engine, asker = stipule.Engine(ws.root), stipule.Caller("ada", "work", "x")
    for _ in range(4):
        documents, seen = [], []
        for binding in ({}, {"partitioned_by": ["n"]}):
            document = contract({"id": "int64", "name": "utf8"}, *chance.sample(choices, 2))
            with engine.begin_write(contract=json.dumps(document), schema=rows, on_violation="warn") as writer:
                writer.write_part(rows)
            seen.append(engine.view("t", asker).read_all().to_pylist())
            documents.append(document | {"binding": document["binding"] | binding})
        ids = [{row["id"] for row in each} for each in seen]
        values = [{(row["id"], key) for row in each for key in row if row[key] is not None} for each in seen]
        (counted,) = compare(*documents, data=rows, callers=[asker])["callers"]
        assert counted["rows"] == {"gained": len(ids[1] - ids[0]), "lost": len(ids[0] - ids[1])}
        assert counted["cells"] == cells(len(values[1] - values[0]), len(values[0] - values[1]))
