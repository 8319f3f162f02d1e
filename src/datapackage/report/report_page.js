// The report's texts come from users' files, so they reach the page only as text nodes, never as markup.
"use strict";

const SEVERITIES = ["error", "warning", "info"];
const FACETS = ["table", "severity", "category", "code"];
const ROWS_PER_PAGE = 200;
const NO_TABLE = "(package)";

const byId = (id) => document.getElementById(id);
const grouped = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
const bySeverity = (a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);
const textOf = (value) => (Array.isArray(value) ? value.map(textOf).join(", ") : String(value));
const fileName = (path) => path.split("/").findLast(Boolean) ?? path;
const isLocated = (issue) => Number.isFinite(issue.extra.x) && Number.isFinite(issue.extra.y);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(byId("plot").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const report = JSON.parse(byId("report").textContent);
const rowsRead = new Map(Object.entries(report.metadata.rows));
// An issue that only totals a rule's rows is left out: the summary has that count.
const issues = report.issues.filter((issue) => !("total_violations" in issue.extra)).sort(bySeverity);
const rules = gatherRules();
let matching = issues;
let picked = null; // The issues of a rule or of a point on the map, as a further filter.
const expanded = new Set();

// Gives each issue its `rule`. Rules of rows come with exact counts; the others are listed in full.
function gatherRules() {
  const found = new Map();
  const keyOf = ({ table, code, severity }, column) => JSON.stringify([table, code, severity, column]);
  const ruleAt = (key, { table, code, severity }) => {
    if (!found.has(key)) found.set(key, { table, code, severity, columns: new Set(), count: 0, issues: [] });
    return found.get(key);
  };
  for (const exact of report.metadata.counts) {
    const rule = ruleAt(keyOf(exact, exact.column), exact);
    rule.count += exact.count;
    if (exact.column !== null) rule.columns.add(exact.column);
  }
  for (const issue of issues) {
    if (issue.row !== null || issue.code === "structural.blank_row") {
      const columns = [issue.column, issue.extra.key, null].filter((column) => column !== undefined);
      issue.rule = columns.map((column) => found.get(keyOf(issue, column))).find(Boolean);
    }
    if (!issue.rule) {
      issue.rule = ruleAt(keyOf(issue, false), issue);
      issue.rule.count += 1;
      if (issue.column !== null) issue.rule.columns.add(issue.column);
    }
    issue.rule.issues.push(issue);
  }
  return [...found.values()].sort(bySeverity);
}

const isSampled = (rule) => rule.count > rule.issues.length;
const badge = (severity) => element("span", `badge ${severity}`, severity);
const totalOf = (severity) => sum(rules, (rule) => (rule.severity === severity ? rule.count : 0));

function showVerdict() {
  const notRun = report.metadata.not_run;
  const errors = totalOf("error");
  let [verdict, tone] = ["Valid", "valid"];
  if (notRun > 0) [verdict, tone] = ["Not fully checked", "warning"];
  if (errors > 0) [verdict, tone] = ["Invalid", "error"];
  document.title = report.title ?? `${verdict}: ${fileName(report.source)}`;
  byId("verdict").textContent = verdict;
  byId("verdict").className = tone;
  byId("name").textContent = report.title ?? fileName(report.source);
  byId("source").textContent = report.source;
  byId("created").textContent = `${report.created_at.slice(0, 19).replace("T", " ")} UTC`;
  const total = (label, count, toneIfAny = "") =>
    element("div", `card ${count > 0 ? toneIfAny : ""}`, element("dt", "", label), element("dd", "", grouped(count)));
  fill(byId("totals"), [
    total("Errors", errors, "error"),
    total("Warnings", totalOf("warning"), "warning"),
    total("Checks not run", notRun, "warning"),
    total("Rows read", sum([...rowsRead.values()], Number)),
    total("Tables read", rowsRead.size),
  ]);
  byId("not-run").hidden = notRun === 0;
  byId("not-run-count").textContent = `${counted(notRun, "check")} did not run.`;
  byId("show-not-run").onclick = () => jumpTo("Checks not run", issues.filter((issue) => issue.not_run));
}

function ruleRow(rule) {
  const MOST_COLUMNS = 5;
  const others = rule.columns.size > MOST_COLUMNS ? ` and ${grouped(rule.columns.size - MOST_COLUMNS)} more` : "";
  const columns = [...rule.columns].slice(0, MOST_COLUMNS).join(", ") + others;
  const count = element("td", "count", element("strong", "", grouped(rule.count)));
  if (isSampled(rule)) count.append(element("small", "", `first ${grouped(rule.issues.length)} listed`));
  if (rule.issues.some((issue) => issue.not_run)) count.append(element("small", "", "not run"));
  const name = element("td", "", badge(rule.severity), element("button", "code", rule.code));
  const row = element("tr", "rule", name, element("td", "", columns), count);
  row.onclick = () => jumpTo([rule.table, columns, rule.code].filter(Boolean).join(" · "), rule.issues);
  return row;
}

function showSummary() {
  const isAbsence = (rule) => rule.code === "structural.missing_optional_resource";
  const tables = groupBy(rules.filter((rule) => !isAbsence(rule)), (rule) => rule.table);
  const size = (table) =>
    element("span", "muted", rowsRead.has(table) ? counted(rowsRead.get(table), "row") : "not read");
  for (const [table, itsRules] of tables) {
    const heading = element("th", "", ...(table === null ? [NO_TABLE] : [element("bdi", "", table), " ", size(table)]));
    Object.assign(heading, { colSpan: 3, scope: "rowgroup" });
    const body = byId("rules").firstElementChild.createTBody();
    fill(body, [element("tr", "", heading), ...itsRules.map(ruleRow)]);
  }
  const mention = (id, ...parts) => {
    byId(id).hidden = false;
    byId(id).append(element("span", "", ...parts));
  };
  for (const table of rowsRead.keys()) {
    if (!tables.has(table)) mention("clean", element("bdi", "", table), " ", size(table));
  }
  for (const rule of rules.filter(isAbsence)) mention("absent", rule.table);
}

function placeOf({ extra }) {
  if (!("path" in extra)) return "";
  return "line" in extra ? `${extra.path}:${extra.line}` : extra.path;
}

function issueDetails(issue) {
  const list = element("dl", "");
  const add = (label, ...content) => list.append(element("dt", "", label), element("dd", "", ...content));
  const { path, line, value, x, y, ...others } = issue.extra;
  if (issue.fix_hint) add("Hint", issue.fix_hint);
  if (path !== undefined) add("Place", element("span", "code", placeOf(issue)));
  if (value === "") add("Value", element("em", "muted", "empty"));
  else if (value !== undefined) add("Value", element("span", "code value", textOf(value)));
  if (issue.table !== null) add("Table", issue.table);
  if (issue.column !== null) add("Column", issue.column);
  if (issue.row !== null) add("Row", String(issue.row), element("span", "muted", " (counted from 0)"));
  add("Category", issue.category);
  for (const [key, extra] of Object.entries(others)) {
    add(key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " "), textOf(extra));
  }
  if (isLocated(issue)) {
    const show = element("button", "", "Show on map");
    show.onclick = () => map.centreOn(issue);
    add("Position", `${x}, ${y}`, show);
  }
  return list;
}

function issueRow(issue) {
  const origin = [issue.code, fileName(placeOf(issue))].filter(Boolean).join(" · ");
  const what = element("span", "what", element("span", "", issue.message), element("span", "muted code", origin));
  const row = element("details", "", element("summary", "", badge(issue.severity), what), issueDetails(issue));
  row.open = expanded.has(issue);
  row.ontoggle = () => {
    if (row.open) expanded.add(issue);
    else expanded.delete(issue);
    map.drawRings();
  };
  return row;
}

// A page at a time: laying out thousands of rows would stall every keystroke.
function listMore() {
  const list = byId("list");
  const listed = list.childElementCount;
  list.append(...matching.slice(listed, listed + ROWS_PER_PAGE).map(issueRow));
  const left = matching.length - list.childElementCount;
  byId("more").hidden = left === 0;
  byId("more").textContent = `Show ${Math.min(left, ROWS_PER_PAGE)} more (${grouped(left)} left)`;
}

function searchText(issue) {
  const { message, code, table, column, fix_hint, extra } = issue;
  issue.searchText ??= [message, code, table, column, fix_hint, placeOf(issue), ...Object.values(extra)]
    .join("\n")
    .toLowerCase();
  return issue.searchText;
}

// The values behind each menu's options, the first of which is "All".
const choices = new Map(FACETS.map((facet) => [facet, [...new Set(issues.map((issue) => issue[facet]))]]));

function applyFilters() {
  const tests = [];
  for (const [facet, values] of choices) {
    const chosen = byId(facet).selectedIndex - 1;
    if (chosen >= 0) tests.push((issue) => issue[facet] === values[chosen]);
  }
  const wanted = byId("search").value.trim().toLowerCase();
  if (wanted) tests.push((issue) => searchText(issue).includes(wanted));
  matching = (picked ?? issues).filter((issue) => tests.every((test) => test(issue)));

  const isFiltered = tests.length > 0 || picked !== null;
  byId("matches").textContent = (isFiltered ? `${grouped(matching.length)} of ` : "") + counted(issues.length, "issue");
  byId("pick").hidden = picked === null;
  byId("clear").hidden = !isFiltered;
  // A search that finds nothing proves nothing about the rows that are not listed.
  const sampled = (wanted ? rules : [...new Set(matching.map((issue) => issue.rule))]).filter(isSampled);
  const unlisted = sum(sampled, (rule) => rule.count - rule.issues.length);
  byId("sampled").hidden = sampled.length === 0;
  byId("sampled").textContent =
    `This is a sample: it leaves out ${counted(unlisted, "more failure")} of ${counted(sampled.length, "rule")}. ` +
    "The counts above are exact, and --failures FILE.parquet saves every failing row.";
  byId("list").replaceChildren();
  listMore();
}

function refresh() {
  applyFilters();
  map.show(matching);
}

function clearFilters() {
  for (const facet of FACETS) byId(facet).selectedIndex = 0;
  byId("search").value = "";
  picked = null;
}

function pick(label, chosen) {
  picked = chosen;
  byId("pick").textContent = label;
}

function jumpTo(label, chosen) {
  clearFilters();
  pick(label, chosen);
  refresh();
  byId("issues").scrollIntoView();
}

function setUpFilters() {
  for (const [facet, values] of choices) {
    if (facet !== "severity") values.sort();
    fill(byId(facet), ["All", ...values].map((value) => new Option(value ?? NO_TABLE)));
    byId(facet).onchange = refresh;
  }
  byId("search").oninput = refresh;
  byId("more").onclick = listMore;
  byId("pick").onclick = () => {
    picked = null;
    refresh();
  };
  byId("clear").onclick = () => {
    clearFilters();
    refresh();
  };
}

class IssueMap {
  static MARGIN = 44;
  // Issues closer than this many pixels share a point, which bounds the size of the drawing.
  static CELL = 14;

  constructor(located, onPick) {
    this.plot = byId("plot");
    this.total = located.length;
    this.onPick = onPick;
    // By majority, since a coordinate out of range may be the very fault that is reported.
    const onGlobe = located.filter(({ extra }) => Math.abs(extra.x) <= 180 && Math.abs(extra.y) <= 90);
    this.inDegrees = onGlobe.length > located.length / 2;
    byId("map").hidden = located.length === 0;
    byId("zoom-in").onclick = () => this.zoom(2);
    byId("zoom-out").onclick = () => this.zoom(0.5);
    byId("zoom-fit").onclick = () => this.fit();
    this.plot.onpointerdown = (event) => this.startDrag(event);
    this.plot.onpointermove = (event) => this.drag(event);
    this.plot.onpointerleave = () => (this.grip = null);
    addEventListener("resize", () => this.plot.clientWidth !== this.width && this.fit());
  }

  show(shown) {
    this.shown = shown.filter(isLocated);
    byId("located").textContent =
      `${grouped(this.shown.length)} of ${counted(this.total, "located issue")}, ` +
      `in ${this.inDegrees ? "longitude and latitude" : "projected coordinates"}. Click a point to list its issues.`;
    this.fit();
  }

  fit() {
    if (this.total === 0) return;
    [this.width, this.height] = [this.plot.clientWidth, this.plot.clientHeight];
    if (this.shown.length === 0) return this.draw();
    const [x, y] = ["x", "y"].map((axis) => {
      const values = this.shown.map((issue) => issue.extra[axis]);
      // Halved first, so that the largest numbers do not overflow.
      const [low, high] = [Math.min, Math.max].map((extreme) => values.reduce((a, b) => extreme(a, b)) / 2);
      return { middle: low + high, reach: high - low };
    });
    this.centre = { x: x.middle, y: y.middle };
    // A degree of longitude shrinks towards the poles.
    this.aspect = this.inDegrees && Math.abs(y.middle) < 85 ? Math.cos((y.middle * Math.PI) / 180) : 1;
    const room = (pixels) => Math.max(pixels / 2 - IssueMap.MARGIN, 1);
    const unitsPerPixel = Math.max((x.reach * this.aspect) / room(this.width), y.reach / room(this.height));
    this.unitsPerPixel = unitsPerPixel || (this.inDegrees ? 1e-4 : 10);
    this.draw();
  }

  zoom(factor) {
    this.unitsPerPixel /= factor;
    this.draw();
  }

  centreOn({ extra: { x, y } }) {
    this.centre = { x, y };
    this.draw();
    byId("map").scrollIntoView({ block: "nearest" });
  }

  startDrag({ clientX, clientY }) {
    this.grip = { clientX, clientY, ...this.centre, moved: false };
  }

  drag({ clientX, clientY, buttons }) {
    if (buttons !== 1 || !this.grip) return;
    const [right, down] = [clientX - this.grip.clientX, clientY - this.grip.clientY];
    // A click may wobble, and redrawing would take its point from under it.
    this.grip.moved ||= Math.hypot(right, down) > 4;
    if (!this.grip.moved) return;
    this.centre = {
      x: this.grip.x - (right * this.unitsPerPixel) / this.aspect,
      y: this.grip.y + down * this.unitsPerPixel,
    };
    this.draw();
  }

  pixelOf({ x, y }) {
    return {
      cx: this.width / 2 + ((x - this.centre.x) * this.aspect) / this.unitsPerPixel,
      cy: this.height / 2 - (y - this.centre.y) / this.unitsPerPixel,
    };
  }

  inView(candidates) {
    const placed = candidates.map((issue) => ({ issue, ...this.pixelOf(issue.extra) }));
    return placed.filter(({ cx, cy }) => cx >= 0 && cx <= this.width && cy >= 0 && cy <= this.height);
  }

  draw() {
    const cell = (pixel) => Math.floor(pixel / IssueMap.CELL);
    const clusters = groupBy(this.inView(this.shown), ({ cx, cy }) => cell(cx) * this.height + cell(cy));
    fill(byId("grid"), this.shown.length > 0 ? this.grid() : []);
    // Issues are in order of severity, and the worst go on top.
    fill(byId("points"), [...clusters.values()].reverse().map((cluster) => this.point(cluster)));
    this.drawRings();
  }

  point(cluster) {
    const [{ issue, cx, cy }] = cluster;
    const title = shape("title", {}, cluster.length === 1 ? issue.message : counted(cluster.length, "issue"));
    const r = Math.min(5 + Math.log2(cluster.length), 9);
    const point = shape("circle", { cx, cy, r, class: issue.severity }, title);
    point.onclick = () => this.onPick(cluster.map((placed) => placed.issue));
    return point;
  }

  drawRings() {
    const ringed = this.inView(this.shown.filter((issue) => expanded.has(issue)));
    fill(byId("rings"), ringed.map(({ cx, cy }) => shape("circle", { cx, cy, r: 12 })));
  }

  // Round coordinates, at least 70 pixels apart.
  ticks(middle, unitsPerPixel, pixels) {
    const least = 70 * unitsPerPixel;
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = decade * [1, 2, 5, 10].find((digit) => digit * decade >= least);
    const first = Math.ceil((middle - (pixels / 2) * unitsPerPixel) / step);
    const ticks = Array.from({ length: Math.ceil(pixels / 70) }, (_, i) => (first + i) * step);
    return ticks.map((tick) => Number(tick.toPrecision(12))).filter(Number.isFinite);
  }

  grid() {
    const label = (value, x, y) => shape("text", { x, y }, `${value}${this.inDegrees ? "°" : ""}`);
    const upright = this.ticks(this.centre.x, this.unitsPerPixel / this.aspect, this.width).flatMap((x) => {
      const { cx } = this.pixelOf({ ...this.centre, x });
      const line = shape("line", { x1: cx, x2: cx, y2: this.height });
      return cx > this.width - 50 ? [line] : [line, label(x, cx + 3, this.height - 4)];
    });
    const level = this.ticks(this.centre.y, this.unitsPerPixel, this.height).flatMap((y) => {
      const { cy } = this.pixelOf({ ...this.centre, y });
      const line = shape("line", { y1: cy, y2: cy, x2: this.width });
      return cy < 14 || cy > this.height - 16 ? [line] : [line, label(y, 4, cy - 3)];
    });
    return [...upright, ...level];
  }
}

// Picking a point narrows the list and leaves the map as it is, so that the next point is one click away.
const map = new IssueMap(issues.filter(isLocated), (chosen) => {
  const [first] = chosen;
  expanded.clear();
  expanded.add(first);
  pick(`Near ${first.extra.x}, ${first.extra.y}`, chosen);
  applyFilters();
  map.drawRings();
});

showVerdict();
showSummary();
setUpFilters();
byId("issues").hidden = issues.length === 0;
document.querySelector("main").hidden = false;
refresh();
