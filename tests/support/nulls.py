"""Random CEL over nullable columns, a model of what it means, and contracts as stored format 1 held them."""

import itertools
import json
import operator
from dataclasses import dataclass

import pyarrow as pa

from support import sha256

NULL, FAULT = "reads a null", "another error"
VALUES = {"a": [None, 0, 1, 2], "b": [None, 0, 3], "p": [None, False, True], "l": [None, [], [0, 2], [1, None]]}
TYPES = {"a": pa.int64(), "b": pa.int64(), "p": pa.bool_(), "l": pa.list_(pa.int64())}
ROWS = [dict(zip(VALUES, values, strict=True)) for values in itertools.product(*VALUES.values())]
STRICT = {
    "+": operator.add,
    "/": lambda left, right: FAULT if right == 0 else left // right,
    "<": operator.lt,
    "==": operator.eq,
}


def table(**more):
    columns = {name: pa.array([row[name] for row in ROWS], kind) for name, kind in TYPES.items()}
    return pa.table({"id": range(len(ROWS)), **columns, **more})


def is_error(value):
    return value is NULL or value is FAULT


def worst(values):
    """The error of an operation that needs all of these, if it has one."""
    return next((error for error in (FAULT, NULL) if any(value is error for value in values)), None)


@dataclass
class Expr:
    op: str
    args: tuple = ()
    leaf: object = None

    def __str__(self):
        args = self.args
        match self.op:
            case "literal":
                return json.dumps(self.leaf)
            case "field":
                return f"row.{self.leaf}"
            case "has":
                return f"has(row.{self.leaf})"
            case "v" | "ctx.clearance":
                return self.op
            case "!":
                return f"!({args[0]})"
            case "?":
                return f"({args[0]} ? {args[1]} : {args[2]})"
            case "in":
                return f"({args[0]} in [{args[1]}, {args[2]}])"
            case "exists" | "all":
                return f"row.l.{self.op}(v, {args[1]})"
            case "filter":
                return f"size(row.l.filter(v, {args[1]}))"
        return f"({args[0]} {self.op} {args[1]})"

    def fields(self):
        return {self.leaf} if self.op == "field" else set().union(*(arg.fields() for arg in self.args))

    def parts(self, row):
        """The conditions that `&&`, `||`, `exists` or `all` joins, each with what it reads."""
        if self.op in ("&&", "||"):
            return [(arg, row) for arg in self.args]
        return [(self.args[1], row | {"v": element}) for element in row["l"]]

    def answers(self, row):
        """Which of true and false a condition could give, if each part that reads a null could give either."""
        if self.op == "!":
            return {not answer for answer in self.args[0].answers(row)}
        if self.op == "?" and not is_error(condition := self.args[0].value(row)):
            return self.args[1 if condition else 2].answers(row)
        if self.op in ("&&", "||") or (self.op in ("exists", "all") and row["l"] is not None):
            decisive = self.op in ("||", "exists")
            each = [part.answers(reads) for part, reads in self.parts(row)]
            found = {decisive} if any(decisive in answers for answers in each) else set()
            return found | ({not decisive} if all((not decisive) in answers for answers in each) else set())
        value = self.value(row)
        return {True, False} if value is NULL else set() if value is FAULT else {value}

    def value(self, row):
        if self.op in ("literal", "field", "v", "ctx.clearance"):
            value = self.leaf if self.op == "literal" else row[self.leaf or self.op]
            return NULL if value is None else value
        if self.op == "has":
            return row[self.leaf] is not None
        first = self.args[0].value(row)
        if self.op in ("!", "?", "exists", "all", "filter") and is_error(first):
            return first
        if self.op == "!":
            return not first
        if self.op == "?":
            return self.args[1 if first else 2].value(row)
        if self.op == "filter":
            kept = [self.args[1].value(row | {"v": element}) for element in first]
            errors = [value for element, value in zip(first, kept, strict=True) if element is not None]
            return worst(errors) or sum(value is True for value in kept)
        if self.op in ("&&", "||", "exists", "all"):
            decisive = self.op in ("||", "exists")
            values = [part.value(reads) for part, reads in self.parts(row)]
            if any(value is decisive for value in values):
                return decisive
            return (NULL if self.answers(row) else FAULT) if worst(values) else not decisive
        values = [arg.value(row) for arg in self.args]
        if self.op == "in":
            values[1:] = [arg.value(row) for arg in self.args[1:] if not arg.is_null_element(row)]
        return worst(values) or (first in values[1:] if self.op == "in" else STRICT[self.op](*values))

    def calculates(self):
        return self.op in ("+", "/") or any(arg.calculates() for arg in self.args)

    def is_null_element(self, row):
        """Whether it only hands on a null of the list that `v` runs over, which `in` passes over."""
        return self.value(row) is NULL and not self.calculates() and not self.reads_null(row)

    def transformed(self, row, format_1=False):
        value = NULL if format_1 and self.reads_null(row) else self.value(row)
        return None if is_error(value) else value

    def passes(self, row, on_null="fail", format_1=False):
        if format_1 and self.reads_null(row):
            return on_null == "pass"
        return True in self.answers(row) if on_null == "pass" and not format_1 else self.value(row) is True

    def reads_null(self, row):
        return any(row[name] is None for name in self.fields())


def random_expr(rng, kind, depth=3, names=(), writes_null=True):
    """`names` are the other ints that it may read."""

    def part(of, **changes):
        return random_expr(rng, of, depth - 1, **{"names": names, "writes_null": writes_null, **changes})

    if depth == 0 or rng.random() < 0.1:
        if kind == "bool":
            return rng.choice(
                [Expr("field", leaf="p"), Expr("has", leaf=rng.choice("abpl")), Expr("literal", leaf=True)]
            )
        fields = [Expr("field", leaf=name) for name in "aab"]
        return rng.choice([*fields, Expr("literal", leaf=rng.randrange(3)), *map(Expr, names), *map(Expr, names)])
    ops = ["&&", "&&", "||", "||", "!", "?", "<", "<", "==", "in"] if kind == "bool" else ["+", "/", "/", "?"]
    op = rng.choice(ops + ([] if "v" in names else ["exists", "all"] if kind == "bool" else ["filter"]))
    if op == "?":
        otherwise = Expr("literal") if writes_null and rng.random() < 0.3 else part(kind)
        return Expr(op, (part("bool"), part(kind), otherwise))
    if op in ("exists", "all", "filter"):
        return Expr(op, (Expr("field", leaf="l"), part("bool", names=(*names, "v"), writes_null=False)))
    if op == "in":
        return Expr(op, (part("int"), part("int", writes_null=False), part("int", writes_null=False)))
    operands = "bool" if op in ("&&", "||", "!") or (op == "==" and rng.random() < 0.5) else "int"
    return Expr(op, tuple(part(operands) for _ in range(1 if op == "!" else 2)))


def as_format_1(*paths):
    """Marks stored contracts or compiled files as being of format 1, which held the same members."""
    for path in paths:
        stored = json.loads(path.read_text())
        del stored["checksum"]
        text = json.dumps(stored | {"format": 1}, indent=2).removesuffix("\n}")
        path.write_text(f'{text},\n  "checksum": "{sha256(text)}"\n}}\n')


def contracts_as_format_1(root):
    as_format_1(*(root / "_peql" / "contracts").glob("*/v*.json"))
