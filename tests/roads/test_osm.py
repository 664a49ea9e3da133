import osmium
import pytest

from flowatlas.errors import UserError
from flowatlas.roads.osm_tags import directions
from flowatlas.roads.reading import read_network
from flowatlas.roads.settings import MatchSettings
from roads.streets import degrees, drive, route

BOTH, FORWARD, BACKWARD, NEITHER = (True, True), (True, False), (False, True), (False, False)


def tags_of(text):
    return {"highway": "residential"} | dict(tag.split("=") for tag in text.split())


@pytest.mark.parametrize(
    ("tags", "car", "taxi", "bus"),
    [
        ("", BOTH, BOTH, BOTH),
        *((f"oneway={word}", FORWARD, FORWARD, FORWARD) for word in ("yes", "true", "1")),
        *((f"oneway={word}", BACKWARD, BACKWARD, BACKWARD) for word in ("-1", "reverse")),
        ("oneway=reversible highway=motorway", BOTH, BOTH, BOTH),
        ("highway=motorway", FORWARD, FORWARD, FORWARD),
        ("junction=roundabout", FORWARD, FORWARD, FORWARD),
        ("junction=circular oneway=no", BOTH, BOTH, BOTH),
        ("oneway:motor_vehicle=yes", FORWARD, FORWARD, FORWARD),
        ("oneway=yes oneway:bicycle=no", FORWARD, FORWARD, FORWARD),
        ("oneway=yes oneway:psv=no", FORWARD, BOTH, BOTH),
        ("oneway=yes busway=opposite_lane", FORWARD, FORWARD, BOTH),
        ("oneway=yes oneway:conditional=-1@(07:00-09:00)", BOTH, BOTH, BOTH),
        ("oneway=yes psv=yes", FORWARD, FORWARD, FORWARD),
        ("motor_vehicle:backward=no psv:backward=designated", FORWARD, BOTH, BOTH),
        ("access=private", NEITHER, NEITHER, NEITHER),
        ("access=destination", BOTH, BOTH, BOTH),
        ("access=no motorcar=yes", BOTH, BOTH, NEITHER),
        ("access=no bus=yes", NEITHER, NEITHER, BOTH),
        ("access=psv", NEITHER, BOTH, BOTH),
        ("motor_vehicle=agricultural;forestry", NEITHER, NEITHER, NEITHER),
        ("motor_vehicle=no motor_vehicle:conditional=yes@(06:00-11:00)", BOTH, BOTH, BOTH),
        ("highway=footway", NEITHER, NEITHER, NEITHER),
        ("highway=pedestrian access=yes", NEITHER, NEITHER, NEITHER),
        ("highway=pedestrian taxi=yes", NEITHER, BOTH, NEITHER),
        ("highway=busway", NEITHER, NEITHER, BOTH),
        ("highway=service area=yes", NEITHER, NEITHER, NEITHER),
    ],
)
def test_access_and_direction(tags, car, taxi, bus):
    assert [directions(tags_of(tags), vehicle) for vehicle in ("car", "taxi", "bus")] == [car, taxi, bus]


def write_osm(path, nodes, ways, relations=()):
    """Ways come before nodes, as in a download. A relation is its tags, and members such as `from:w1`."""

    def tag_text(tags):
        return "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())

    parts = []
    for way, (refs, tags) in ways.items():
        parts.append(
            f'<way id="{way}">{"".join(f"<nd ref='{n}'/>" for n in refs)}{tag_text(tags_of(tags))}</way>'
        )
    for node, (lon, lat) in zip(nodes, degrees(list(nodes.values())), strict=True):
        parts.append(f'<node id="{node}" lon="{lon:.7f}" lat="{lat:.7f}"/>')
    for number, (tags, members) in enumerate(relations, 1):
        listed = "".join(
            f'<member type="{"node" if ref[0] == "n" else "way"}" ref="{ref[1:]}" role="{role}"/>'
            for role, ref in (member.split(":") for member in members.split())
        )
        parts.append(f'<relation id="{number}">{listed}{tag_text({"type": "restriction"} | tags)}</relation>')
    path.write_text(f'<osm version="0.6">{"".join(parts)}</osm>')
    return path


@pytest.mark.parametrize("base", [2**40, -100])
def test_ways_are_cut_at_junctions_and_keep_their_ids(tmp_path, base):
    places = [(0, 0), (100, 0), (200, 0), (400, 0), (200, 200), (100, 100), (200, -200)]
    a, b, c, d, e, f, g = nodes = dict(enumerate(places, base))
    ways = {
        base: ([a, b, c, d], ""),
        base + 1: ([g, c, e, base + 50], "oneway=yes"),
        base + 2: ([b, f], "highway=path"),
    }
    network = read_network(write_osm(tmp_path / "TOWN.OSM", nodes, ways))
    row = route(network, drive((20, 0), (200, 0), (200, 180)))
    assert (row["edges"], row["sources"], row["junctions"]) == ([base, base + 1], [a, c], [c])
    assert (len(network.edge_ids), network.faults["ways_with_missing_nodes"]) == (6, 1)


# 1 - 2 - 3 - 7    From 1 to 5 the way by 2 and the way by 3 and 6 are both near.
#     |   |
# 4 - 5 - 6
NODES = {
    1: (0, 0),
    2: (300, 0),
    3: (360, 0),
    7: (700, 0),
    4: (0, -60),
    5: (300, -60),
    6: (360, -60),
    8: (300, 300),
}
WAYS = {1: [1, 2], 2: [2, 3, 7], 3: [2, 5], 4: [3, 6], 5: [6, 5], 6: [5, 4], 7: [8, 2]}
THERE_AND_BACK = [(50, 0), (150, 0), (150, -60), (50, -60)]


def restricted(tmp_path, relations, **settings):
    ways = {way: (refs, "oneway=yes") for way, refs in WAYS.items()}
    return read_network(write_osm(tmp_path / "town.osm", NODES, ways, relations), MatchSettings(**settings))


@pytest.mark.parametrize(
    ("tags", "members", "binds"),
    [
        ({"restriction": "no_right_turn"}, "from:w1 via:n2 to:w3", True),
        ({"restriction": "only_straight_on"}, "from:w1 via:n2 to:w2", True),
        ({"restriction": "no_u_turn"}, "from:w1 via:w3 to:w6", True),
        ({"restriction": "only_u_turn"}, "from:w1 via:w2 via:w4 to:w5", True),
        ({"restriction:motorcar": "no_right_turn"}, "from:w1 via:n2 to:w3", True),
        ({"restriction": "no_right_turn", "except": "bicycle;psv"}, "from:w1 via:n2 to:w3", False),
        ({"restriction:hgv": "no_right_turn"}, "from:w1 via:n2 to:w3", False),
        ({"restriction:conditional": "no_right_turn @ (07:00-09:00)"}, "from:w1 via:n2 to:w3", False),
        ({"restriction": "only_straight_on"}, "from:w1 via:n2 to:w99", False),
    ],
)
def test_turn_restrictions(tmp_path, tags, members, binds):
    row = route(restricted(tmp_path, [(tags, members)]), THERE_AND_BACK, [0, 10, 70, 80])
    assert row["edges"] == ([1, 2, 4, 5, 6] if binds else [1, 3, 6])


def test_a_restriction_by_way_of_a_road_binds_only_those_who_came_that_way(tmp_path):
    relations = [({"restriction": "no_u_turn"}, "from:w1 via:w3 to:w6")]
    network = restricted(tmp_path, relations)
    assert route(network, drive((300, 250), (300, -60), (50, -60)))["edges"] == [7, 3, 6]
    assert route(network, drive((50, 0), (300, 0), (300, -45), step_m=20))["edges"] == [1, 3]
    free = restricted(tmp_path, relations, turn_restrictions=False)
    assert route(free, THERE_AND_BACK, [0, 10, 70, 80])["edges"] == [1, 3, 6]


def test_xml_and_pbf_give_the_same_network(shared_data, tmp_path):
    pbf, xml = shared_data / "samples/helsinki.osm.pbf", tmp_path / "helsinki.osm"
    with osmium.SimpleWriter(xml) as writer:
        for found in osmium.FileProcessor(pbf):
            writer.add(found)
    one, other = read_network(pbf), read_network(xml)
    assert all((values == other.to_arrays()[name]).all() for name, values in one.to_arrays().items())
    free = read_network(pbf, MatchSettings(turn_restrictions=False))
    assert len(one.graph.turns) < len(free.graph.turns) - 20


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("a.osm.pbf", "nonsense", "not OpenStreetMap"), ("a.osm", '<osm version="0.6"/>', "no road")],
)
def test_unusable_files(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        read_network(tmp_path / name)
