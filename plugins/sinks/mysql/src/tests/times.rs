use rowferry_sdk::{Column, DataType, Timestamp, Value};

use super::Outcome::{Exact, Rejected, Rounded};
use super::pair;
use crate::fit_error::FitError::*;

const INSTANT: &str = "timestamp with local time zone";

#[test]
fn a_wall_clock_goes_to_datetime_whatever_the_zone() {
    let times = ["0001-01-01 00:00:00", "1582-10-10 00:00:00", "2024-03-10 02:30:00", "9999-12-31 23:59:59.999999"];
    pair("timestamp", "datetime(6)").zone("America/New_York").keeps(&times);
    pair("date", "datetime").check(&[("1969-12-31", Exact("1969-12-31 00:00:00"))]);
}

#[test]
fn the_zone_applies_between_a_wall_clock_and_an_instant() {
    pair("timestamp", "timestamp").zone("America/New_York").check(&[
        ("2024-07-01 12:00:00", Exact("2024-07-01 16:00:00Z")),
        ("2024-11-03 01:30:00", Exact("2024-11-03 05:30:00Z")),
        ("2024-03-10 02:30:00", Rejected(SkippedTime)),
    ]);
    pair(INSTANT, "datetime").zone("+08:00").check(&[("2024-01-31 20:00:00", Exact("2024-02-01 04:00:00"))]);
    pair(INSTANT, "timestamp").zone("+08:00").check(&[("2024-01-31 20:00:00", Exact("2024-01-31 20:00:00Z"))]);
}

#[test]
fn each_row_of_a_mixed_column_gets_its_own_shift() {
    let mixed = pair("string", "timestamp").zone("+08:00");
    let fitted = mixed.fit(mixed.column(&["2024-01-01 00:00Z", "NULL", "?", "2024-01-01 09:00"]), false);
    let sent: Vec<_> = fitted.batch.columns()[0].iter().map(|value| value.to_string()).collect();
    assert_eq!(sent, ["2024-01-01 00:00:00Z", "NULL", "2024-01-01 01:00:00Z"]);
}

#[test]
fn ranges() {
    let stamp = pair("timestamp", "timestamp(1)");
    stamp.check(&[("2038-01-19 03:14:07.9", Exact("2038-01-19 03:14:07.9Z"))]);
    stamp.rejects(OutsideTimestampRange, &["1970-01-01 00:00:00.5", "2038-01-19 03:14:07.95"]);
    pair("timestamp", "timestamp").zone("+08:00").rejects(OutsideTimestampRange, &["1970-01-01 08:00:00"]);
    pair("timestamp", "datetime").rejects(OutOfRange, &["0000-12-31 00:00:00", "9999-12-31 23:59:59.5"]);
    pair("date", "date").keeps(&["0001-01-01", "9999-12-31"]).rejects(OutOfRange, &["0000-12-31"]);

    for seconds in [i64::MIN, i64::MAX] {
        let far = Value::Timestamp(Timestamp { seconds, nanos: 999_999_999 });
        let column = Column::from_values(DataType::Timestamp, [far]).unwrap();
        pair("timestamp", "timestamp").zone("-05:00").check_column(column, &Rejected(OutsideTimestampRange));
    }
}

#[test]
fn fractions_round_as_mysql_rounds_them() {
    pair("timestamp", "datetime").check(&[
        ("1969-12-31 23:59:59.5", Rounded("1970-01-01 00:00:00")),
        ("2024-01-01 00:00:00.4999994", Rounded("2024-01-01 00:00:00")),
        ("2024-01-01 00:00:00.4999995", Rounded("2024-01-01 00:00:01")),
    ]);
    pair("timestamp", "datetime(3)").keeps(&["2024-01-01 00:00:00.123"]);
    pair("string", "time").check(&[("-00:00:00.5", Rounded("-00:00:01")), ("8:00", Exact("08:00:00"))]);
}

#[test]
fn a_date_never_loses_a_time_of_day() {
    let date = pair("timestamp", "date");
    date.check(&[("1969-12-31 00:00:00", Exact("1969-12-31"))]);
    date.rejects(HasTimeOfDay, &["1969-12-31 00:00:01", "2024-01-01 00:00:00.000000001"]);
}

#[test]
fn text_is_a_date_only_with_the_year_first() {
    let text = pair("string", "datetime");
    for spelling in [
        "2024/1/31 8:00",
        " 2024-01-31T08:00:00.000 ",
        "20240131080000",
        "2024-01-31 16:00+08",
        "2024-01-31 02:30 -0530",
    ] {
        text.check(&[(spelling, Exact("2024-01-31 08:00:00"))]);
    }
    text.rejects(AmbiguousDate, &["01/02/2024", "24-01-31", "1.2.2024"]).rejects(EmptyText, &[""]);
    text.rejects(NotADate, &["2023-02-29", "0000-00-00", "2024-01-31 24:00:00", "2024-01-31-08", "240131", "京"]);
    pair("int", "date").check(&[("20240131", Exact("2024-01-31")), ("1706659200", Rejected(NotADate))]);
}

#[test]
fn time_is_a_signed_span() {
    let time = pair("string", "time(1)");
    time.keeps(&["-838:59:59", "838:59:58.9"]).rejects(OutOfRange, &["838:59:59.1", "839:00:00"]);
    time.rejects(NotATime, &["0800", "08:60", "8"]);
}
