import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import flowatlas
from flowatlas.cli import main
from flowatlas.errors import UserError
from flowatlas.report import Report
from flowatlas.settings import Settings
from flowatlas.spark import ingest as ingest_job
from flowatlas.spark import intake
from flowatlas.spark.intake import load_trips
from flowatlas.trips.settings import CleanSettings, ReadSettings
from flowatlas.trips.trips import Trips
from trips.drives import START_S, drive, fleet, read, rows, rows_of, saved, wall_clock

MIDNIGHT_S = START_S + 30_600  # between 26 and 27 January


def ingest(source, output, *flags):
    return main(["ingest", "--input", str(source), "--output", str(output), *flags])


def stored_files(output):
    return {path.parent.name: path.read_bytes() for path in sorted(output.glob("trips/*/*"))}


def two_nights():
    """Trips on two days, and one across the midnight between them."""
    across = drive(40, start_s=MIDNIGHT_S - 60, vehicle_id="9", trip_id="late")
    next_day = drive(start_s=MIDNIGHT_S + 7200, vehicle_id="9", trip_id="early")
    return pd.concat([fleet(), across, next_day])


@pytest.mark.parametrize("partitions", [0, 3])
def test_spark_agrees_with_python(spark, tmp_path, partitions):
    # Only one file shows that the month comes first, and only all together where the data lies.
    form, chicago = "%m/%d/%Y %H:%M:%S", (-87.65, 41.87)
    cabs = pd.concat(
        drive(400, at=chicago, vehicle_id=i % 7, trip_id=i, start_s=1_775_217_600) for i in range(30)
    )
    saved(tmp_path / "a.csv", wall_clock(cabs.sample(frac=1, random_state=0), "America/Chicago", form))
    saved(tmp_path / "b.csv", wall_clock(fleet(), "America/Chicago", form).to_csv(index=False) + "broken\n")
    settings = Settings().updated({"spark.partitions": partitions})
    report = Report("test", settings)
    loaded = load_trips(spark, [str(tmp_path)], settings, report, None)
    parcels, (trips, summary) = loaded.parcels.collect(), read(tmp_path)
    assert (
        rows(Trips.concat(parcels))
        == rows(trips)
        == rows_of(pd.concat([cabs.astype({"vehicle_id": str, "trip_id": str}), fleet()]))
    )
    assert loaded.summary == summary
    assert len(parcels) == loaded.partitions >= 2
    assert sum(len(parcel.vehicle_id.unique()) for parcel in parcels) == 9
    assert report.facts["input"]["dropped"] == {"unreadable": 1}


def test_nights_add_up_and_reruns_change_nothing(spark, tmp_path):
    frame, output = two_nights(), tmp_path / "out"
    second = saved(tmp_path / "27.csv", frame[frame.time >= MIDNIGHT_S])
    first = saved(tmp_path / "26.csv", frame[frame.time < MIDNIGHT_S])
    assert ingest(second, output) == ingest(first, output) == 0
    assert rows_of(output / "trips") == rows_of(output) == rows_of([output, first]) == rows_of(frame)
    table = pq.read_table(output / "trips").sort_by("trip_id")
    assert table.column_names[:5] == ["trip_id", "vehicle_id", "time", "lon", "lat"]
    assert [date[-2:] for date in table["date"].to_pylist()] == ["26", "26", "26", "27", "26"]

    before = stored_files(output)
    assert ingest(second, output) == 0
    assert stored_files(output) == before
    reports = [json.loads(path.read_text()) for path in sorted(output.glob("reports/*"))]
    assert [report["stored"]["fixes_added"] for report in reports] == [40, 80, 0]

    settings = Settings().updated({"read.from_date": "2026-01-27"})
    loaded = load_trips(spark, [str(output / "trips")], settings, Report("test", settings), None)
    assert rows(Trips.concat(loaded.parcels.collect())) == rows_of(frame[frame.vehicle_id == "9"])
    assert loaded.summary.fixes_read == 60  # the other trips of the 26th were not read


def test_replace_discards_only_the_days_named(spark, tmp_path):
    output, correction = tmp_path / "out", drive(vehicle_id="1", trip_id="new")
    assert ingest(saved(tmp_path / "a.csv", two_nights()), output) == 0
    before, path = stored_files(output), saved(tmp_path / "b.csv", correction)
    assert ingest(path, output, "--replace") == 2
    assert ingest(path, output, "--timezone", "Asia/Tokyo") == 2
    assert ingest(saved(tmp_path / "c.csv", fleet().assign(time="soon")), output) == 2
    assert stored_files(output) == before
    assert ingest(path, output, "--replace", "--from", "2026-01-26", "--to", "2026-01-26") == 0
    assert sorted(read(output)[0].trip_id.to_pylist()) == ["early", "new"]
    assert stored_files(output)["date=2026-01-27"] == before["date=2026-01-27"]


@pytest.mark.filterwarnings("ignore:The input names no vehicles")
def test_patterns_are_the_same_from_raw_files_and_from_stored_trips(spark, shared_data, tmp_path):
    raw = shared_data / "chicago/fixes.csv.gz"
    assert ingest(raw, tmp_path, "--crs", "EPSG:32616") == 0
    from_raw = flowatlas.detect(raw, crs="EPSG:32616", period="all", scales=[250])
    assert len(from_raw) > 10
    assert from_raw.equals(flowatlas.detect(tmp_path / "trips", period="all", scales=[250]))


def test_a_vehicle_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(intake, "MAX_PARTITION_FIXES", 59)
    parcels = iter([(0, read(fleet())[0])])
    with pytest.raises(UserError, match="limit of 59 fixes"):
        list(intake._assemble(ReadSettings(), CleanSettings(), False, parcels))


def test_a_day_that_another_run_stored_meanwhile_is_kept(spark, tmp_path, monkeypatch):
    other, write_days = tmp_path / "out/trips/date=2026-01-26/trips.parquet", ingest_job._write_days

    def overtaken(*arguments):
        saved(other, b"the other run's")
        return write_days(*arguments)

    monkeypatch.setattr(ingest_job, "_write_days", overtaken)
    assert ingest(saved(tmp_path / "a.csv", two_nights()), tmp_path / "out") == 2
    assert stored_files(tmp_path / "out") == {"date=2026-01-26": b"the other run's"}


def test_a_refusal_on_an_executor_is_one_message(spark, tmp_path):
    path = saved(tmp_path / "a.csv", wall_clock(fleet(start_s=1_775_217_600), form="%d/%m/%Y %H:%M:%S"))
    with pytest.raises(UserError, match=r"^03/04/2026 .* or mdy\.$"):
        load_trips(spark, [str(path)], Settings(), Report("test", Settings()), None)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--input", "none.csv"], "No such file"),
        (["--timezone", "lisbon"], "Did you mean Europe/Lisbon?"),
        (["--column", "speed=v"], "Unknown column role speed"),
        (["--format", "uber"], "Unknown format uber"),
        (["--from", "26/01/2026"], "dates such as 2026-01-31"),
        (["--set", "clean.max_gap=5"], "Did you mean clean.max_gap_s?"),
    ],
)
def test_mistakes_end_in_one_message_and_write_nothing(tmp_path, capsys, flags, message):
    assert ingest(saved(tmp_path / "a.csv", fleet()), tmp_path / "out", *flags) == 2
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 1 and message in lines[0]
    assert not (tmp_path / "out").exists()


def test_inspect(tmp_path, capsys):
    path = saved(
        tmp_path / "a.csv", fleet().rename(columns={"time": "zeit"}).to_csv(index=False) + "broken\n"
    )
    assert main(["inspect", "--input", str(path), "--column", "time=zeit"]) == 0
    shown = capsys.readouterr().out
    for fact in (
        "time=zeit",
        "2026-01-26 15:30:00+00:00 to 2026-01-26 15:30:57+00:00",
        "longitude -8.61000 to -8.60319",
        "every 3 s and 30 m",
        "Read 61 fixes, and kept 60 in 3 trips",
        "a.csv: broken",
    ):
        assert fact in shown


def test_inspect_samples_both_ends_of_a_large_file(tmp_path, capsys):
    pq.write_table(
        pa.table(drive(2_100_000, 3, every_s=1, vehicle_id=1)), tmp_path / "a.parquet", row_group_size=100_000
    )
    assert main(["inspect", "--input", str(tmp_path)]) == 0
    shown = capsys.readouterr().out
    assert "200,000 of about 2,100,00" in shown
    assert "2026-01-26" in shown and "2026-02-" in shown
