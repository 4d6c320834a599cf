//! Values that need converting, and those that are rejected.

use rowferry_sdk::Timestamp;

use super::builder::{FileBuilder, varint, zigzag};
use crate::metadata::messages::CalendarKind;
use crate::metadata::messages::StreamKind::{Data, Length, Secondary};

/// 0001-01-01 in the Julian calendar, which is 0000-12-30 in the Gregorian.
const JULIAN_YEAR_ONE: i64 = -719_164;
const CPP_WRITER: u32 = 1;

fn decimals(column_type: &str, values: &[(i128, i64)]) -> FileBuilder {
    let digits: Vec<_> = values.iter().flat_map(|&(digits, _)| varint(zigzag(digits))).collect();
    let scales: Vec<_> = values.iter().map(|&(_, scale)| scale).collect();
    FileBuilder::new(column_type, values.len() as u64).stream(1, Data, &digits).signed(1, Secondary, &scales)
}

/// One timestamp, stored as the seconds from 2015 to `seconds` on a clock that never changes.
fn timestamp(seconds: &str, nanos: i64) -> FileBuilder {
    let [epoch, time] = ["2015-01-01", seconds].map(|text| Timestamp::parse(text).unwrap().seconds);
    FileBuilder::new("timestamp", 1).signed(1, Data, &[time - epoch]).unsigned(
        1,
        Secondary,
        &[(nanos << 3).cast_unsigned()],
    )
}

#[test]
fn decimals_take_the_columns_scale_and_lose_no_digit() {
    let values = [(12, 1), (-12_300, 4), (3, -2), (0, 99), (1234, 3), (1000, 0), (i128::MAX, -3)];
    assert_eq!(
        decimals("decimal(5,2)", &values).read().shown(),
        ["1.20", "-1.23", "300.00", "0.00", "c! 1.234", "c! 1000", &format!("c! {}E3", i128::MAX)]
    );
}

#[test]
fn a_decimal_with_no_declared_precision_has_18_digits_after_the_point() {
    let read = decimals("decimal(1,0)", &[(-15, 1)]).with(|builder| builder.footer.types[1].precision = 0).read();
    assert_eq!(read.shown(), ["-1.500000000000000000"]);
}

#[test]
fn text_that_is_not_utf8_rejects_its_row_alone() {
    // The last two would be valid if they were joined.
    let values: [&[u8]; 5] = [b"a", b"\xb1\xb1", "é".as_bytes(), b"\xc3", b"\xa9"];
    let read = |column_type| FileBuilder::new(column_type, 6).present(1, &[0b1011_1100]).strings(1, &values).read();
    let expected = ["a", "NULL", "c! b1b1", "é", "c! c3", "c! a9"];
    for batch_rows in 1..=6 {
        assert_eq!(read("string").in_batches_of(batch_rows, 1000).shown(), expected);
    }
    assert_eq!(read("binary").shown(), ["61", "NULL", "b1b1", "c3a9", "c3", "a9"]);
}

#[test]
fn a_bad_value_inside_a_nested_one_rejects_its_row_once() {
    let read = FileBuilder::new("array<struct<s:string>>", 5)
        .present(1, &[0b1011_1000])
        .unsigned(1, Length, &[2, 0, 3, 1])
        .present(2, &[0b0111_1100])
        .strings(3, &[b"a", b"\xfe", b"b", b"\xff", b"c"])
        .read();
    assert_eq!(read.shown(), [r#"[null,{"s":"a"}]"#, "NULL", "[]", "c.s! fe", r#"[{"s":"c"}]"#]);
}

#[test]
fn a_union_may_be_null_or_hold_a_null() {
    let read = FileBuilder::new("uniontype<bigint,string>", 5)
        .present(1, &[0b0111_1000])
        .stream(1, Data, &[0xfc, 1, 0, 1, 0])
        .present(2, &[0b0100_0000])
        .signed(2, Data, &[7])
        .strings(3, &[b"a", b"\xff"])
        .read();
    let expected = ["NULL", r#"{"tag":1,"value":"a"}"#, r#"{"tag":0,"value":null}"#, "c! ff", r#"{"tag":0,"value":7}"#];
    assert_eq!(read.shown(), expected);
}

#[test]
fn the_calendar_is_the_files_then_the_settings_then_the_writers() {
    const ASSUME_PROLEPTIC: &str = r#"{"assume_calendar": "proleptic"}"#;
    const ASSUME_HYBRID: &str = r#"{"assume_calendar": "hybrid"}"#;
    for (flag, writer, settings, expected) in [
        (CalendarKind::Unknown, 0, "{}", "0001-01-01"),
        (CalendarKind::Unknown, CPP_WRITER, "{}", "0000-12-30"),
        (CalendarKind::Unknown, 0, ASSUME_PROLEPTIC, "0000-12-30"),
        (CalendarKind::Unknown, CPP_WRITER, ASSUME_HYBRID, "0001-01-01"),
        (CalendarKind::ProlepticGregorian, 0, ASSUME_HYBRID, "0000-12-30"),
        (CalendarKind::JulianGregorian, CPP_WRITER, ASSUME_PROLEPTIC, "0001-01-01"),
    ] {
        let read = FileBuilder::new("date", 1)
            .with(|builder| (builder.footer.calendar, builder.footer.writer) = (flag as i32, writer))
            .signed(1, Data, &[JULIAN_YEAR_ONE])
            .read();
        assert_eq!(read.with_settings(settings).shown(), [expected], "{flag:?} {writer} {settings}");
    }
}

#[test]
fn a_day_that_only_the_julian_calendar_has_is_rejected() {
    let days = [59, 60].map(|day| JULIAN_YEAR_ONE + 99 * 365 + 24 + day);
    assert_eq!(FileBuilder::new("date", 2).signed(1, Data, &days).read().shown(), ["c! 0100-02-29", "0100-03-01"]);
}

#[test]
fn seconds_that_were_rounded_up_before_1970_are_put_back() {
    for (stored, nanos, expected) in [
        ("1969-12-31 23:59:50", 1_000_000, "1969-12-31 23:59:49.001"),
        ("1969-12-31 23:59:50", 999_999, "1969-12-31 23:59:50.000999999"),
        ("1970-01-01 00:00:00", -250_000_000, "1969-12-31 23:59:59.75"),
        ("1970-01-01 00:00:01", 500_000_000, "1970-01-01 00:00:01.5"),
    ] {
        assert_eq!(timestamp(stored, nanos).read().shown(), [expected]);
    }
}

#[test]
fn the_assumed_zone_is_for_stripes_that_name_none() {
    let in_zone =
        |builder: FileBuilder, zone: &str| builder.with(|builder| builder.stripe.writer_timezone = zone.into());
    let summer = |zone| in_zone(timestamp("2020-07-01 11:00:00", 0), zone);
    let berlin = r#"{"assume_time_zone": "Europe/Berlin"}"#;
    assert_eq!(summer("").read().in_zone("UTC").shown(), ["2020-07-01 11:00:00"]);
    assert_eq!(summer("").read().in_zone("Europe/Berlin").shown(), ["2020-07-01 12:00:00"]);
    assert_eq!(summer("").read().in_zone("UTC").with_settings(berlin).shown(), ["2020-07-01 12:00:00"]);
    assert_eq!(summer("GMT+08:00").read().with_settings(berlin).shown(), ["2020-07-01 11:00:00"]);

    summer("").read().assert_fails("column c: the file does not name the time zone");
    assert_eq!(in_zone(FileBuilder::new("timestamp", 1).present(1, &[0]), "").read().shown(), ["NULL"]);
    let from_cpp = summer("").with(|builder| builder.footer.writer = CPP_WRITER);
    assert_eq!(from_cpp.read().in_zone("Europe/Berlin").shown(), ["2020-07-01 11:00:00"]);
}

#[test]
fn an_old_day_that_hive_3_1_may_have_written_needs_its_calendar() {
    let read = |day, zone: &str| {
        let builder = FileBuilder::new("date", 1).signed(1, Data, &[day]);
        builder
            .with(|builder| (builder.postscript.writer_version, builder.stripe.writer_timezone) = (6, zone.into()))
            .read()
    };
    for zone in ["", "UTC"] {
        read(JULIAN_YEAR_ONE, zone).assert_fails("column c: it holds a day before 1582-10-15");
        assert_eq!(read(-141_427, zone).shown(), ["1582-10-15"]);
    }
    assert_eq!(read(JULIAN_YEAR_ONE, "Etc/UTC").shown(), ["0001-01-01"]);
    assert_eq!(read(JULIAN_YEAR_ONE, "").with_settings(r#"{"assume_calendar": "hybrid"}"#).shown(), ["0001-01-01"]);
}

#[test]
fn an_unknown_zone_fails_only_timestamps() {
    let on_mars =
        |builder: FileBuilder| builder.with(|builder| builder.stripe.writer_timezone = "Mars/Olympus".into()).read();
    on_mars(timestamp("2020-01-01", 0)).assert_fails("column c: the writer's time zone \"Mars/Olympus\" is unknown");
    assert_eq!(on_mars(FileBuilder::new("date", 1).signed(1, Data, &[0])).shown(), ["1970-01-01"]);
}

#[test]
fn a_bad_setting_is_named() {
    for (settings, name) in [
        (r#"{"assume_time_zone": "Mars"}"#, "assume_time_zone"),
        (r#"{"assume_calendar": "lunar"}"#, "assume_calendar"),
    ] {
        let error = FileBuilder::new("date", 0).read().with_settings(settings).open().err().unwrap();
        assert_eq!(error.setting.as_deref(), Some(name));
    }
}
