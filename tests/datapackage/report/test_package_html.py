"""The HTML report, in headless Chromium. STIPULE_CHROMIUM names the browser if `chromium` is not on PATH."""

import csv
import itertools
import json
import os
import select
import shutil
import socket
import subprocess

import pytest

from support import TIMEOUT, Workspace

pytestmark = pytest.mark.slow

CHROMIUM = shutil.which(os.environ.get("STIPULE_CHROMIUM", "chromium"))
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class Browser:
    """One tab, driven over the DevTools protocol."""

    def __init__(self, profile):
        # Chromium reads commands from descriptor 3 and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
        command = [*shell, CHROMIUM, *FLAGS, f"--user-data-dir={profile}", "about:blank"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.events = []
        self._unread = b""
        self._numbers = itertools.count(1)
        self._session = {}
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def close(self):
        # Chromium quits when its pipe closes.
        try:
            self.process.communicate(timeout=TIMEOUT)
        finally:
            self.process.kill()

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "Chromium does not answer"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has quit"
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        number = next(self._numbers)
        request = {"id": number, "method": method, "params": params, **self._session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (answer := self._receive()).get("id") != number:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, width=1280, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()
        return self

    def run(self, script):
        result = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def each(self, selector, expression):
        """The expression's value for each visible element, which it knows as `it`."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.run(f"{found}.filter(it => it.checkVisibility()).map(it => {expression})")

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def wait_for_render(self):
        self.run("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def middle(self, selector):
        x, y = self.run(f"""{{
            const it = document.querySelector({json.dumps(selector)});
            it.scrollIntoView({{block: "center"}});
            const box = it.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2] }}""")
        return x, y

    def drag(self, selector, right):
        x, y = self.middle(selector)
        for kind, at in (("mousePressed", x), ("mouseMoved", x + right), ("mouseReleased", x + right)):
            self.call("Input.dispatchMouseEvent", type=kind, x=at, y=y, button="left", clickCount=1)
        self.wait_for_render()

    def click(self, selector):
        self.drag(selector, 0)

    def press_enter(self, selector):
        self.run(f"document.querySelector({json.dumps(selector)}).focus()")
        self.call("Input.dispatchKeyEvent", type="keyDown", key="Enter", text="\r", windowsVirtualKeyCode=13)
        self.wait_for_render()

    def choose(self, menu, label):
        self.run(f"""{{
            const menu = document.getElementById("{menu}");
            menu.selectedIndex = [...menu.options].findIndex(it => it.textContent === {json.dumps(label)});
            menu.dispatchEvent(new Event("change")) }}""")

    def search(self, text):
        self.run("document.getElementById('search').select()")
        self.call("Input.insertText", text=text)

    def details(self):
        return dict(self.each("details[open] dt", "[it.textContent, it.nextSibling.firstChild.textContent]"))

    def points(self):
        return self.each("#points circle", "[it.cx.baseVal.value, it.cy.baseVal.value]")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if CHROMIUM is None:
        stop = pytest.fail if os.environ.get("STIPULE_REQUIRE_CHROMIUM") else pytest.skip
        stop("the HTML report is not tested: install Chromium, or name it in STIPULE_CHROMIUM")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture(autouse=True)
def _no_script_fails(browser):
    yield
    assert browser.seen("Runtime.exceptionThrown") == []


def field(name, kind="integer", **constraints):
    return {"name": name, "type": kind, "constraints": constraints}


def table(folder, name, fields, rows, path=None, **schema):
    path = path or f"{name}.csv"
    with (folder / path).open("w", newline="") as file:
        csv.writer(file).writerows([[each["name"] for each in fields], *rows])
    return {"name": name, "path": path, "schema": {"fields": fields, **schema}}


def report(ws, *resources, code=(0, 1)):
    (ws.root / "datapackage.json").write_text(json.dumps({"name": "transit", "resources": resources}))
    page = ws.folder / "report.html"
    ws.run("package", "validate", ws.root, "--html", page, code=code)
    return page


@pytest.fixture(scope="module")
def transit(tmp_path_factory):
    """Three located errors in `stops`; in `trips`, 250 of one rule, a broken key and a blank row."""
    ws = Workspace(tmp_path_factory.mktemp("transit"))
    places = [field("id"), field("lon", "number"), field("lat", "number"), field("bays", maximum=9)]
    stops = [[1, -9.2, 38.7, 12], [2, -9.1, 38.8, "Many"], [3, -9.0, 38.6, 15], [4, -9.0, 38.9, 1]]
    trips = [*([1, -1] for _ in range(250)), [], [77, 5]]
    key = {"fields": "stop", "reference": {"resource": "stops", "fields": "id"}}
    return report(
        ws,
        table(ws.root, "stops", places, stops),
        table(ws.root, "trips", [field("stop"), field("fare", minimum=0)], trips, foreignKeys=[key]),
        table(ws.root, "lines", [field("id")], [[1]]),
    )


def test_summary_has_exact_counts(browser, transit):
    page = browser.open(transit)
    assert page.texts("#verdict") == ["Invalid"]
    assert page.texts("#totals dd") == ["254", "1", "0", "256", "3"]
    assert "254 errors, 1 warning; read 256 rows in 3 tables" in transit.read_text()
    assert page.texts("#rules tbody th") == ["stops 4 rows", "trips 251 rows"]
    assert sorted(
        page.each(
            ".rule", "[...it.querySelectorAll('button, td:nth-child(2), strong, small')].map(part => part.textContent)"
        )
    ) == [
        ["fk.missing_target", "stop", "1"],
        ["schema.maximum", "bays", "2"],
        ["schema.minimum", "fare", "250", "first 100 listed"],
        ["schema.type", "bays", "1"],
        ["structural.blank_row", "", "1"],
    ]
    assert page.texts("#clean > span") == ["lines 1 row"]
    assert page.texts("#not-run") == []


def test_keys_and_misshapen_rows_are_counted_once(browser, ws):
    fields = [field("a", unique=True), field("b")]
    page = browser.open(
        report(ws, table(ws.root, "t", fields, [[1, 1], [1, 1], [2], [3, 3, 3]], primaryKey=["a", "b"]))
    )
    errors = page.texts("#totals dd")[0]
    assert f"INVALID: {errors} errors" in (ws.folder / "report.html").read_text()
    assert page.texts("#matches") == [f"{errors} issues"]
    assert page.texts("#sampled") == []


def test_a_sample_says_so(browser, transit):
    page = browser.open(transit)
    assert "leaves out 150 more failures of 1 rule" in page.texts("#sampled")[0]
    page.choose("table", "stops")
    assert page.texts("#sampled") == []


@pytest.mark.parametrize(
    ("menu", "label", "rows", "points"),
    [
        ("table", "stops", 3, 3),
        ("severity", "warning", 1, 0),
        ("category", "foreign_key", 1, 0),
        ("code", "schema.maximum", 2, 2),
    ],
)
def test_a_menu_filters_rows_and_points(browser, transit, menu, label, rows, points):
    page = browser.open(transit)
    page.choose(menu, label)
    assert (len(page.texts("summary")), len(page.points())) == (rows, points)
    assert page.texts("#matches") == [f"{rows} of 105 issues"]
    page.click("#clear")
    assert (len(page.texts("summary")), len(page.points())) == (105, 3)


def test_search_combines_with_the_menus(browser, transit):
    page = browser.open(transit)
    for text in ("mANY", "stops.csv:3"):
        page.search(text)
        assert page.texts("summary .code") == ["schema.type · stops.csv:3"]
    page.choose("table", "trips")
    assert page.texts("summary") == []


def test_a_rule_lists_its_rows(browser, transit):
    page = browser.open(transit)
    page.click(".rule:has(small)")
    assert page.texts("#matches") == ["100 of 105 issues"]
    page.click("#pick")
    assert page.texts("#matches") == ["105 issues"]


@pytest.mark.parametrize("toggle", [Browser.click, Browser.press_enter])
def test_a_row_expands(browser, transit, toggle):
    page = browser.open(transit)
    page.choose("category", "foreign_key")
    assert page.texts("details dd") == []
    toggle(page, "summary")
    details = page.details()
    assert details["Place"].endswith("/trips.csv:253")
    assert (details["Value"], details["Target table"]) == ("77", "stops")
    assert details["Hint"]
    toggle(page, "summary")
    assert page.texts("details dd") == []


def test_points_are_tied_to_rows(browser, transit):
    page = browser.open(transit)
    assert "longitude and latitude" in page.texts("#located")[0]
    west, north, south = sorted(page.points())
    assert north[1] < west[1] < south[1]
    page.click(f"#points circle:nth-child({page.points().index(north) + 1})")
    assert page.texts("#matches") == ["1 of 105 issues"]
    assert page.details()["Value"] == "Many"
    assert page.each("#rings circle", "[it.cx.baseVal.value, it.cy.baseVal.value]") == [north]
    page.click("summary")
    assert page.texts("#rings circle") == []


def test_the_map_moves(browser, transit):
    page = browser.open(transit)
    fitted = page.points()
    page.drag("#plot", 30)
    assert [x - 30 for x, _ in page.points()] == pytest.approx([x for x, _ in fitted], abs=1)
    page.click("#zoom-in")
    assert len(page.points()) < len(fitted)
    page.click("#zoom-fit")
    assert page.points() == fitted


@pytest.mark.parametrize(
    "places", [[(322754, 4698346)], [(322754, 4698346), (322841, 4698178)], [(-1e308, 0), (1e308, 0)]]
)
def test_projected_points_are_in_view(browser, ws, places):
    fields = [field("x", "number"), field("y", "number"), field("lanes")]
    page = browser.open(report(ws, table(ws.root, "nodes", fields, [[*place, "?"] for place in places])))
    assert "projected" in page.texts("#located")[0]
    assert len(page.points()) == len(places)


def test_no_map_without_coordinates(browser, ws):
    page = browser.open(report(ws, table(ws.root, "t", [field("id")], [["?"]])))
    assert len(page.texts("summary")) == 1
    assert page.texts("#map") == []


def test_a_valid_package(browser, ws):
    page = browser.open(report(ws, table(ws.root, "t", [field("id")], [[1]])))
    assert page.texts("#verdict") == ["Valid"]
    assert page.texts("#issues") == []


def test_checks_that_did_not_run(browser, ws):
    (ws.root / "budget.xlsx").write_bytes(b"PK")
    sheet = {"name": "budget", "path": "budget.xlsx", "schema": {"fields": [field("id")]}}
    page = browser.open(report(ws, table(ws.root, "t", [field("id")], [[1]]), sheet, code=2))
    assert page.texts("#verdict") == ["Not fully checked"]
    assert page.texts("#not-run-count") == ["1 check did not run."]
    assert page.texts("#rules tbody th") == ["budget not read"]
    page.click("#show-not-run")
    assert ["budget" in text for text in page.texts("summary")] == [True]


@pytest.mark.parametrize(
    "text",
    [
        "</script><script>window.ran = 1</script>",
        "<!--<script>",
        "\"'><img src=x onerror='window.ran = 1'>",
        "</title></svg></noscript><b>&amp;",
        "{script} {0} \\u003c \u2028 ${ran = 1}",
        "__proto__",
    ],
)
def test_text_stays_text(browser, tmp_path, text):
    ws = Workspace(tmp_path / text)
    fields = [field("x"), field("y"), field(text)]
    path = text.replace("/", "").replace("\\", "").replace("$", "") + ".csv"
    page = browser.open(report(ws, table(ws.root, text, fields, [[1, 2, text]], path)))
    page.choose("table", text)
    page.click("#points circle")
    details = page.details()
    assert (details["Table"], details["Column"], details["Value"]) == (text, text, text)
    assert details["Place"] == f"{ws.root / path}:2"
    assert page.texts("#source") == [str(ws.root)]
    assert f"{text} 1 row" in page.texts("#rules tbody th")
    assert page.run("[window.ran, document.scripts.length, document.querySelector('img, b')]") == [None, 2, None]


def test_nothing_is_fetched(browser, transit):
    page = browser.open(transit)
    page.click("#points circle")
    assert [sent["request"]["url"] for sent in page.seen("Network.requestWillBeSent")] == [transit.as_uri()]
    assert page.seen("Log.entryAdded") == []


def test_the_policy_forbids_requests_and_other_scripts(browser, transit):
    page = browser.open(transit)
    with socket.create_server(("127.0.0.1", 0)) as server:
        refused = page.run(f"""new Promise(done => {{
            const refused = [];
            addEventListener("securitypolicyviolation", it => {{
                if (refused.push(it.effectiveDirective) === 3) done(refused);
            }});
            const url = "http://127.0.0.1:{server.getsockname()[1]}/";
            fetch(url).catch(() => {{}});
            new Image().src = url;
            document.body.append(Object.assign(document.createElement("script"), {{text: "window.ran = 1"}}));
        }})""")
        assert sorted(refused) == ["connect-src", "img-src", "script-src-elem"]
        assert select.select([server], [], [], 0)[0] == []


def test_dark_on_a_phone(browser, transit):
    background = "getComputedStyle(document.body).backgroundColor"
    light = browser.open(transit).run(background)
    page = browser.open(transit, width=360, scheme="dark")
    page.click("summary")
    assert page.run(background) != light
    assert max(page.each("main *:not(svg *)", "it.getBoundingClientRect().right")) <= 360


def test_many_issues_make_a_small_page(browser, ws):
    fields = [field("x"), field("y"), *(field(f"c{i}") for i in range(200))]
    rows = [[i % 10 * 1000, i // 10 * 1000, *["?"] * 200] for i in range(100)]
    page = browser.open(report(ws, table(ws.root, "wide", fields, rows)))
    assert page.texts("#matches") == ["20,000 issues"]
    assert (len(page.texts("summary")), len(page.points())) == (200, 100)
    page.click("#more")
    assert len(page.texts("summary")) == 400
    page.search("wide.c199 row 99:")
    assert page.texts("#matches") == ["1 of 20,000 issues"]
