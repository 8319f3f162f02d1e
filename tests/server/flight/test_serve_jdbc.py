"""Parameters of times and dates, through the Flight SQL JDBC driver and through ADBC."""

import os
import shutil
import subprocess
from datetime import UTC, date, datetime, time, timedelta

import pyarrow as pa
import pytest

from support import REPO, TIMEOUT, Workspace, contract
from support.serving import fetch, serving, token_for

pytestmark = pytest.mark.slow

DRIVER = "org.apache.arrow:flight-sql-jdbc-driver:18.3.0"
COLUMNS = {"id": "int64", "ts": "timestamp", "day": "date32", "span": "duration"}
ROWS = {
    "id": [1, 2, 3],
    "ts": [datetime(2030, 1, day, 7 + day, tzinfo=UTC) for day in (1, 2, 3)],
    "day": [date(2030, 1, day) for day in (1, 2, 3)],
    "span": [timedelta(hours=hours) for hours in (1, 2, 3)],
}


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    ws = Workspace(tmp_path_factory.mktemp("events"))
    ws.write(contract(COLUMNS, owner="acme"), ws.parquet(ROWS))
    ws.token = token_for(ws, "acme")
    with serving(ws) as ws.server:
        yield ws


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    if not shutil.which("mvn"):
        pytest.skip("this needs Maven, to fetch the JDBC driver")
    folder = tmp_path_factory.mktemp("jdbc")
    # Maven runs on the system's Java, which has the system's certificates.
    environment = {name: value for name, value in os.environ.items() if name != "JAVA_HOME"} | {"PATH": os.defpath}
    command = [shutil.which("mvn"), "-B", "-q", "dependency:copy", f"-Dartifact={DRIVER}", "-DoutputDirectory=."]
    subprocess.run(command, cwd=folder, env=environment, check=True, timeout=5 * TIMEOUT)
    return next(folder.glob("*.jar"))


def select(condition):
    return f"SELECT id FROM t WHERE {condition} ORDER BY id"


def over_jdbc(events, driver, zone, cases):
    url = f"jdbc:arrow-flight-sql{events.server.flight_url.removeprefix('grpc')}?useEncryption=false"
    java = "java", "--add-opens=java.base/java.nio=ALL-UNNAMED", f"-Duser.timezone={zone}", "-cp", driver
    words = [word for condition, setter, value in cases for word in (select(condition), setter, value)]
    command = [*java, REPO / "tests/server/flight/Query.java", f"{url}&token={events.token}", *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stderr
    return dict(zip(cases, done.stdout.splitlines(), strict=True))


def test_jdbc_parameters_select_the_right_rows(events, driver):
    expected = {
        ("ts > ?", "timestamp", "2030-01-02T09:00:00Z"): "[3]",
        ("ts > ?", "timestamp", "2030-01-02T08:59:59.999Z"): "[2, 3]",
        ("ts = ?", "timestamp object", "2030-01-02T09:00:00Z"): "[2]",
        ("ts::TIMESTAMP < ?", "timestamp", "2030-01-02T09:00:00Z"): "[1]",
        ("ts::TIMESTAMP::TIMESTAMP_NS < ?", "timestamp", "2030-01-02T09:00:00Z"): "[1]",
        ("ts > ?::TIMESTAMPTZ - INTERVAL 1 HOUR", "timestamp", "2030-01-02T09:00:00Z"): "[2, 3]",
        ("day > ?", "date", "2030-01-02"): "[3]",
        ("ts::TIMESTAMP::TIME > ?", "time", "09:00:00"): "[3]",
        ("span > ?", "string", "2 hours"): "[3]",
    }
    assert over_jdbc(events, driver, "UTC", expected) == expected


def test_jdbc_gives_an_instant_from_any_zone_with_a_calendar(events, driver):
    expected = {("ts = ?", "timestamp in UTC", "2030-01-02T09:00:00Z"): "[2]", ("day = ?", "date", "2030-01-02"): "[2]"}
    assert over_jdbc(events, driver, "Pacific/Chatham", expected) == expected


@pytest.mark.parametrize(
    ("condition", "value", "kinds"),
    [
        (
            "ts = ?",
            ROWS["ts"][1],
            [pa.timestamp(unit, zone) for unit in ("s", "ms", "us", "ns") for zone in (None, "+05:45")],
        ),
        ("day = ?", ROWS["day"][1], [pa.date32(), pa.date64()]),
        ("ts::TIMESTAMP::TIME = ?", time(9), [pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns")]),
        ("span = ?", ROWS["span"][1], [pa.duration(unit) for unit in ("s", "ms", "us", "ns")]),
    ],
)
def test_a_parameter_means_the_same_in_every_unit(events, condition, value, kinds):
    with events.server.flight(events.token) as connection:
        for kind in kinds:
            found = fetch(connection, select(condition), pa.record_batch([pa.array([value], kind)], ["0"]))
            assert found["id"].to_pylist() == [2], kind


def test_times_are_described_in_milliseconds_and_may_still_be_finer(events):
    with events.server.flight(events.token) as connection, connection.cursor() as cursor:
        described = cursor.adbc_prepare(select("ts > ? AND day > ? AND ts::TIMESTAMP::TIME > ?"))
        assert described.types == [pa.timestamp("ms", "UTC"), pa.date32(), pa.time32("ms")]
        just_before = ROWS["ts"][1] - timedelta(microseconds=1)
        assert fetch(connection, select("ts - INTERVAL 1 MICROSECOND = ?"), [just_before])["id"].to_pylist() == [2]
