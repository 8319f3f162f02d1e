"""Rows at the edges of every type, and seeded random rules over them."""

import math
import random
from decimal import Decimal

import pyarrow as pa

DAY = 86_400_000_000
FIRST, LAST = -62_135_596_800_000_000, 253_402_300_799_999_999
INTS = [
    0,
    1,
    -1,
    2,
    -2,
    3,
    7,
    -7,
    127,
    128,
    255,
    256,
    2**31,
    -(2**31) - 1,
    2**32,
    2**53 + 1,
    2**62,
    2**63 - 1,
    -(2**63),
]
UINTS = [0, 1, 2, 3, 7, 255, 256, 2**32, 2**53 + 1, 2**63 - 1, 2**63, 2**63 + 1025, 10**19, 2**64 - 1]
DOUBLES = [0.0, -0.0, 1.0, -1.0, 0.1, -0.5, 2.5, 1e16, 5e-324, 1e308, -1e308, 3.4028235e38, 3.4028236e38]
DOUBLES += [2.0**63, -(2.0**63), 2.0**63 + 2048, 2.0**64, math.inf, -math.inf, math.nan]
TEXTS = [
    "",
    "a",
    "A",
    "ab",
    "abc\n",
    "é",
    "É",
    "e\u0301",
    "ß",
    "İ",
    "K\u212a",
    "😀",
    "a😀b",
    "\uffff",
    "\U00010000",
    "\0",
]
TEXTS += [
    " a\u3000",
    "\u0085x\u200b",
    "a@b.c",
    "a@.c",
    "é@b..c",
    "a@b.c\n",
    "a\u00a0@b.c",
    "254712345678",
    "٢٥٤",
    "it's",
]
TEXTS += ["a\\nb", "${env:HOME}", "%_", "a-b-c"]
NUMERALS = ["0", "-0", "+7", "-7", "+-7", " 7", "7\n", "007", "7.", ".5", ".", "1.5", "1e3", "1E+3", "1e", "1d", "0x1F"]
NUMERALS += ["9223372036854775807", "9223372036854775808", "-9223372036854775808", "18446744073709551615", "\u0667", ""]
NUMERALS += ["18446744073709551616", "0" * 45 + "1", "1e999", "1e-999", "0e999", "4.9e-324", "2e-324", "inf", "+INF"]
NUMERALS += ["-Infinity", "infinit", "NaN", "-nan", "nan(x1)", "0.1000000000000000055511151231257827"]
# Around midnight, a change of clocks in Chatham, the Gregorian reform, and past both ends of the range.
INSTANTS = [0, 1, -1, 999, 1000, DAY - 1, -DAY, 1_712_412_000_000_000, 1_709_251_199_999_999, 951_782_400_000_000]
INSTANTS += [-12_219_724_800_000_000, FIRST, FIRST - 1, LAST, LAST + 1, 2**62]
DAYS = [0, 1, -1, 11_016, 19_782, 19_783, -141_432, -719_162, -719_163, 2_932_896, 2_932_897]
AMOUNTS = [Decimal(text) for text in ("0", "0.01", "-0.01", "9.5", "-9.99", "100", "9999999999999999.99")]
LISTS = [[], [0], [1, 2], [None], [0, None, 7], [2**63 - 1, -1]]

# Each has a contract's type, Arrow's, and its values. Two columns of each take every pair of them.
POOLS = {
    "i": ("int64", pa.int64(), INTS),
    "u": ("uint64", pa.uint64(), UINTS),
    "d": ("float64", pa.float64(), DOUBLES),
    "s": ("utf8", pa.string(), TEXTS),
    "t": ("timestamp", pa.timestamp("us", "UTC"), INSTANTS),
    "day": ("date32", pa.date32(), DAYS),
    "m": ("decimal(18,2)", pa.decimal128(18, 2), AMOUNTS),
    "span": ("duration", pa.duration("us"), [0, 1, -1, 1500, 3_600_000_000, -DAY, 2**62, 2**63 - 1]),
    "b": ("bool", pa.bool_(), [True, False]),
    "raw": ("binary", pa.binary(), [b"", b"\0", b"a", b"\x7f", b"\x80", b"\xff\xfe"]),
    "l": ("list<int64>", pa.list_(pa.int64()), LISTS),
    "n": ("utf8", pa.string(), NUMERALS),
    "tiny": ("int8", pa.int8(), [0, -128, 127]),
    "word": ("uint32", pa.uint32(), [0, 1, 2**32 - 1]),
    "f": ("float32", pa.float32(), [0.1, -0.0, 2.5, math.inf, math.nan]),
    "ns": ("timestamp[ns]", pa.timestamp("ns"), [0, 999, -1, -1001, 2**62]),
    "secs": ("duration[s]", pa.duration("s"), [0, -5, 2**62]),
    "ld": ("list<float64>", pa.list_(pa.float64()), [[], [-0.0], [math.nan, 1.0], [None, 0.1]]),
    "lt": ("list<timestamp>", pa.list_(pa.timestamp("us", "UTC")), [[], [0, None], [-1, LAST]]),
}
SCHEMA = {"id": "int64"} | {f"{name}{side}": kind for name, (kind, _, _) in POOLS.items() for side in "12"}
ROWS = 31 * 31


def edge_rows(outputs=0):
    """`outputs` more columns, `o0` and so on, are there for transforms to replace."""
    columns = {"id": pa.array(range(ROWS))}
    for name, (_, kind, values) in POOLS.items():
        pool = [*values, None]
        columns[f"{name}1"] = pa.array([pool[row % len(pool)] for row in range(ROWS)], kind)
        columns[f"{name}2"] = pa.array([pool[row // len(pool) % len(pool)] for row in range(ROWS)], kind)
    return pa.table(columns | {f"o{i}": pa.nulls(ROWS, pa.int8()) for i in range(outputs)})


ORDERED = ["int", "uint", "double", "string", "timestamp", "date", "decimal", "duration", "bool", "bytes"]
RELATIONS = ["==", "!=", "<", "<=", ">", ">="]
PARTS = ["getFullYear", "getMonth", "getDayOfMonth", "getDayOfYear", "getDayOfWeek"]
COLUMNS = {
    "int": ["i", "tiny"],
    "uint": ["u", "word"],
    "double": ["d", "f"],
    "string": ["s", "n"],
    "timestamp": ["t", "ns"],
    "date": ["day"],
    "decimal": ["m"],
    "duration": ["span", "secs"],
    "bool": ["b"],
    "bytes": ["raw"],
    "ints": ["l"],
}
CONSTANTS = {
    "int": ["0", "1", "-1", "7", "9223372036854775807", "ctx.clearance"],
    "uint": ["0u", "1u", "7u", "18446744073709551615u"],
    "double": ["0.0", "-0.0", "2.5", "1e308", "(1.0 / 0.0)", "(0.0 / 0.0)"],
    "string": ["''", "'a'", "'😀'", '"it\'s"', "'a\\\\nb'", "'${env:HOME}'", "ctx.tenant"],
    "timestamp": ["timestamp('1970-01-01T00:00:00.001Z')", "timestamp('1582-10-10T00:00:00Z')", "ctx.now"],
    "date": ["date('2024-02-29')", "date('1582-10-10')"],
    "duration": ["duration('1h')", "duration('-1us')"],
    "bytes": ["b'\\x80'"],
    "ints": ["[0, 7]"],
}
# How to make a value of each type from others, which `<type>` stands for.
FORMS = {
    "int": [
        *(f"(<int> {op} <int>)" for op in "+-*/%"),
        *(f"int(<{kind}>)" for kind in ("uint", "double", "string", "decimal")),
        *(f"size(<{kind}>)" for kind in ("string", "bytes", "ints")),
        *(f"<{kind}>.{part}()" for kind in ("timestamp", "date") for part in PARTS),
        *(f"<timestamp>.get{part}()" for part in ("Hours", "Minutes", "Seconds")),
        "(-(<int>))",
    ],
    "uint": [
        *(f"(<uint> {op} <uint>)" for op in "+-*/%"),
        *(f"uint(<{kind}>)" for kind in ("int", "double", "string")),
    ],
    "double": [
        *(f"(<double> {op} <double>)" for op in "+-*/"),
        *(f"double(<{kind}>)" for kind in ("int", "uint", "string", "decimal")),
        "(-(<double>))",
    ],
    "string": [
        *(f"(<string>).{name}()" for name in ("lowerAscii", "upperAscii", "trim")),
        *(f"hash_sha256(<{kind}>)" for kind in ("string", "bytes")),
        *(f"string(<{kind}>)" for kind in ("int", "uint")),
        "(<string> + <string>)",
        "redact(<string>)",
        "partial(<string>, <int>)",
    ],
    "timestamp": ["(<timestamp> + <duration>)", "(<timestamp> - <duration>)", "timestamp(<date>)"],
    "date": ["date(<timestamp>)"],
    "decimal": ["(<decimal> + <decimal>)", "(<decimal> - 9.5)", "(<decimal> * <int>)", "(-(<decimal>))"],
    "duration": ["(<timestamp> - <timestamp>)", "(<duration> + <duration>)", "(<duration> - <duration>)"],
    "bool": [
        *(f"(<{kind}> {op} <{kind}>)" for kind in ORDERED for op in RELATIONS),
        *(f"(<string>).{name}(<string>)" for name in ("startsWith", "endsWith", "contains")),
        *(f"(<{kind}> in [<{kind}>, <{kind}>])" for kind in ("int", "uint", "double", "string")),
        "(<decimal> > 9.5)",
        "(<int> in <ints>)",
        "(<double> in row.ld1)",
        "(<timestamp> in row.lt2)",
        "<ints>.exists(x, 7 / x > <int>)",
        "<ints>.all(x, x != <int>)",
        "is_email(<string>)",
        "is_msisdn(<string>)",
        r"(<string>).matches('^\\w+$')",
        "has(row.d1)",
    ],
    "bytes": [],
    "ints": ["<ints>.map(x, x * <int>)", "<ints>.filter(x, 1 / x >= <int>)", "[<int>, <int>]"],
}
LOGIC = ["(<bool> && <bool>)", "(<bool> || <bool>)", "(!<bool>)"]
# The types that each may be exposed as, the widest first.
EXPOSED = {
    "int": ["int64", "int8", "int32"],
    "uint": ["uint64", "uint8", "uint32"],
    "double": ["float64", "float32"],
    "string": ["utf8"],
    "timestamp": ["timestamp", "timestamp[s]"],
    "date": ["date32"],
    "decimal": ["decimal(18,2)", "decimal(4,2)"],
    "duration": ["duration", "duration[ms]"],
    "bool": ["bool"],
    "bytes": ["binary"],
    "ints": ["list<int64>", "list<int8>"],
}


def filled(form, part):
    while kind := next((kind for kind in COLUMNS if f"<{kind}>" in form), None):
        form = form.replace(f"<{kind}>", part(kind), 1)
    return form


def every_operation():
    """Each form once, over the first column of a pair and then the second."""
    for kind, forms in FORMS.items():
        for form in forms + (LOGIC if kind == "bool" else []):
            sides = iter("121")
            names = COLUMNS | ({"string": ["n"]} if form.endswith("(<string>)") and kind in ORDERED[:3] else {})
            yield EXPOSED[kind][0], filled(form, lambda of: f"row.{names[of][0]}{next(sides)}")  # noqa: B023


def expression(rng: random.Random, kind, depth, reads_caller=True):
    if depth == 0:
        constants = [each for each in CONSTANTS.get(kind, []) if reads_caller or not each.startswith("ctx")]
        if constants and rng.random() < 0.3:
            return rng.choice(constants)
        return f"row.{rng.choice(COLUMNS[kind])}{rng.choice('12')}"
    forms = LOGIC if kind == "bool" and depth > 1 and rng.random() < 0.5 else FORMS[kind]
    if not forms or rng.random() < 0.1:
        forms = [f"(<bool> ? <{kind}> : <{kind}>)", f"(<bool> ? <{kind}> : null)"]
    return filled(rng.choice(forms), lambda of: expression(rng, of, rng.randrange(depth), reads_caller))


def contract_of(transforms, rules=(), name="t", **keys):
    """`transforms` has the type and the expression of `o0` and so on."""
    return {
        "contract": name,
        "version": 1,
        "binding": {"parquet": name},
        "expose": [{"name": "id", "type": "int64"}]
        + [{"name": f"o{i}", "type": kind} for i, (kind, _) in enumerate(transforms)],
        "rules": [
            *({"id": f"o{i}", "op": "transform", "column": f"o{i}", "expr": e} for i, (_, e) in enumerate(transforms)),
            *rules,
        ],
        **keys,
    }


def random_contract(rng: random.Random, outputs):
    kinds = [rng.choice(list(COLUMNS)) for _ in range(outputs)]
    transforms = [(rng.choice(EXPOSED[kind]), expression(rng, kind, rng.randint(0, 4))) for kind in kinds]
    # A column that is given as it is stored must fit its type.
    for i, (_, text) in enumerate(transforms):
        if text[4:].isalnum() or " ? " in text:
            transforms[i] = EXPOSED[kinds[i]][0], text
    # Those that bar rows leave most of them, so that there is something to compare.
    lenient = {
        "admit": "row.id % 3 != 0 || ",
        "drop": "row.id % 5 != 0 || ",
        "deny": "row.id % 7 != 0 || ",
        "report": "",
    }
    rules = [{"id": "own", "op": "admit", "expr": lenient["admit"] + expression(rng, "bool", 1)}]
    for i, on_fail in enumerate(["drop", "deny", *["report"] * 10]):
        test = lenient[on_fail] + expression(rng, "bool", 3 if on_fail == "report" else 1, reads_caller=False)
        nulls = {"on_null": "pass"} if rng.random() < 0.5 else {}
        rules.append({"id": f"a{i}", "op": "assert", "expr": test, "on_fail": on_fail, **nulls})
    for i in range(4):
        column = rng.choice([name for name in SCHEMA if name[0] not in "lb"])
        fact = f"dataset.{column}.{rng.choice(['min', 'max', 'distinct_count', 'null_rate'])}"
        rules.append({"id": f"g{i}", "op": "guarantee", "expr": f"{fact} == {fact}", "on_fail": "annotate"})
    return contract_of(transforms, rules)


ATOMS = [
    "a",
    "b",
    "k",
    "é",
    "😀",
    ".",
    r"\.",
    "-",
    r"\d",
    r"\w",
    r"\W",
    r"\s",
    r"\S",
    "[a-c]",
    "[^a]",
    r"[^\s@]",
    r"\pL",
]
ATOMS += ["[[:upper:]]", "[]&&a]", r"\x{1F600}", r"\141", r"\n", "{", "a{,2}", r"\Q$'\E", "~", "^", "$", r"\b", r"\z"]


def random_pattern(rng: random.Random, depth=2):
    parts = []
    for _ in range(rng.randint(1, 3)):
        part = rng.choice(ATOMS)
        if depth and rng.random() < 0.35:
            choices = "|".join(random_pattern(rng, depth - 1) for _ in range(rng.randint(1, 2)))
            part = rng.choice(["(", "(?:", "(?i:", "(?m:", "(?s:"]) + choices + ")"
        parts.append(part + rng.choice(["", "", "", "*", "+", "?", "+?", "{2}", "{1,2}", "{2,}"]))
    return "".join(parts)
