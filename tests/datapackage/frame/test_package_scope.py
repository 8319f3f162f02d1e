"""Scopes by place, by condition and along keys."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from stipule import errors, read
from stipule.dataset import Table
from stipule.dataset.filter import FilterSpecError, filter_rows
from stipule.dataset.geometry import decode_wkt, encode_wkb
from stipule.dataset.view import from_bbox, from_geometry_buffer, from_polygon
from stipule.engines import IbisEngine
from stipule.fixtures import sample
from support.corpus import CORPUS, needs_corpus
from support.packages import counts, csv_text, descriptor_of, field, package, query, table, validate

ENGINE = IbisEngine()
PORTLAND = (-123.0, 45.0, -122.0, 46.0)
PACKAGES = CORPUS / "packages"


def of(columns):
    return Table("t", ENGINE.from_arrow(pa.table(columns)), ENGINE)


def column(scoped, name="id"):
    return scoped.select(name).to_arrow()[0].to_pylist()


def ids(loaded):
    return {name: column(each) for name, each in loaded.items()}


def books():
    return read(sample.csv_dir(), spec=sample.DATAPACKAGE)


def key(own, target, field="id"):
    return {"fields": own, "reference": {"resource": target, "fields": field}}


def test_the_references_examples():
    loaded = books()
    venue = loaded["venue"]
    assert (len(loaded.tables), len(loaded.validate().issues), from_bbox(venue, *PORTLAND).count()) == (3, 0, 1)
    assert column(from_polygon(venue, shapely.box(*PORTLAND).wkt)) == [1]
    assert column(from_geometry_buffer(venue, "POINT (-122.6810 45.5230)", 0.5)) == [1]
    assert from_bbox(loaded["book"], *PORTLAND).count() == 10
    scoped = read(sample.parquet_dir(), scope={"bbox": PORTLAND, "columns": {"venue": ["id"]}})
    assert (column(scoped["venue"]), scoped["venue"].columns(), scoped["book"].count()) == ([1], ["id"], 10)
    with pytest.raises(ValueError, match="only one"):
        loaded.scope(bbox=PORTLAND, polygon="POINT (0 0)")


def random_shape(rng):
    def points(count):
        x, y = rng.randint(-8, 8), rng.randint(-8, 8)
        return [(x + rng.randint(-3, 3) / 2, y + rng.randint(-3, 3) / 2) for _ in range(count)]

    blob = shapely.MultiPoint(points(5)).convex_hull
    ring = shapely.Point(points(1)[0]).buffer(6, 2).exterior.buffer(0.25, 1)
    line = shapely.LineString([*points(2), (9, 9)])
    shapes = [shapely.Point(points(1)[0]), line, blob, ring, shapely.MultiPoint(points(2)), shapely.force_3d(line)]
    return rng.choice([*shapes, shapely.GeometryCollection([blob]), shapely.Polygon(), shapely.Point(), None])


SPELLINGS = {
    "wkt": lambda shape: shapely.to_wkt(shape, rounding_precision=-1),
    "lower": lambda shape: shapely.to_wkt(shape, rounding_precision=-1).lower().replace(", ", ","),
    "wkb": shapely.to_wkb,
    "big-endian ewkb": lambda shape: shapely.to_wkb(shapely.set_srid(shape, 4326), byte_order=0, include_srid=True),
    "hex": lambda shape: shapely.to_wkb(shape, hex=True),
    "geojson": shapely.to_geojson,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.slow
def test_random_shapes_agree_with_shapely(spelling):
    rng = random.Random(7)
    shapes = [random_shape(rng) for _ in range(600)]
    cells = [None if shape is None else SPELLINGS[spelling](shape) for shape in shapes]
    rows = of({"id": list(range(len(shapes))), "geometry": cells})

    def where(test):
        return [number for number, is_in in enumerate(test) if is_in]

    for box in [(-2, -1, 3, 4), (0, 0, 0.5, 0.5), (1, -9, 1, 9), (2, 2, 2, 2)]:
        area = shapely.MultiPoint([box[:2], box[2:], (box[0], box[3]), (box[2], box[1])]).convex_hull
        assert column(from_bbox(rows, *box)) == where(shapely.intersects(shapes, area)) != []
    for area in [shape for shape in shapes if shape is not None][:8]:
        assert column(from_polygon(rows, area)) == where(shapely.intersects(shapes, area))
        assert column(from_geometry_buffer(rows, area, 1.2)) == where(shapely.distance(shapes, area) <= 1.2)


@needs_corpus
@pytest.mark.slow
def test_the_corpus_agrees_with_shapely():
    compared = 0
    for folder in sorted(PACKAGES.glob("gmns-*")):
        for loaded in read(folder).values():
            if "geometry" not in loaded.columns() or not any(texts := column(loaded, "geometry")):
                continue
            shapes = shapely.from_wkt(texts)
            west, south, east, north = shapely.total_bounds(shapes)
            box = (west, south, (west + east) / 2, (south + north) / 2)
            circle = shapely.Point(box[2:]).buffer((east - west) / 8)
            for scoped, area in [(from_bbox(loaded, *box), shapely.box(*box)), (from_polygon(loaded, circle), circle)]:
                wanted = [text for text, is_in in zip(texts, shapely.intersects(shapes, area), strict=True) if is_in]
                assert column(scoped, "geometry") == wanted
                compared += len(wanted)
    assert compared > 1000


@pytest.mark.parametrize(
    "cell", ["LINESTRING (9 9, 9", "POINT (9 9) x", "somewhere", '{"type": "Topology"}', "(" * 99999, b"\1\2\0\0\0\xff"]
)
def test_a_cell_that_is_no_shape_stops_the_work(cell):
    with pytest.raises(errors.Invalid, match="is no geometry"):
        from_bbox(of({"geometry": [cell]}), 0, 0, 1, 1).count()


def test_geopoints_geojson_and_coordinates(ws):
    feature = json.dumps({"type": "Feature", "geometry": {"type": "Point", "coordinates": [1, 1]}})
    forms = {
        "plain": (field("at", "geopoint"), "1, 1", "5,5"),
        "array": (field("at", "geopoint", format="array"), "[1, 1]", "[5, 1]"),
        "object": (field("at", "geopoint", format="object"), '{"lon": 1, "lat": 1}', '{"lon": 1, "lat": 5}'),
        "json": (field("at", "geojson"), feature, '{"type": "Feature", "geometry": null}'),
    }
    tables = [
        table(name, [field("id", "integer"), kind], csv_text([["id", "at"], [1, near], [2, far], [3, ""]]))
        for name, (kind, near, far) in forms.items()
    ]
    numbers = [field("id", "integer"), field("e", "number"), field("n", "integer")]
    loaded = read(package(ws, *tables, table("pairs", numbers, "id,e,n\n1,2.0,2\n2,2.1,2\n3,,1\n")))
    assert ids(loaded.scope(bbox=(0, 0, 2, 2), xy=("e", "n"))) == {name: [1] for name in [*forms, "pairs"]}
    assert column(from_geometry_buffer(loaded["pairs"], "POINT (3 2)", 0.95, xy=("e", "n"))) == [2]
    assert column(from_bbox(loaded["json"], 0, 0, 2, 2)) == [1]
    with pytest.raises(errors.Invalid, match="no table has both"):
        loaded.scope(bbox=(0, 0, 2, 2), xy=("e", "north"))


def test_wkb_is_written_as_geoparquet(tmp_path):
    loaded = books()
    texts = column(loaded["venue"], "geometry")
    encoded = encode_wkb(encode_wkb(loaded["venue"], "geometry"), "geometry")
    assert column(encoded, "geometry") == list(shapely.to_wkb(shapely.from_wkt(texts)))
    assert column(decode_wkt(decode_wkt(encoded, "geometry"), "geometry"), "geometry") == texts
    loaded.add_table("venue", encoded)
    loaded.write(tmp_path / "out")
    read(tmp_path / "out").write(tmp_path / "again")
    for name in ("out", "again"):
        about = json.loads(pq.read_metadata(tmp_path / name / "venue.parquet").metadata[b"geo"])["columns"]["geometry"]
        assert (about["encoding"], about["bbox"]) == ("WKB", [-122.68, -1.29, 135.77, 45.52])
        again = read(tmp_path / name)
        assert again.validate().is_clean
        assert column(again["venue"].filter(lambda t: t.id > 0), "geometry") == column(encoded, "geometry")
        assert column(from_bbox(again["venue"], *PORTLAND)) == [1]


def spoil(path, *groups):
    """So that reading them fails."""
    content, about = bytearray(path.read_bytes()), pq.read_metadata(path)
    for group in groups:
        for index in range(about.num_columns):
            chunk = about.row_group(group).column(index)
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            content[start : start + 16] = b"\xff" * 16
    path.write_bytes(content)


@pytest.mark.slow
def test_a_box_passes_over_row_groups_and_files(tmp_path):
    def points(first, count):
        numbers = list(range(first, first + count))
        boxes = [dict.fromkeys(("xmin", "ymin", "xmax", "ymax"), float(number)) for number in numbers]
        return pa.table({"id": numbers, "geometry": shapely.to_wkb(shapely.points(numbers, numbers)), "box": boxes})

    def described(rows, **keys):
        about = {"encoding": "WKB", "geometry_types": [], **keys}
        geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": about}}
        return rows.replace_schema_metadata({"geo": json.dumps(geo)})

    ENGINE.write_parquet(ENGINE.from_arrow(points(0, 130_000).drop(["box"])), tmp_path / "own.parquet")
    spoil(tmp_path / "own.parquet", 1)
    covering = {"bbox": {side: ["box", side] for side in ("xmin", "ymin", "xmax", "ymax")}}
    pq.write_table(described(points(0, 20), covering=covering), tmp_path / "covered.parquet", row_group_size=5)
    spoil(tmp_path / "covered.parquet", 0, 3)
    for first in (0, 10, 20):
        path = tmp_path / f"parts/band={first}/rows.parquet"
        path.parent.mkdir(parents=True)
        pq.write_table(described(points(first, 10), bbox=[first, first, first + 9, first + 9]), path)
    spoil(path, 0)
    pq.write_table(pa.table({"id": range(20), "y": range(20)}), tmp_path / "pairs.parquet", row_group_size=5)
    spoil(tmp_path / "pairs.parquet", 3)

    loaded = read(tmp_path)
    assert ids(loaded.scope(bbox=(9, 9, 10, 10), xy=("id", "y"))) == {name: [9, 10] for name in loaded}
    for each in loaded.values():
        with pytest.raises(errors.Failed):
            from_bbox(each, 0, 0, 1e6, 1e6, xy=("id", "y")).to_arrow()


@pytest.mark.parametrize(
    ("op", "name", "value", "kept"),
    [
        ("eq", "id", 2, [2]),
        ("ne", "uses", "bus", [1, 4]),
        ("lt", "id", 2, [1]),
        ("lte", "id", 2, [1, 2]),
        ("gt", "id", 3, [4]),
        ("gte", "id", 3, [3, 4]),
        ("in", "id", [1, 4], [1, 4]),
        ("isnull", "uses", None, [3]),
        ("notnull", "uses", None, [1, 2, 4]),
        ("between", "id", [2, 3], [2, 3]),
        ("contains", "uses", "BUS", [1, 2, 4]),
        ("contains", "uses", "%", []),
        ("any_of", "uses", ["bus", "tram"], [1, 2]),
        ("all_of", "uses", ["bus", "car"], [1]),
        ("none_of", "uses", ["bus"], [3, 4]),
    ],
)
def test_filter_rows(op, name, value, kept):
    rows = of({"id": [1, 2, 3, 4], "uses": ["car, bus", "bus", None, "minibus"]})
    assert column(filter_rows(rows, [{"col": name, "op": op, "val": value}])) == kept


def test_filter_rows_joins_conditions_and_refuses_bad_ones():
    rows = of({"id": [1, 2, 3]})
    assert column(filter_rows(rows, [])) == [1, 2, 3]
    assert column(filter_rows(rows, [{"col": "id", "op": "gt", "val": 1}, {"col": "id", "op": "lt", "val": 3}])) == [2]
    for bad in ({"col": "x", "op": "eq"}, {"col": "id", "op": "like"}, {"col": "id", "op": "between", "val": 1}):
        with pytest.raises(FilterSpecError):
            filter_rows(rows, [bad])


def test_keys_are_followed_down_and_then_up():
    loaded = books()
    assert loaded.scope(bbox=PORTLAND).validate().has_errors
    cut = loaded.scope(bbox=PORTLAND, follow_keys=True)
    assert ids(cut) == {"author": [1, 5], "venue": [1], "book": [1, 9, 10]}
    assert cut.validate().is_clean
    only = loaded.scope(tables=["book"], where={"book": "row.id == 2"}, follow_keys=True)
    assert ids(only) == {"author": [1], "venue": [3], "book": [2]}
    assert ids(loaded.scope(follow_keys=True)) == ids(loaded)


@pytest.mark.parametrize("seed", range(12))
def test_following_keys_matches_a_model_through_cycles(ws, seed):
    rng = random.Random(seed)
    targets = {name: [rng.choice("abc") for _ in range(2)] for name in "abc"}
    rows = {name: [[n, *(rng.choice([None, rng.randrange(15)]) for _ in "pq")] for n in range(15)] for name in "abc"}
    fields = [field("id", "integer"), field("p", "integer"), field("q", "number")]
    tables = [
        table(
            name,
            fields,
            csv_text([["id", "p", "q"], *rows[name]]),
            {"foreignKeys": [key(own, target) for own, target in zip("pq", targets[name], strict=True)]},
        )
        for name in "abc"
    ]
    edges = [
        ((name, row[0]), (target, value))
        for name in "abc"
        for row in rows[name]
        for target, value in zip(targets[name], row[1:], strict=True)
        if value is not None
    ]
    joined = {"a"}
    kept = {("a", 0), ("a", 1)}
    for links in ([(b, a) for a, b in edges], edges):
        for _ in range(45):
            kept |= {end for start, end in links if start in kept}
            joined |= {each for name in "abc" if joined & {name, *targets[name]} for each in (name, *targets[name])}
    cut = read(package(ws, *tables)).scope(where={"a": "row.id < 2"}, follow_keys=True)
    assert ids(cut) == {name: [n for n in range(15) if (name, n) in kept or name not in joined] for name in "abc"}
    assert cut.validate().is_clean


def test_the_command_writes_a_descriptor_of_what_was_kept(ws):
    rules = [{"id": "cheap", "expr": "row.price < 9.0"}, {"id": "up", "expr": "row.id > 0"}]
    items = {
        "primaryKey": ["id"],
        "foreignKeys": [key("shop", "shops"), key("maker", "makers")],
        "stipule:rules": rules,
    }
    fields = [field("id", "integer"), field("shop", "integer"), field("maker"), field("price", "number")]
    folder = package(
        ws,
        table("shops", [field("id", "integer"), field("geometry")], "id;geometry\n01;POINT (1 1)\n2;POINT (5 5)\n"),
        table("items", fields, "id,shop,maker,price\n1,1,m,1.50\n2,2,m,oops\n", items, path="data/items.csv"),
        table("makers", [field("id")], "id\nm\nn\n"),
    )
    out = ws.inputs / "cut.csv"
    flags = (
        "--bbox",
        "-1,0,2,2",
        "--follow-keys",
        "--columns",
        "items",
        "shop,id,maker",
        "--columns",
        "shops",
        "geometry",
    )
    assert ws.run("package", "scope", folder, out, *flags, "--json").json["total_rows"] == 3
    assert (out / "data/items.csv").read_text() == "shop,id,maker\n1,1,m\n"
    assert descriptor_of(out)["resources"][1]["schema"] == {
        "fields": [fields[1], fields[0], fields[2]],
        **items | {"foreignKeys": items["foreignKeys"][1:], "stipule:rules": rules[1:]},
    }
    assert validate(ws, out)["issues"] == []

    area = ws.file("area.geojson", '\ufeff{"type": "Point", "coordinates": [1, 2]}\n')
    flags = "--tables", "shops,items", "--polygon", area, "--buffer", "1", "--where", "items", "row.id in [1]"
    ws.run("package", "scope", folder, ws.inputs / "cut", *flags)
    assert query(ws, ws.inputs / "cut", "SELECT price, shops.id FROM items, shops") == [[1.5, 1]]
    assert validate(ws, ws.inputs / "cut")["issues"] == []


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--bbox", "2,0,1,1"], "least x"),
        (["--bbox", "0,0,1,1", "--geometry-column", "geom"], "no table has a column `geom`"),
        (["--polygon", "POLYGON ((0 0"], "is no geometry"),
        (["--tables", "bok"], "did you mean `book`"),
        (["--where", "book", "row.idd > 1"], "did you mean `id`"),
        (["--tables", "book", "--where", "venue", "true"], "not among"),
        (["--columns", "book", "id,nope"], "no column `nope`"),
    ],
)
def test_a_bad_scope_writes_nothing(ws, flags, says):
    ws.fails("package", "scope", sample.DATAPACKAGE, ws.inputs / "out", *flags, says=says)


def test_a_scope_goes_over_its_source_only_if_it_is_told_to(ws):
    folder = package(ws, table("t", [field("id", "integer")], "id\n1\n2\n"))
    ws.fails("package", "scope", folder, folder, "--where", "t", "row.id == 2", says="--overwrite")
    ws.run("package", "scope", folder, folder, "--where", "t", "row.id == 2", "--overwrite")
    assert (folder / "t.csv").read_text() == "id\n2\n"


@needs_corpus
@pytest.mark.parametrize("dest", ["district.csv", "district"])
@pytest.mark.parametrize("by_nodes", [[], ["--xy", "x_coord,y_coord"]])
@pytest.mark.slow
def test_a_district_of_lima_has_no_new_fault(ws, dest, by_nodes):
    source, out = PACKAGES / "gmns-lima", ws.inputs / dest
    ws.run("package", "scope", source, out, "--bbox", "1515000,995000,1525000,1005000", "--follow-keys", *by_nodes)
    whole, cut = validate(ws, source), validate(ws, out)
    assert all(count <= counts(whole).get(rule, 0) for rule, count in counts(cut).items())
    assert {issue["code"] for issue in cut["issues"]} <= {issue["code"] for issue in whole["issues"]}
    for name in ("node", "link", "geometry", "lane"):
        assert 0 < cut["metadata"]["rows"][name] < whole["metadata"]["rows"][name]


def test_a_slip_in_a_tables_name_does_not_keep_all_its_columns():
    with pytest.raises(KeyError, match="'author'"):
        read(sample.DATAPACKAGE).scope(columns={"authors": ["id"]})
