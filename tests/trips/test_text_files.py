import csv
import gzip
import itertools

import pandas as pd
import pytest

from flowatlas.errors import UserError
from flowatlas.trips import pieces, text
from flowatlas.trips.intake import assemble
from flowatlas.trips.settings import CleanSettings, ReadSettings
from flowatlas.trips.summary import Tally
from trips.drives import drive, fleet, read, rows, rows_of, saved


def as_csv(frame=None, **options):
    return (fleet() if frame is None else frame).to_csv(index=False, **options)


def with_notes():
    return fleet().assign(note=['two\nlines, "quoted"', "plain", "a, b, c\n\nd"] * 20)


WAYS_TO_SAVE = {
    "german excel": b"\xef\xbb\xbf" + as_csv(sep=";", decimal=",", lineterminator="\r\n").encode(),
    "quoted decimal commas": as_csv(decimal=","),
    "tabs": as_csv(sep="\t"),
    "aligned with spaces": fleet().to_string(index=False),
    "old mac": as_csv(lineterminator="\r"),
    "title": "Export of lat and lon\nMade by,fleet office\n\n" + as_csv(),
    "export details": "Location,Porto\nTime,noon\n" + as_csv(),
    "empty fields left off": as_csv().replace("lat\n", "lat,note\n"),
    "hemispheres": as_csv(fleet().assign(lon=-fleet().lon, **{"N/S": "N", "E/W": "W"})),
    "separator line": "sep=;\n" + as_csv(sep=";"),
    "blank rows": as_csv().replace("\n", "\n\n   \n,,,,\n", 5),
    "spaces after commas": as_csv(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "commas after rows only": as_csv().replace("\n", ",\n").replace(",\n", "\n", 1),
    "line ends in a note": as_csv(with_notes()),
    "latin-1 in a note": as_csv(fleet().assign(rua="São João")).encode("latin-1"),
    "typographic minus": as_csv().replace("-8", "\N{MINUS SIGN}8"),
    "names as words": as_csv(
        header=["Vehicle ID", " TRIP-ID ", "Time Stamp", "Longitude (°)", "LATITUDE_DEG"]
    ),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_files_as_people_save_them(tmp_path, way):
    trips, summary = read(saved(tmp_path / "a.csv", WAYS_TO_SAVE[way]))
    assert (rows(trips), summary.dropped) == (rows_of(fleet()), {})


def test_compressed_and_other_encodings(tmp_path):
    frame = fleet().replace({"12": "São"})
    assert rows_of(saved(tmp_path / "a.CSV.GZ", gzip.compress(as_csv(frame).encode()))) == rows_of(frame)
    for encoding in ("utf-16", "cp1252"):
        path = saved(tmp_path / "a.csv", as_csv(frame).encode(encoding))
        with pytest.raises(UserError, match=rf"read\.encoding={encoding}"):
            read(path)
        assert rows_of(path, encoding=encoding) == rows_of(frame)


def test_ids_stay_text(tmp_path):
    ids = ["007", "7", "18446744073709551616", "18446744073709551617", "NA", "1e5"]
    trips, _ = read(saved(tmp_path / "a.csv", pd.concat(drive(trip_id=one, vehicle_id=one) for one in ids)))
    assert trips.trip_id.to_pylist() == trips.vehicle_id.to_pylist() == sorted(ids)


@pytest.mark.parametrize("change", [{"trip_id": "1.37264E+18"}, {"time": "1.76944E+12"}])
def test_what_a_spreadsheet_rounded_is_refused(tmp_path, change):
    with pytest.raises(UserError, match="have been rounded"):
        read(saved(tmp_path / "a.csv", fleet().assign(**change)))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_few_broken_lines_are_counted_and_take_no_good_ones(tmp_path, quoting):
    lines = as_csv(quoting=quoting).splitlines()
    broken = ['"007","a","17', "garbage", "007,a,noon,-8.6,41.1", "007,a,1769441401,east,41.1", lines[0]]
    for number, line in enumerate(broken):
        lines.insert(5 + 9 * number, line)
    trips, summary = read(saved(tmp_path / "a.csv", "\n".join([*lines, '"12","c","1769441460","-8.6","4'])))
    assert (rows(trips), summary.dropped) == (rows_of(fleet()), {"unreadable": 6})
    assert '"007","a","17' in [example["row"] for example in summary.examples]


def test_a_mostly_broken_file_is_refused_even_among_good_ones(tmp_path):
    saved(tmp_path / "good.csv", drive(1000, trip_id="t"))
    saved(tmp_path / "bad.csv", as_csv(drive(5)) + "12:00 no signal\n" * 20)
    with pytest.raises(UserError, match=r"bad\.csv: 20 of 25 rows cannot be read, such as: 12:00 no signal"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("lon,lat,time\n", "is empty"),
        (as_csv(fleet().rename(columns={"lat": "breite"})), "no column for lat.*breite.*--column lat=NAME"),
        (as_csv(fleet().drop(columns="time")), "no column for time.*--column time=NAME"),
        (as_csv(header=False), r"(?s)no header row.*read\.header"),
        (as_csv(fleet().assign(lon=446_097.5, lat=4_636_565.5)), "metres.*--crs"),
        (as_csv(fleet().assign(lon=39.9, lat=116.4)), "swapped"),
        (as_csv(fleet().assign(time="2026-01-26")), "no time of day"),
        (as_csv(fleet().assign(lon=None)), "No fix has both a position and a time"),
        ('time,location\n1769441400,"[41.1, -8.6]"', "either coordinate first"),
        ("<?xml version='1.0'?><kml/>", "XML, but not GPX"),
        (b"PK\3\4 a workbook", "zip archive"),
        (bytes(range(256)), "not a table"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_mistakes_name_their_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path / "a.csv", content))


def test_a_file_that_was_cut_short_in_transfer_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"Cannot read .*a\.csv\.gz"):
        read(saved(tmp_path / "a.csv.gz", gzip.compress(as_csv().encode())[:-40]))


def test_named_and_missing_columns(tmp_path):
    path = saved(tmp_path / "a.csv", as_csv(header=["wagen", "trip_id", "zeit", "l", "b"]))
    chosen = {"vehicle_id": "Wagen", "time": "zeit", "lon": "l", "lat": "b"}
    assert rows_of(path, columns=chosen) == rows_of(fleet())
    with pytest.raises(UserError, match="no column fahrt for trip_id"):
        read(path, columns=chosen | {"trip_id": "fahrt"})
    headless = saved(tmp_path / "b.txt", as_csv(header=False, sep=" "))
    assert rows_of(headless, header=("vehicle_id", "trip_id", "time", "x", "y")) == rows_of(fleet())


@pytest.mark.parametrize("count", [2, 7, 61, 400])
@pytest.mark.parametrize("block_bytes", [100, 1 << 20])
def test_any_ranges_of_bytes_give_every_row_once(tmp_path, monkeypatch, count, block_bytes):
    monkeypatch.setattr(text, "_BLOCK_BYTES", block_bytes)
    path = saved(tmp_path / "a.csv", "A title\n" + as_csv(with_notes()))
    size, tally, settings = path.stat().st_size, Tally(), ReadSettings()
    bounds = itertools.pairwise(size * i // count for i in range(count + 1))
    parts = list(
        pieces.read_pieces([pieces.Piece(str(path), size, *pair) for pair in bounds], settings, tally)
    )
    assert rows(assemble(parts, tally, settings, CleanSettings(), False, tally)) == rows_of(fleet())
    assert tally.counts["fixes_read"] == 60


def test_folders_and_globs(tmp_path):
    saved(tmp_path / "gps [1]/a/1.csv", fleet()[:30])
    saved(tmp_path / "gps [1]/b/2.csv", fleet()[30:])
    for name in ("README.txt", "_SUCCESS", "a/.1.csv.crc", "plot.png"):
        saved(tmp_path / "gps [1]" / name, "no fixes")
    saved(tmp_path / "gps [1]/empty.csv", "")
    for given in ("gps [1]", "gps*", "gps [1]/*/*.csv", "**/?.csv"):
        assert rows_of(tmp_path / given) == rows_of(fleet())
    assert read([tmp_path, tmp_path / "gps [1]/b/../a/1.csv"])[1].fixes_read == 60
    assert "plot.png" in read(tmp_path)[1].warnings[0]
    for given, message in (("none.csv", "No such file"), ("*.gpx", "No file matches")):
        with pytest.raises(UserError, match=message):
            read(tmp_path / given)
