use fastrand::Rng;
use rowferry_columns::{Date, Time, Timestamp, Value};

#[test]
fn every_day_of_years_1_to_9999_follows_the_one_before() {
    let mut days = -719_162;
    for (year, month) in (1..=9999).flat_map(|year| (1..=12).map(move |month| (year, month))) {
        let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let length = [31, 28 + u32::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month as usize - 1];
        for day in 1..=length {
            assert_eq!(Date::from_ymd(year, month, day), Some(Date(days)));
            days += 1;
        }
        assert_eq!(Date::from_ymd(year, month, length + 1), None);
    }
    assert_eq!(Date(0).ymd(), (1970, 1, 1));
}

#[test]
fn what_is_not_on_the_calendar_or_the_clock_is_refused() {
    for date in ["2024-00-01", "2024-13-01", "2024-01-00", "24-01-31", "2024-01/31", "2024-01-31-1", "2024-+1-01"] {
        assert_eq!(Date::parse(date), None, "{date}");
    }
    for time in ["24:00:00", "-01:00", "08:60", "08:00:60", "08:00.5", "08:00:00.", "08:00:00.1234567891", ""] {
        assert_eq!(Timestamp::parse(&format!("2024-01-31 {time}")), None, "{time}");
    }
}

#[test]
fn counts_out_of_range_still_print() {
    assert_eq!(Value::Date(Date(i32::MAX)).to_string(), "+5881580-07-11");
    assert_eq!(Value::Time(Time(i64::MIN)).to_string(), "-2562047:47:16.854775808");
    let last = Timestamp { seconds: i64::MAX, nanos: 0 };
    assert_eq!(Value::Instant(last).to_string(), "+292277026596-12-04 15:30:07Z");
}

#[test]
fn a_time_before_1970_counts_its_fraction_forwards() {
    assert_eq!(Timestamp::parse("1969-12-31T23:59:59.05"), Some(Timestamp { seconds: -1, nanos: 50_000_000 }));
}

#[test]
fn what_is_printed_parses_back() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..10_000 {
        let step = 10_u32.pow(rng.u32(..10));
        let nanos = rng.u32(..1_000_000_000) / step * step;
        let time = Timestamp { seconds: rng.i64(-62_135_596_800..253_402_300_800), nanos };
        assert_eq!(Timestamp::parse(&Value::Timestamp(time).to_string()), Some(time));
        let span = Time(rng.i64(-3_000_000..3_000_000) * 1_000_000_000 + i64::from(nanos));
        assert_eq!(Time::parse(&Value::Time(span).to_string()), Some(span));
    }
}

#[cfg(feature = "zones")]
#[test]
fn zones_know_fixed_offsets_and_changes_of_the_clocks() {
    use rowferry_columns::Zone;

    for (name, hours) in [("+08:00", 8.0), ("GMT+8", 8.0), ("UTC-0530", -5.5), ("Asia/Shanghai", 8.0), ("UTC", 0.0)] {
        assert_eq!(f64::from(Zone::parse(name).unwrap().offset_at_instant(0)), hours * 3600.0, "{name}");
    }
    assert!(["Mars/Olympus", "+24:00", "+08:60", ""].iter().all(|name| Zone::parse(name).is_err()));

    let berlin = Zone::parse("Europe/Berlin").unwrap();
    let offsets = |text| berlin.offsets_at_wall_clock(Timestamp::parse(text).unwrap().seconds);
    assert_eq!(offsets("2024-03-31 02:30"), (3600, 7200));
    assert_eq!(offsets("2024-10-27 02:30"), (7200, 3600));
    assert_eq!(offsets("2024-10-27 03:00"), (3600, 3600));
}
