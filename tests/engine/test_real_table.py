"""The commands on a real table, the road links of Lima, Ohio. Expected values come from Python's own CSV reader."""

import csv
from collections import Counter

import pyarrow.parquet as pq
import pytest

from support import REPO, Workspace, sha256
from support.corpus import CORPUS, needs_corpus

LINKS = CORPUS / "packages/gmns-lima/link.csv"
CONTRACT = REPO / "examples/gmns/links.yaml"
CITY = ("--tenant", "city", "--purpose", "planning")
STATE = ("--tenant", "state", "--purpose", "maintenance")
TEXTS = ["link_id", "name", "facility_type"]
NUMBERS = ["from_node_id", "to_node_id", "length", "lanes", "free_speed", "capacity"]
EVERYTHING = 'FROM "gmns/links" ORDER BY link_id'

pytestmark = needs_corpus


def broken_rules(link):
    holds = {"long_enough": link["length"] >= 50, "plausible_speed": 15 <= link["free_speed"] <= 70}
    return [name for name, held in holds.items() if not held]


@pytest.fixture(scope="module")
def links():
    with LINKS.open(newline="", encoding="utf-8") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["link_id"])
    return [{key: row[key] or None for key in TEXTS} | {key: int(row[key]) for key in NUMBERS} for row in rows]


@pytest.fixture(scope="module")
def sound(links):
    return [link for link in links if not broken_rules(link)]


@pytest.fixture(scope="module")
def violations(links):
    counts = Counter(name for link in links for name in broken_rules(link))
    assert len(counts) == 2
    return dict(counts)


@pytest.fixture(scope="module")
def lima(tmp_path_factory):
    ws = Workspace(tmp_path_factory.mktemp("lima"))
    ws.run("write", CONTRACT, "--input", LINKS, "--on-violation", "warn")
    ws.run("publish", "gmns/links", "--to", "state")
    return ws


def test_a_write_is_refused_then_goes_through_with_rows_set_aside(ws, links, sound, violations):
    assert ws.run("register", CONTRACT, "--schema", LINKS).err == ""
    assert ws.write("gmns/links", LINKS, "--json", code=1).json["error"]["violations"] == violations
    report = ws.write("gmns/links", LINKS, "--on-violation", "exclude", "--excluded", "aside.parquet", "--json").json
    assert (report["rows_written"], report["rows_excluded"]) == (len(sound), len(links) - len(sound))
    assert sorted(file["rows"] for file in report["files"]) == sorted(
        Counter(link["facility_type"] for link in sound).values()
    )
    aside = {row["link_id"]: row["_violations"] for row in pq.read_table(ws.root / "aside.parquet").to_pylist()}
    assert aside == {link["link_id"]: broken_rules(link) for link in links if broken_rules(link)}
    assert ws.table(EVERYTHING, *CITY, "--on-violation", "refuse").to_pylist() == sound


def test_the_verdict(lima, links, violations):
    verdict = lima.validate("gmns/links")
    assert verdict["failures"] == {**violations, "no_loops": 0, "named": sum(not link["name"] for link in links)}
    assert verdict["guarantees"] == {"unique_ids": True, "has_direction": False}
    assert verdict["row_count"] == verdict["stats"]["directed__null_count"] == len(links)
    assert f" {len(links)} rows, valid" in lima.run("list").out


@pytest.mark.parametrize("flags", [[], ["--no-stored"]])
def test_two_tenants_get_different_rows_and_masks(lima, sound, flags):
    assert lima.table(EVERYTHING, *CITY, *flags).to_pylist() == sound
    assert lima.table(EVERYTHING, *STATE, *flags).to_pylist() == [
        {**link, "name": link["name"] and sha256(link["name"]), "capacity": None}
        for link in sound
        if link["facility_type"] in {"freeway", "highway", "on-ramp"}
    ]


def test_aggregates_and_joins(lima, sound):
    feet = Counter()
    for link in sound:
        feet[link["facility_type"]] += link["length"] * link["lanes"]
    assert dict(lima.rows('SELECT facility_type, sum(length * lanes) FROM "gmns/links" GROUP BY 1', *CITY)) == feet
    leaving = Counter(link["from_node_id"] for link in sound)
    turns = 'SELECT count(*) FROM "gmns/links" a JOIN "gmns/links" b ON a.to_node_id = b.from_node_id'
    assert lima.column(turns, *CITY) == [sum(leaving[link["to_node_id"]] for link in sound)]


def test_the_envelope(lima, violations):
    envelope = lima.envelope(EVERYTHING, *STATE)
    (resolution,) = envelope["contracts"]
    assert (resolution["excluded"], resolution["annotations"]) == (violations, ["has_direction"])
    assert envelope["scan"]["files_pruned"] == 2


def test_others_are_refused(lima):
    lima.refuses("query", EVERYTHING, "--tenant", "county", "--purpose", "planning", says="no contract named")
    lima.refuses("describe", "gmns/links", "--tenant", "state", "--purpose", "ads", says="For transport work only")
    lima.fails("query", 'SELECT geometry_id FROM "gmns/links"', *CITY, says="geometry_id")
    lima.run("audit", "verify")
