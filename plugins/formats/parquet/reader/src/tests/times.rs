//! Each writer's dates and timestamps come back as they were inserted.

use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use rowferry_sdk::{Timestamp, Value, zones};
use serde_json::{Value as Json, json};

use super::{Job, builder, to_json};
use crate::decode::leaf::Stored;

const SHANGHAI: &str = "Asia/Shanghai";
const LOS_ANGELES: &str = "America/Los_Angeles";

/// `zone` is that in which `ts` should show `as_text`, if it is an instant.
#[track_caller]
fn assert_as_inserted(job: &Job, zone: Option<&str>) {
    assert_rows_as_inserted(&job.rows(), zone);
}

#[track_caller]
fn assert_rows_as_inserted(rows: &[Json], zone: Option<&str>) {
    assert!(rows.len() >= 3);
    for row in rows {
        let text = row[0].as_str().unwrap();
        let mut time = Timestamp::parse(text).unwrap();
        time.seconds -=
            zone.map_or(0, |zone| zones::offsets_at_wall_clocks(zone, &[time.seconds]).unwrap()[0].0.into());
        let expected = if zone.is_some() { Value::Instant(time) } else { Value::Timestamp(time) };
        assert_eq!(*row, json!([text, text[..10], to_json(expected)]));
    }
}

fn as_table(job: Job) -> Job {
    let declared = ["as_text string", "d date", "ts timestamp"].map(|column| column.parse().unwrap());
    Job { declared: Some(declared.into()), ..job }
}

#[test]
fn hive_needs_its_zone_from_the_setting_or_else_the_job() {
    assert_eq!(Job::named("hive1").in_zone("UTC").rows()[9][2], "2024-02-28 16:00:00.123456");
    let job = Job::named("hive1").in_zone(SHANGHAI);
    let rows = job.rows();
    // In UTC the first time fell in 1 BC, and Hive stored that year without its era.
    assert_eq!(rows[0][2], "0002-01-01 00:00:00");
    assert_rows_as_inserted(&rows[1..], None);
    assert_eq!(job.in_zone(LOS_ANGELES).set("assume_time_zone", SHANGHAI).rows(), rows);
}

#[test]
fn a_zone_that_nobody_states_is_not_guessed() {
    for job in [Job::named("hive1"), as_table(Job::named("spark3_int96")), Job::named("spark2_int96")] {
        job.fails_with("column ts: the file does not name the time zone");
        assert_eq!(job.run().unwrap_err().setting.as_deref(), Some("assume_time_zone"));
        assert!(job.only(&[&[0], &[1]]).rows().len() >= 3);
    }
    // Spark's instants from 1900 on need none, and nor do nulls.
    let spark = [("org.apache.spark.version", "2.4.6")];
    assert_eq!(from_hive(0, &spark).rows(), [json!(["1970-01-01", "1970-01-01 12:00:00Z"])]);
    let null = builder::Entries { values: Stored::Int96(Vec::new()), definitions: vec![0], repetitions: Vec::new() };
    let properties = WriterProperties::builder().set_created_by("parquet-mr version 1.8.1".into());
    let file = builder::write("message hive_schema { optional int96 ts; }", properties, vec![null]);
    assert_eq!(Job::new(file).rows(), [json!([null])]);
}

#[test]
fn writers_outside_java_do_not_shift() {
    assert_as_inserted(&Job::named("arrow_int96").set("assume_time_zone", SHANGHAI), None);
    assert_as_inserted(&as_table(Job::named("arrow_int96")).set("assume_time_zone", SHANGHAI), None);
}

#[test]
fn spark_gives_instants() {
    for name in ["spark2_int96", "spark2_micros"] {
        assert_as_inserted(&Job::named(name).set("assume_time_zone", SHANGHAI), Some(SHANGHAI));
    }
    // What these say of themselves outweighs the settings.
    for name in ["spark3_int96", "spark3_legacy_int96", "spark3_legacy_micros"] {
        let job = Job::named(name).set("assume_time_zone", SHANGHAI).set("assume_calendar", "hybrid");
        assert_as_inserted(&job, Some(LOS_ANGELES));
    }
}

#[test]
fn in_a_table_the_int96_of_spark_is_a_wall_clock() {
    for (name, zone) in
        [("spark2_int96", SHANGHAI), ("spark3_int96", LOS_ANGELES), ("spark3_legacy_int96", LOS_ANGELES)]
    {
        assert_as_inserted(&as_table(Job::named(name)).set("assume_time_zone", zone), None);
    }
}

/// A date and a time at noon UTC, both on a day that is given as days since 1970.
fn from_hive(day: i32, metadata: &[(&str, &str)]) -> Job {
    from_java("1.13.1", "hive_schema", day, metadata)
}

fn from_java(version: &str, root: &str, day: i32, metadata: &[(&str, &str)]) -> Job {
    let metadata = metadata.iter().map(|&(key, value)| KeyValue::new(key.into(), value.to_owned())).collect();
    let properties = WriterProperties::builder().set_created_by(format!("parquet-mr version {version} (build 0)"));
    Job::new(builder::write(
        &format!("message {root} {{ required int32 d (DATE); required int96 ts; }}"),
        properties.set_key_value_metadata(Some(metadata)),
        vec![Stored::Int32(vec![day]).into(), builder::int96((day + 2_440_588) as u32, 43_200).into()],
    ))
}

#[test]
fn newer_hive_names_its_zone_and_calendar() {
    // 0001-01-03 in the Julian calendar, and 0001-01-01 in the Gregorian.
    let row = |metadata: &[_]| from_hive(-719_162, metadata).set("assume_time_zone", LOS_ANGELES).rows().remove(0);
    let zone = ("writer.time.zone", SHANGHAI);
    assert_eq!(row(&[]), json!(["0001-01-03", "0001-01-03 04:00:00"]));
    assert_eq!(row(&[zone]), json!(["0001-01-01", "0001-01-01 20:05:43"]));
    assert_eq!(row(&[zone, ("writer.date.proleptic", "true")]), json!(["0001-01-01", "0001-01-03 20:05:43"]));
    assert_eq!(row(&[zone, ("writer.date.proleptic", "false")]), json!(["0001-01-03", "0001-01-03 20:05:43"]));
    let legacy = [zone, ("writer.date.proleptic", "false"), ("writer.zone.conversion.legacy", "true")];
    assert_eq!(row(&legacy), json!(["0001-01-03", "0001-01-03 20:00:00"]));
}

#[test]
fn the_assumed_calendar_yields_to_the_files_own() {
    let row = |calendar, metadata: &[_]| -> Json {
        from_hive(-719_162, metadata).in_zone("UTC").set("assume_calendar", calendar).rows().remove(0)
    };
    let (zone, named) = (("writer.time.zone", "UTC"), ("writer.date.proleptic", "false"));
    assert_eq!(row("proleptic", &[]), json!(["0001-01-01", "0001-01-01 12:00:00"]));
    assert_eq!(row("hybrid", &[zone]), json!(["0001-01-03", "0001-01-03 12:00:00"]));
    assert_eq!(row("proleptic", &[zone, named]), json!(["0001-01-03", "0001-01-03 12:00:00"]));
}

#[test]
fn a_file_that_hive_3_1_0_may_have_written_is_not_guessed_at() {
    let job = |day| from_java("1.10.0", "hive_schema", day, &[]);
    job(0).in_zone(SHANGHAI).fails_with("set assume_time_zone = \"UTC\" if Hive 3.1.0");
    assert_eq!(job(0).in_zone("UTC").rows()[0][1], "1970-01-01 12:00:00");
    assert_eq!(job(0).set("assume_time_zone", SHANGHAI).rows()[0][1], "1970-01-01 20:00:00");

    let old = job(-719_162).in_zone("UTC");
    old.fails_with("column d: it holds a day before 1582-10-15");
    old.clone().only(&[&[1]]).fails_with("column ts: it holds a day before 1582-10-15");
    assert_eq!(old.set("assume_calendar", "proleptic").rows(), [json!(["0001-01-01", "0001-01-01 12:00:00"])]);
}

#[test]
fn the_old_int96_of_another_java_writer_needs_its_calendar() {
    let job = from_java("1.13.1", "flink_schema", -719_162, &[]).in_zone("UTC");
    job.fails_with("column ts: it holds a day before 1582-10-15");
    assert_eq!(job.only(&[&[0]]).rows(), [json!(["0001-01-01"])]);
}

#[test]
fn a_day_that_only_the_julian_calendar_has_is_rejected() {
    let job = from_hive(-171_596, &[]).in_zone("UTC");
    assert_eq!(job.rows(), [json!({ "d": "1500-02-29" })]);
    assert_eq!(job.only(&[&[1]]).rows(), [json!({ "ts": "1500-02-29" })]);
}

#[test]
fn unknown_zones_are_named() {
    from_hive(0, &[("writer.time.zone", "Mars/Olympus")])
        .fails_with("column ts: the file's time zone \"Mars/Olympus\"");
    let error = from_hive(0, &[]).set("assume_time_zone", "Mars/Olympus").inspect().unwrap_err();
    assert_eq!(error.setting.as_deref(), Some("assume_time_zone"));
}
