"""Writes format-1/: a little of everything that users store, and the answers that commit 5511bd1 gives about it.

The result is committed, and is never made again: its worth is that the release wrote it. A later format gets a folder
and a script of its own. This one ran at that commit, as

    ./dev exec sh -c 'PYTHONPATH=$PYTHONPATH:.:tests python tests/released/make_format_1.py'

Every row is invented, and the keys and tokens in the result guard nothing else.
"""

import itertools
import json
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import yaml

import stipule
from bench.s3_server import run_minio
from stipule.editing import Edit, Session
from support import REPO, Workspace, rule
from support.released import BUCKET, ask
from support.serving import token_for

OUTPUT = Path(__file__).with_name("format-1")
WARN = ("--on-violation", "warn")
OWN_ROWS = rule("own", "admit", "ctx.tenant == 'acme' || row.supplier == ctx.tenant")
VERDICT = ("valid", "breached", "row_count", "failures", "guarantees", "data_hash")
SHOWN = ("contract", "version", "versions", "document", "row_schema")


def document(name, folder, columns, *rules, **keys):
    return {
        "contract": name,
        "version": 1,
        "owner": "acme",
        "binding": {"parquet": f"data/{folder}/"},
        "expose": [{"name": column, "type": kind} for column, kind in columns.items()],
        "rules": list(rules),
        **keys,
    }


def child(name, parent, *rules, **keys):
    return {"contract": name, "version": 1, "inherits": parent, "rules": list(rules), **keys}


def mask(column, expr):
    return rule(f"mask_{column}", "transform", expr, column=column)


def shape(operator, params, **keys):
    return {"id": operator, "op": "shape", "operator": operator, "params": params, **keys}


def only(keys, answer):
    if isinstance(answer, list):
        return [only(keys, each) for each in answer]
    return {key: answer[key] for key in keys if key in answer}


class Maker:
    def __init__(self, ws, output):
        self.ws, self.output = ws, output
        self.questions = defaultdict(list)
        self.tokens = {}

    def command(self, topic, *words, keep=None):
        self.questions[topic].append({"command": list(words), "keep": keep})

    def query(self, topic, sql, *tenants, flags=()):
        for tenant in tenants:
            self.command(topic, "query", sql, "--tenant", tenant, *flags)

    def table(self, topic, name, *tenants):
        self.query(topic, f'FROM "{name}" ORDER BY id', "acme", *tenants)
        self.command(topic, "validate", name, keep=VERDICT)

    def served(self, topic, token, sql):
        self.questions[topic].append({"token": token, "sql": sql})

    def publish(self, name, *tenants):
        for tenant in tenants:
            self.ws.run("publish", name, "--to", tenant)

    def shop(self):
        ws = self.ws
        people = ws.csv("id,email,name\n1,ada@example.org,Ada\n2,bo@example.org,Bo\n3,,Cy\n")
        customers = document(
            "shop/customers",
            "customers",
            {"id": "int64", "email": "utf8", "name": "utf8"},
            mask("email", "pseudonym(row.email)"),
            keys={"primary": ["id"], "unique": [["email"]]},
        )
        ws.write(customers, people)
        ws.register(
            customers | {"version": 2, "rules": [*customers["rules"], mask("name", "redact(row.name)")]}, people
        )
        self.publish("shop/customers", "public")

        orders = document(
            "shop/orders",
            "orders",
            {"id": "int64", "customer": "int64", "day": "date32", "amount": "decimal(9,2)", "note": "utf8"},
            rule("no_ads", "decide", "ctx.purpose != 'ads'"),
            OWN_ROWS,
            rule("positive", "assert", "row.amount > 0", on_fail="drop"),
            rule("noted", "assert", "has(row.note)", on_fail="report"),
            mask("note", "ctx.tenant == 'acme' ? row.note : hash_sha256(row.note)"),
            rule("some_rows", "guarantee", "dataset.row_count > 2", on_fail="deny"),
            binding={"parquet": "data/orders/", "partitioned_by": ["day"]},
            keys={"primary": ["id"], "foreign": [{"columns": ["customer"], "references": "shop/customers"}]},
        )
        header, money = "id,customer,supplier,day,amount,note", ("--type", "amount=decimal(9,2)")
        first = "1,1,north,2030-01-01,40.00,gift\n2,2,south,2030-01-01,15.50,\n3,1,north,2030-01-02,-2.00,refund\n"
        ws.write(orders, ws.csv(f"{header}\n{first}"), *money, *WARN)
        second = "4,3,,2030-01-02,7.25,walk-in\n5,2,north,2030-01-03,9.99,late\n6,2,south,2030-01-03,1.00,mistake\n"
        ws.write("shop/orders", ws.csv(f"{header}\n{second}"), "--append")
        ws.run("delete", "shop/orders", "--where", "row.id == 6")
        wider = orders | {"version": "1.1.0", "expose": [*orders["expose"], {"name": "rush", "type": "bool"}]}
        third = ws.csv(f"{header},rush\n7,1,south,2030-01-03,20.00,boxed,true\n")
        ws.write(wider, third, "--append", *money)
        self.publish("shop/orders", "north", "south", "west")
        ws.run("publish", "shop/orders", "--to", "west", "--revoke")
        large = child("shop/large_orders", "shop/orders", rule("large", "admit", "row.amount > 10"))
        ws.register(large | {"expose": [wider["expose"][0], wider["expose"][3]]}, third, *money)
        self.publish("shop/large_orders", "south")

        self.table("contracts", "shop/customers", "west")
        self.table("contracts", "shop/orders", "north", "south", "west")
        self.table("contracts", "shop/large_orders", "north", "south")
        self.query("contracts", 'FROM "shop/orders"', "north", flags=("--purpose", "ads"))
        self.query("contracts", """SELECT id FROM "shop/orders" WHERE day = '2030-01-03' ORDER BY id""", "acme")
        for version in ("1.0.0", "2.0.0"):
            self.command("contracts", "show", "shop/customers", "--version", version, keep=SHOWN)

        luhn = REPO / "examples/functions/luhn.wat"
        ws.run("function", "register", luhn, "--manifest", luhn.with_suffix(".yaml"), "--owner", "acme")
        real = rule("real", "assert", "passes_luhn(row.card)", on_fail="drop")
        cards = document(
            "shop/cards", "cards", {"id": "int64", "card": "utf8"}, real, mask("card", "partial(row.card, 2)")
        )
        ws.write(cards, ws.parquet({"id": [1, 2, 3], "card": ["00018", "00019", "00026"]}), *WARN)
        self.table("contracts", "shop/cards")

    def foreign(self):
        for folder in ("foreign", "foreign_changed"):
            for year, ids in ((2029, [1, 2]), (2030, [3, -4])):
                rows = {"id": ids, "label": [f"item {each}" for each in ids]}
                sample = self.ws.parquet(rows, f"data/{folder}/year={year}/part-0.parquet")
            columns = {"id": "int64", "label": "utf8", "year": "int64"}
            positive = rule("positive", "assert", "row.id > 0", on_fail="drop")
            self.ws.register(document(f"lake/{folder}", folder, columns, positive), sample, "--type", "year=int64")
            self.table("foreign", f"lake/{folder}")
        self.ws.run("delete", "lake/foreign_changed", "--where", "row.id == 2")

    def shapes(self):
        ids = range(1, 25)
        teams = ["red"] * 12 + ["blue"] * 10 + ["green"] * 2
        rows = self.ws.parquet({"id": ids, "team": teams, "pay": [100 * each for each in ids]})
        noise = {"sensitivity": 5000, "epsilon": 0.5, "budget": "wages"}
        for name, each in {
            "sampled": shape("sample", {"fraction": 0.5, "key": "id"}, unless="ctx.tenant == 'acme'"),
            "totals": shape("suppress", {"k": 5, "entity": "id", "aggregates_only": True}),
            "crowds": shape("suppress", {"k": 5}),
            "noised": shape("noise", noise, column="pay"),
        }.items():
            self.ws.register(
                document(f"pay/{name}", "pay", {"id": "int64", "team": "utf8", "pay": "int64"}, each), rows
            )
            self.publish(f"pay/{name}", "north")
        self.ws.write("pay/sampled", rows)
        self.ws.run("budget", "wages", "--limit", "1.5")
        for caller in ("ada", "ada", "bo"):
            self.ws.rows('SELECT sum(pay) FROM "pay/noised"', "--tenant", "north", "--id", caller)

        self.query("shapes", 'SELECT id FROM "pay/sampled" ORDER BY id', "acme", "north")
        for name in ("totals", "crowds"):
            self.query("shapes", f'SELECT team, count(*), sum(pay) FROM "pay/{name}" GROUP BY 1 ORDER BY 1', "north")
        self.query("shapes", 'FROM "pay/totals"', "north")
        self.query("shapes", 'SELECT count(*) FROM "pay/noised"', "north")
        self.command("shapes", "budget", "list")
        for sql in ('SELECT id, pay FROM "pay/crowds" ORDER BY id', 'SELECT max(pay) FROM "pay/crowds"'):
            self.query("suppress_without_aggregates_only", sql, "north")

    def hazards(self):
        """What the release allowed, and a later one may tighten."""
        ws = self.ws
        rows = ws.csv("id,email\n1,ada@example.org\n2,bo@example.org\n")
        staff = document("hr/staff", "staff", {"id": "int64", "email": "utf8"})
        ws.write(staff, rows)
        ws.register(child("hr/directory", "hr/staff", rule("listed", "admit", "row.id < 2")), rows)
        self.publish("hr/directory", "north")
        ws.register(staff | {"version": 2, "rules": [mask("email", "redact(row.email)")]}, rows)
        self.table("contracts", "hr/staff")
        self.query("stale_child", 'FROM "hr/directory" ORDER BY id', "north")

        binding = {"parquet": "data/results/", "partitioned_by": ["result"]}
        columns = {"id": "int64", "result": "utf8"}
        results = document("lab/results", "results", columns, mask("result", "redact(row.result)"), binding=binding)
        ws.write(results, ws.csv("id,result\n1,positive\n2,negative\n3,positive\n4,negative\n"))
        self.table("partitioned_by_a_masked_column", "lab/results")

        notices = document("notices", "notices", {"id": "int64", "text": "utf8"})
        del notices["owner"]
        ws.write(notices, ws.csv("id,text\n1,open\n2,closed\n"))
        self.table("contracts", "notices", "north")
        self.served("ownerless_by_token", "live", "FROM notices ORDER BY id")

    def nulls(self):
        """Every contract is registered before the rows are written, so the file holds all their flags and masks."""
        ws = self.ws
        cells = list(itertools.product([None, 0, 1], [None, 0, 1], [None, "north", "south"]))
        a, b, org = map(list, zip(*cells, strict=True))
        flags = [None if each is None else each > 0 for each in a]
        text = [None if number % 4 == 0 else f"t{number}" for number in range(len(cells))]
        rows = ws.parquet({"id": range(len(cells)), "a": a, "b": b, "org": org, "flag": flags, "text": text})
        either, both, choice = "row.a > 0 || row.b > 0", "row.a > 0 && row.b > 0", "row.a > 0 ? true : row.b > 0"
        ids = {"id": "int64"}

        def nulls(name, *rules, columns=ids, **keys):
            return document(f"nulls/{name}", "nulls", columns, *rules, **keys)

        documents = [
            nulls("admit_or", rule("r", "admit", either)),
            nulls("admit_and", rule("r", "admit", f"!({both})")),
            nulls("admit_choice", rule("r", "admit", choice)),
            nulls("admit_caller", rule("r", "admit", "ctx.tenant == 'acme' || row.org == ctx.tenant")),
            nulls("admit_in", rule("r", "admit", "ctx.tenant in ['acme', row.org]")),
            nulls("admit_has", rule("r", "admit", "!has(row.a) || row.a > 0")),
            nulls("assert_drop", rule("r", "assert", either, on_fail="drop")),
            nulls("assert_pass", rule("r", "assert", both, on_fail="drop", on_null="pass")),
            nulls("assert_deny", rule("r", "assert", "row.id >= 0 || row.a > 0", on_fail="deny")),
            nulls(
                "assert_report",
                rule("either", "assert", either, on_fail="report"),
                rule("not_both", "assert", f"!({both})", on_fail="report"),
                rule("choice", "assert", choice, on_fail="report"),
                rule("choice_or_null", "assert", "row.a > 0 ? false : row.b > 0", on_fail="report", on_null="pass"),
                rule("rate", "guarantee", "dataset.assertions.either.pass_rate > 0.5", on_fail="annotate"),
                rule("total", "guarantee", "dataset.other.total > 10", on_fail="annotate"),
                extensions={"dataset": {"total": "int64"}},
                dataset_other=[{"field": "total", "expr": "sum(row.a > 0 ? row.a : row.b)"}],
            ),
            nulls(
                "transform",
                mask("a", "row.a > 0 ? row.a : row.b"),
                mask("flag", "row.flag || row.b > 0"),
                mask("org", "ctx.tenant == 'acme' ? row.org : row.text"),
                mask("text", "pseudonym(row.a > 0 ? row.text : row.org)"),
                columns=ids | {"a": "int64", "flag": "bool", "org": "utf8", "text": "utf8"},
            ),
            child("nulls/child", "nulls/transform", rule("r", "admit", "row.id < 9 || row.a > 0")),
            nulls(
                "enrich",
                rule("r", "admit", "row.other.either || row.id < 3"),
                mask("b", "row.other.chosen"),
                columns=ids | {"b": "int64"},
                extensions={"row": {"either": "bool", "chosen": "int64"}},
                enrich=[{"field": "either", "expr": either}, {"field": "chosen", "expr": "row.a > 0 ? 7 : row.b"}],
            ),
            nulls(
                "enrich_has",
                rule("r", "admit", "!has(row.other.both)"),
                extensions={"row": {"both": "bool"}},
                enrich=[{"field": "both", "expr": both}],
            ),
        ]
        for each in documents:
            ws.register(each, rows)
        ws.write("nulls/admit_or", rows)
        for each in documents:
            by_caller = "ctx." in json.dumps(each)
            if by_caller:
                self.publish(each["contract"], "north")
            self.table("nulls", each["contract"], *(["north"] if by_caller else []))

        for name, admit in (("plain", "row.a > 0"), ("nulls", either)):
            source = self.output / "compiled" / f"{name}.yaml"
            source.parent.mkdir(exist_ok=True)
            compiled = document(f"compiled/{name}", "nulls", ids, rule("r", "admit", admit))
            source.write_text(yaml.safe_dump(compiled, sort_keys=False))
            ws.run("compile", source, "--schema", rows, "-o", source.with_suffix(".compiled"))

    def remote(self):
        ws = self.ws
        rules = (
            OWN_ROWS,
            rule("sized", "assert", "row.kg > 0 || row.litres > 0", on_fail="drop"),
            mask("email", "pseudonym(row.email)"),
        )
        header = "id,supplier,site,kg,litres,email\n"
        for topic, binding in (("s3", {"parquet": f"s3://{BUCKET}/stock/"}), ("iceberg", {"iceberg": "lake.stock"})):
            name, columns = f"{topic}/stock", {"id": "int64", "site": "utf8", "email": "utf8"}
            stock = document(name, "", columns, *rules, binding=binding | {"partitioned_by": ["site"]})
            first = (
                "1,north,dock,5,0,ada@example.org\n2,south,dock,0,3,bo@example.org\n3,north,yard,4,,cy@example.org\n"
            )
            ws.write(stock, ws.csv(header + first), *WARN)
            ws.write(name, ws.csv(header + "4,,yard,1,1,di@example.org\n5,north,yard,2,2,\n"), "--append")
            ws.run("delete", name, "--where", "row.id == 2")
            self.publish(name, "north")
            self.table(topic, name, "north")
        self.command("iceberg", "history", "iceberg/stock", keep=("snapshot_id", "rows"))
        for each in ws.run("history", "iceberg/stock", "--json").json:
            as_of = ("--as-of", f"iceberg/stock={each['snapshot_id']}")
            self.query("iceberg", 'SELECT id FROM "iceberg/stock" ORDER BY id', "acme", flags=as_of)

    def access(self):
        ws = self.ws
        self.tokens = {
            "live": token_for(ws, "north", "--id", "dashboard", "--purpose", "reporting"),
            "revoked": token_for(ws, "north", "--id", "leaver"),
            "write": token_for(ws, "acme", "--id", "loader", "--write", "--expires", "2200-01-01T00:00:00Z"),
        }
        ws.run("token", "revoke", self.tokens["revoked"].split("_")[1])
        for token in self.tokens:
            self.served("tokens", token, 'FROM "shop/orders" ORDER BY id')
        self.served("tokens", "live", 'FROM "hr/staff"')
        self.command("tokens", "token", "list")

        signed = self.output / "signed"
        signed.mkdir()
        saved = ("--format", "json", "-o", signed / "result.json", "--signature", signed / "result.jws")
        ws.run("query", 'FROM "shop/orders" ORDER BY id', "--tenant", "north", "--sign", *saved)
        (signed / "key.pem").write_text(ws.run("key").out)

    def edits(self):
        """Gives the table's rows before each session, and after the last."""
        folder = self.output / "package"
        folder.mkdir()
        (folder / "trees.csv").write_text("id,name,height\n1,oak,20.5\n2,elm,\n3,ash,12.25\n")
        self.ws.run("package", "infer", folder / "trees.csv")
        sessions = [
            [
                Edit("update_rows", "trees", {"predicate": "row.id == 2", "set": {"height": 8.5}}),
                Edit("delete_rows", "trees", {"predicate": "row.id == 1"}),
            ],
            [Edit("add_rows", "trees", {"rows": [{"id": 4, "name": "yew"}]})],
        ]
        states = [stipule.read(folder)["trees"].to_arrow().to_pylist()]
        for edits in sessions:
            package = stipule.read(folder)
            with Session(package, log_path=self.output / "edits.parquet") as session:
                for edit in edits:
                    session.add_edit(edit)
            package.write(folder, overwrite=True)
            states.append(stipule.read(folder)["trees"].to_arrow().to_pylist())
        return states

    def answers(self):
        topics = {}
        for topic, questions in self.questions.items():
            topics[topic] = questions
            for question, answer in zip(questions, ask(self.ws, questions, self.tokens), strict=True):
                keep = question.pop("keep", None)
                question["answer"] = only(keep, answer) if keep else answer
        return topics


def one_question_a_line(recorded):
    """JSON that can be read and searched by line."""
    topics = ",\n".join(
        f"  {json.dumps(topic)}: [\n" + ",\n".join(f"   {json.dumps(each)}" for each in questions) + "\n  ]"
        for topic, questions in recorded.pop("topics").items()
    )
    rest = "".join(f" {json.dumps(key)}: {json.dumps(value)},\n" for key, value in recorded.items())
    return f'{{\n{rest} "topics": {{\n{topics}\n }}\n}}\n'


def main(scratch):
    OUTPUT.mkdir()
    with run_minio(scratch / "minio") as minio:
        minio.client.create_bucket(Bucket=BUCKET)
        ws = Workspace(scratch)
        ws.environment |= minio.environment | {"STIPULE_ICEBERG_WAREHOUSE": f"s3://{BUCKET}/warehouse"}
        maker = Maker(ws, OUTPUT)
        for part in (maker.shop, maker.foreign, maker.shapes, maker.hazards, maker.nulls, maker.remote, maker.access):
            part()
        maker.command("contracts", "list", keep=("name", "version", "owner", "shared_with"))
        recorded = {"tokens": maker.tokens, "edited_rows": maker.edits()}
        recorded["audit_head"] = ws.run("audit", "verify", "--json").json["head"]

        # The files are saved first, since questions leave audit lines and manifests of their own.
        shutil.copytree(ws.root, OUTPUT / "workspace")
        for key in minio.keys(BUCKET):
            (OUTPUT / "bucket" / key).parent.mkdir(parents=True, exist_ok=True)
            (OUTPUT / "bucket" / key).write_bytes(minio.client.get_object(Bucket=BUCKET, Key=key)["Body"].read())
        for name in ("plain", "nulls"):
            maker.query(f"compiled_{name}", f'FROM "compiled/{name}" ORDER BY id', "acme")
        compiled = {topic: maker.questions.pop(topic) for topic in ("compiled_plain", "compiled_nulls")}
        recorded["topics"] = maker.answers()
        for source in (OUTPUT / "compiled").glob("*.yaml"):
            ws.run("register", source, "--compiled", source.with_suffix(".compiled"))
        maker.questions = compiled
        recorded["topics"] |= maker.answers()
    (OUTPUT / "answers.json").write_text(one_question_a_line(recorded))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
