"""Seeded random writes under keys, against a model that compares every row with every other."""

import json
import random
from collections import Counter

import pyarrow as pa
import pytest

from stipule import Caller, Engine, errors
from support import contract, rule

pytestmark = pytest.mark.slow

SCHEMA = pa.schema({name: pa.int64() for name in ("n", "id", "a", "b", "boss", "team", "pay")})
TEAMS = [0, 1, 2, 3]
UNIQUE = {"primary_key": ["id"], "unique_a_b": ["a", "b"]}


def same(left, right, columns):
    return all(left[name] is not None and left[name] == right[name] for name in columns)


class Model:
    def __init__(self, to):
        self.to = to  # The column that `boss` refers to.
        self.stored = []

    def broken(self, row, given, beside):
        """The ids that a row breaks, among the rows `given` with it."""
        others = [each for each in given if each is not row] + beside
        found = {key for key, columns in UNIQUE.items() if any(same(row, each, columns) for each in others)}
        tests = {
            "paid": row["pay"] > 0,
            "primary_key": row["id"] is not None,
            "foreign_team": row["team"] in (None, *TEAMS),
            "foreign_boss": row["boss"] in (None, *(each[self.to] for each in [row, *others])),
        }
        return found | {key for key, passes in tests.items() if not passes}

    def sift(self, part, earlier, stored, merge):
        def replacers(old, rows):
            return [row for row in rows if merge and same(old, row, merge)]

        stored = [old for old in stored if not replacers(old, earlier)]
        staying = [old for old in stored if not replacers(old, part)]
        found = {row["n"]: self.broken(row, part, earlier + staying) for row in part}
        lasting = [old for old in stored if all(new[self.to] == old[self.to] for new in replacers(old, part))]
        for _ in part:
            good = [row for row in part if not found[row["n"]]]
            for row in part:
                left = [old for old in stored if not replacers(old, [row, *good])]
                found[row["n"]] |= self.broken(row, [], left) & UNIQUE.keys()
                found[row["n"]] |= self.broken(row, good, earlier + lasting) & {"foreign_boss"}
        return found

    def count(self, rows, beside):
        return dict(Counter(key for row in rows for key in self.broken(row, rows, beside)))


def random_parts(rng, numbers, merge):
    def value(size, nulls):
        return None if rng.random() < nulls else rng.randrange(size)

    parts, seen = [], []
    for _ in range(rng.choice([1, 1, 2, 3])):
        parts.append([])
        for _ in range(rng.randrange(9)):
            row = {"n": next(numbers), "id": value(16, 0.03), "a": value(12, 0.1), "b": value(2, 0.1)}
            row |= {"boss": value(12, 0.5), "team": value(5, 0.7), "pay": rng.randrange(8)}
            if not merge or (same(row, row, merge) and not any(same(row, each, merge) for each in seen)):
                seen.append(row)
                parts[-1].append(row)
    return parts


@pytest.mark.parametrize("seed", range(4))
def test_random_writes(tmp_path, seed):
    rng, numbers = random.Random(seed), iter(range(10**6))
    model = Model("a" if seed % 2 else "id")
    engine = Engine.open(tmp_path)
    teams = contract({"id": "int64"}, name="teams", binding={"parquet": "teams/"}, keys={"primary": ["id"]})
    engine.register(json.dumps(teams), pa.table({"id": TEAMS}))
    engine.write("teams", pa.table({"id": TEAMS}))
    foreign = [{"columns": ["team"], "references": "teams"}, {"columns": ["boss"], "references": "t", "to": [model.to]}]
    document = contract(
        {"n": "int64"},
        rule("paid", "assert", "row.pay > 0", on_fail="drop"),
        binding={"parquet": "t/", "partitioned_by": ["b"] if seed % 4 > 1 else []},
        keys={"primary": ["id"], "unique": [["a", "b"]], "foreign": foreign},
    )
    engine.register(json.dumps(document), SCHEMA)
    engine.write("t", SCHEMA.empty_table())

    for _ in range(25):
        mode = rng.choice(["refuse", "warn", "exclude", "exclude", "exclude"])
        append, merge = rng.choice(
            [(False, []), (True, []), (True, []), (False, ["id"]), (False, ["id"]), (False, ["a"])]
        )
        stored = model.stored if append or merge else []
        writer = engine.begin_write("t", append, mode, merge=merge, force=True)
        kept, set_aside = [], Counter()
        for part in random_parts(rng, numbers, merge):
            excluded = writer.write_part(pa.Table.from_pylist(part, SCHEMA))["excluded"]
            found = model.sift(part, kept, stored, merge) if mode == "exclude" else {}
            if mode == "exclude":
                expected = [row | {"_violations": found[row["n"]]} for row in part if found[row["n"]]]
                assert [row | {"_violations": set(row["_violations"])} for row in excluded.to_pylist()] == expected
            set_aside.update(key for keys in found.values() for key in keys)
            kept += [row for row in part if not found.get(row["n"])]
        staying = [old for old in stored if not (merge and any(same(old, row, merge) for row in kept))]
        violations = model.count(kept, staying)

        if violations and mode != "warn":
            with pytest.raises(errors.Violated if mode == "refuse" else errors.Conflict) as caught:
                writer.finish()
            # Under exclude, only a later part of a merge can fail a row, by taking its parent away.
            assert caught.value.violations == violations if mode == "refuse" else merge
            assert mode == "refuse" or violations.keys() == {"foreign_boss"}
        else:
            assert writer.finish()["violations"] == violations | set_aside
            model.stored = staying + kept

        served = engine.query("SELECT n FROM t ORDER BY n", Caller("ada", "work", "acme"))["n"].to_pylist()
        assert served == sorted(row["n"] for row in model.stored if row["pay"] > 0)
        whole = model.count(model.stored, [])
        assert {key: rows for key, rows in engine.validate("t")["failures"].items() if rows} == whole
        assert set(engine.list()[0]["breached"]) == whole.keys() - {"paid"}
