import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from flowatlas.errors import UserError
from flowatlas.roads.reading import read_network
from flowatlas.roads.settings import MatchSettings
from roads.streets import degrees, drive, edge_frame, grid, route

TRACK = drive((50, 0), (400, 0), (400, 350))
EDGES = [11021, 21031, 31032, 32033]


@pytest.fixture
def edges():
    return edge_frame(*grid(3))


def as_layer(edges):
    return gpd.GeoDataFrame(edges, geometry=gpd.GeoSeries.from_wkt(edges.geometry), crs=4326)


def lines(*rows, **columns):
    return gpd.GeoDataFrame(columns, geometry=[shapely.LineString(degrees(row)) for row in rows], crs=4326)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: re.sub(r"(?m)^\d+", r"\g<0>.0", text).replace("G (", "G\N{NO-BREAK SPACE}("),
        lambda text: "\ufeffRoads of the town\r\n\r\n" + text.replace("\n", "\r\n") + ",,,\r\n",
        lambda text: text.replace("edge_id,source,target,geometry", "Edge ID,Source,Target,WKT"),
    ],
)
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_csv_as_people_save_it(edges, tmp_path, save, separator):
    text = save(edges.to_csv(index=False, sep=separator))
    (tmp_path / "roads.csv").write_text(text.replace(",,,", separator * 3), newline="")
    assert route(read_network(tmp_path / "roads.csv"), TRACK)["edges"] == EDGES


@pytest.mark.parametrize(
    "rename", [lambda i: 2**63 - i, lambda i: -i, lambda i: f"00{i}", lambda i: str(2**64 - i)]
)
def test_ids_come_back_as_given(edges, tmp_path, rename):
    for column in ("edge_id", "source", "target"):
        edges[column] = [rename(value) for value in edges[column].tolist()]
    edges.to_csv(tmp_path / "roads.csv", index=False)
    row = route(read_network(tmp_path / "roads.csv"), TRACK)
    assert (row["edges"], row["junctions"]) == (
        list(map(rename, EDGES)),
        list(map(rename, [21, 31, 32]))[::2],
    )


@pytest.mark.parametrize("name", ["roads.gpkg", "roads.shp", "roads.geojson", "roads.fgb", "roads.parquet"])
def test_layers_in_a_projection(edges, tmp_path, name):
    layer = as_layer(edges).to_crs(32632)
    (layer.to_parquet if name.endswith("parquet") else layer.to_file)(tmp_path / name)
    assert route(read_network(f"file://{tmp_path / name}"), TRACK)["edges"] == EDGES


def test_a_layer_with_no_crs_must_be_in_degrees(edges, tmp_path):
    for crs in (4326, 32632):
        as_layer(edges).to_crs(crs).to_file(tmp_path / f"{crs}.shp")
        (tmp_path / f"{crs}.prj").unlink()
    assert route(read_network(tmp_path / "4326.shp"), TRACK)["edges"] == EDGES
    with pytest.raises(UserError, match="roads_crs"):
        read_network(tmp_path / "32632.shp")
    network = read_network(tmp_path / "32632.shp", MatchSettings(roads_crs="EPSG:32632"))
    assert route(network, TRACK)["edges"] == EDGES


def test_the_line_layer_is_found_or_asked_for(edges, tmp_path):
    path, layer = tmp_path / "town.gpkg", as_layer(edges)
    layer.set_geometry(layer.representative_point()).to_file(path, layer="nodes")
    layer.to_file(path, layer="edges")
    assert len(read_network(path).edge_ids) == len(edges)
    layer[:2].to_file(path, layer="rail")
    with pytest.raises(UserError, match="edges, rail"):
        read_network(path)
    assert len(read_network(path, MatchSettings(layer="rail")).edge_ids) == 2


def test_lines_join_where_they_share_a_point_and_not_on_a_bridge():
    main, side, bridge = [(0, 0), (200, 0), (600, 0)], [(200, 300), (200, 0)], [(400, -200), (400, 200)]
    network = read_network(lines(main, side, bridge, id=[7, 8, 9], source=["survey"] * 3))
    row = route(network, drive((550, 0), (200, 0), (200, 250)))
    assert (row["edges"], len(row["junctions"]), network.faults["islands"]) == ([7, 8], 1, 1)


@pytest.mark.parametrize("words", [["yes", "-1", None], ["F", "T", "B"], ["FT", "TF", ""], [1, -1, 0]])
def test_a_oneway_column(words):
    network = read_network(lines(*([(0, y), (100, y)] for y in (0, 50, 100)), oneway=words))
    eastward = network.graph.edges["end_lon"] > degrees([(50, 0)])[0, 0]
    assert sorted(zip(network.edge_ids, eastward, strict=True)) == [
        (0, True),
        (1, False),
        (2, False),
        (2, True),
    ]


def test_faults_are_counted_and_mended(edges):
    spot = shapely.get_point(shapely.from_wkt(edges.geometry[edges.edge_id == 21031].item()), 0)
    edges.loc[edges.edge_id == 21031, "source"] = 99
    edges.loc[edges.edge_id == 31032, "geometry"] = edges.geometry[edges.edge_id == 32031].item()
    extra = [(5, 21, 99, shapely.LineString([spot, spot]).wkt), (6, 1, 2, None)]
    island = edge_frame({1: (0, 900), 2: (50, 900)}, "1-2")
    parts = [edges, edges[:1].assign(edge_id=10**9), pd.DataFrame(extra, columns=edges.columns), island]
    network = read_network(pd.concat(parts))
    assert {name: count for name, count in network.faults.items() if count} == {
        "rows_without_a_line": 1,
        "lines_drawn_backwards": 1,
        "duplicate_edges": 1,
        "zero_length_edges": 1,
        "islands": 1,
        "edges_on_islands": 2,
    }
    row = route(network, TRACK)
    assert (row["edges"], round(row["length_m"])) == ([11021, 5, *EDGES[1:]], 700)


def test_the_order_of_rows_changes_nothing(edges):
    one, other = read_network(edges), read_network(edges.sample(frac=1, random_state=0))
    assert all(np.array_equal(values, other.to_arrays()[name]) for name, values in one.to_arrays().items())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e: e.drop(columns="target"), "no target column"),
        (lambda e: e.drop(columns="geometry"), "geometry"),
        (lambda e: e[:0], "no rows"),
        (lambda e: e.assign(source=e.source.where(e.index > 0)), "empty"),
        (lambda e: e.assign(edge_id="1.23457E+18"), "rounded"),
        (lambda e: e.assign(source="n/a"), "empty"),
        (lambda e: e.assign(source=1), "node ids"),
        (lambda e: e.assign(oneway="T"), "true and false"),
        (lambda e: e.assign(oneway="uphill"), "uphill"),
        (lambda e: e.assign(geometry="POINT (1 2)"), "no lines"),
        (lambda e: e.assign(geometry=e.geometry.str[:-9]), "not WKT"),
        (lambda e: e.assign(geometry=e.geometry.str.replace(")", ", 0 0)")), "leaps"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(edges, tmp_path, change, message):
    change(edges).to_csv(tmp_path / "roads.csv", index=False)
    with pytest.raises(UserError, match=message):
        read_network(tmp_path / "roads.csv")
