use fastrand::Rng;
use rowferry_sdk::{Context, Decimal, Timestamp, Value};

use crate::Fault::*;
use crate::{Casts, Fault, Formats, ReadFrom, is_double, parse_long};

fn casts(zone: &str) -> Casts {
    let mut context = Context::default();
    // In 2024.
    (context.time_zone, context.started_at) = (zone.to_owned(), 1_709_251_200);
    Casts::new(&Formats::default(), &context).unwrap()
}

fn shown(time: Result<Timestamp, Fault>) -> Result<String, Fault> {
    time.map(|time| Value::Timestamp(time).to_string())
}

fn time(text: &str) -> Value<'static> {
    Timestamp::parse(text).unwrap().into()
}

#[test]
fn a_long_loses_its_fraction_and_may_be_of_any_size() {
    let wide = "9".repeat(65);
    for (text, expected) in [
        ("19.9", Ok("19")),
        ("-19.9", Ok("-19")),
        ("-0.9", Ok("0")),
        ("+007", Ok("7")),
        ("1.5e3", Ok("1500")),
        ("1e-99999", Ok("0")),
        ("18446744073709551615", Ok("18446744073709551615")),
        (&wide, Ok(&wide)),
        ("1e999999999999", Err(OutOfRange)),
    ] {
        let long = parse_long(text).map(|long| Value::Decimal(long.value).to_string());
        assert_eq!(long, expected.map(str::to_owned), "{text}");
    }
    for text in ["", " 1", "1 ", "1,000", "0x10", "NaN", "true", "1e", "-", "."] {
        assert_eq!(parse_long(text), Err(NotANumber), "{text}");
    }
}

#[test]
fn a_cut_number_is_the_digits_before_its_point() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..5000 {
        let (unscaled, scale) = (rng.i128(..) >> rng.u32(..127), rng.u8(..30));
        let expected = unscaled / 10_i128.pow(scale.into());
        for text in [Value::Decimal(Decimal::new(unscaled, scale)).to_string(), format!("{unscaled}E-{scale}")] {
            assert!(is_double(&text));
            assert_eq!(parse_long(&text).unwrap().value.unscaled, expected, "{text}");
        }
    }
}

#[test]
fn numbers_are_spelled_as_by_each_reader() {
    let casts = casts("UTC");
    for (value, files, mysql) in [
        (Value::Float64(100.0), "100.0", "100"),
        (Value::Float64(0.0), "0.0", "0"),
        (Value::Float64(-0.0), "-0.0", "-0"),
        (Value::Float64(0.001), "0.001", "0.001"),
        (Value::Float64(-0.00012), "-1.2E-4", "-0.00012"),
        (Value::Float64(9_999_999.5), "9999999.5", "9999999.5"),
        (Value::Float64(1e7), "1.0E7", "10000000"),
        (Value::Float64(1e15), "1.0E15", "1e15"),
        (Value::Float64(1.5e-16), "1.5E-16", "1.5e-16"),
        (Value::Float64(f64::NEG_INFINITY), "-Infinity", "-Infinity"),
        (Value::Float32(0.1), "0.1", "0.1"),
        (Decimal::new(1250, 2).into(), "12.5", "12.50"),
        (Decimal::new(10_000, 2).into(), "100", "100.00"),
        (Decimal::new(0, 2).into(), "0", "0.00"),
        (Decimal::new(100, 0).into(), "100", "100"),
    ] {
        assert_eq!(casts.text(value.clone(), ReadFrom::Files, &mut String::new()), Ok(files));
        assert_eq!(casts.text(value, ReadFrom::Mysql, &mut String::new()), Ok(mysql));
    }
}

#[test]
fn every_double_reads_back_from_its_text() {
    let (casts, rng) = (casts("UTC"), &mut Rng::with_seed(2));
    for _ in 0..5000 {
        let usual = f64::from(rng.i32(..) >> rng.u32(..31)) * 10_f64.powi(rng.i32(-20..20));
        for double in [f64::from_bits(rng.u64(..)), usual].into_iter().filter(|double| !double.is_nan()) {
            for read_from in [ReadFrom::Files, ReadFrom::Mysql] {
                let text = casts.text(double.into(), read_from, &mut String::new()).unwrap().to_owned();
                assert_eq!(casts.double(&Value::Text(&text)), Ok(double), "{text}");
            }
        }
    }
    assert_eq!(
        ["1e999", "1e-999", "inf"].map(|text| casts.double(&text.into())),
        [OutOfRange, OutOfRange, NotANumber].map(Err)
    );
}

#[test]
fn text_is_a_date_by_the_first_format_that_it_starts_like() {
    let casts = casts("UTC");
    for (text, expected) in [
        ("2024-03-01 08:30:00", Ok("2024-03-01 08:30:00")),
        ("2024-3-1 8:30:0", Ok("2024-03-01 08:30:00")),
        ("2024-03-01 08:30:00.1234567891 and more", Ok("2024-03-01 08:30:00.123456789")),
        ("2024-03-01 08:30:00.", Ok("2024-03-01 08:30:00")),
        ("2024-03-01T08:30:00", Ok("2024-03-01 08:30:00")),
        ("2024-03-01T08:30:00.123456", Ok("2024-03-01 08:30:00.123456")),
        ("2024-03-01T08:30:00.123456Z", Ok("2024-03-01 08:30:00.123456")),
        ("2024-03-01T08:30:00.5+08:00", Ok("2024-03-01 00:30:00.5")),
        ("2024-03-01 08:30:00-0100", Ok("2024-03-01 09:30:00")),
        ("2024-03-01 08:30:00 +0100", Ok("2024-03-01 07:30:00")),
        ("2024-03-01 08:30", Ok("2024-03-01 08:30:00")),
        ("2024-03-01 08:30:05 PM", Ok("2024-03-01 20:30:05")),
        ("2024-03-01 12:30 am", Ok("2024-03-01 00:30:00")),
        ("2024-3-1T8:30", Ok("2024-03-01 08:30:00")),
        ("2024-03-01T25:00", Err(NoSuchDate)),
        ("2024-03-01 24:00:00", Ok("2024-03-02 00:00:00")),
        ("08:30:00.5", Ok("1970-01-01 08:30:00.5")),
        ("20240301", Ok("2024-03-01 00:00:00")),
        ("2024-02-31", Err(NoSuchDate)),
        ("2024-03-01 25:00:00", Err(NoSuchDate)),
        ("0000-00-00", Err(NoSuchDate)),
        ("1709251200000", Err(NoSuchDate)),
        ("20240301083000", Err(NoSuchDate)),
        ("2024/03/01", Err(NotADate)),
        (" 2024-03-01", Err(NotADate)),
        ("", Err(NotADate)),
    ] {
        assert_eq!(shown(casts.dates.parse(text)), expected.map(str::to_owned), "{text}");
    }
}

#[test]
fn a_format_reads_and_writes_as_in_java() {
    let dates = casts("Asia/Shanghai").dates;
    for (format, text, expected, written) in [
        ("yyyy/MM/dd", "2024/ 3/1 x", "2024-03-01 00:00:00", "2024/03/01"),
        ("yyyy年M月d日", "2024年03月01日", "2024-03-01 00:00:00", "2024年3月1日"),
        ("yyMMdd", "430301", "2043-03-01 00:00:00", "430301"),
        ("yyMMdd", "450301", "1945-03-01 00:00:00", "450301"),
        ("d/M/yy", "1/3/2024", "2024-03-01 00:00:00", "1/3/24"),
        ("yyyyMMddHHmmssSSS", "20240301083000120", "2024-03-01 08:30:00.12", "20240301083000120"),
        ("EEE, d MMM yyyy K:mm a", "friday, 1 MARCH 2024 0:05 pm", "2024-03-01 12:05:00", "Fri, 1 Mar 2024 0:05 PM"),
        ("yyyy-MM-dd hh:mm", "2024-03-01 13:05", "2024-03-01 13:05:00", "2024-03-01 01:05"),
        ("yyyy-MM-dd kk", "2024-03-01 24", "2024-03-01 00:00:00", "2024-03-01 24"),
        ("yyyy-MM-dd'T'HH:mmXXX", "2024-03-01T00:30Z", "2024-03-01 08:30:00", "2024-03-01T08:30+08:00"),
        ("yyyy-MM-dd HH:mm Z", "2024-03-01 00:00 -0330", "2024-03-01 11:30:00", "2024-03-01 11:30 +0800"),
    ] {
        let (pattern, mut out) = ([dates.pattern(format).unwrap()], String::new());
        assert_eq!(shown(dates.parse_by(&pattern, text)).as_deref(), Ok(expected), "{format}");
        dates.write_by(&pattern[0], &time(expected), &mut out).unwrap();
        assert_eq!(out, written);
    }
    for format in ["yyyy-ww", "yyyy zzz", "u", " "] {
        assert!(dates.pattern(format).is_err(), "{format}");
    }
}

#[test]
fn any_time_reads_back_and_damaged_text_does_no_harm() {
    let (dates, rng) = (casts("GMT+8").dates, &mut Rng::with_seed(3));
    let formats = ["yyyyMMddHHmmssSSS", "EEEE d MMMM y h:m:s.SSS a", "yyyy-MM-dd'T'kk:mm:ss.SSSSSSXXX"];
    let patterns = formats.map(|format| [dates.pattern(format).unwrap()]);
    for _ in 0..5000 {
        let time = Timestamp { seconds: rng.i64(-62_135_596_800..253_402_300_800), nanos: rng.u32(..1000) * 1_000_000 };
        assert_eq!(dates.parse(&Value::Timestamp(time).to_string()), Ok(time));
        let (pattern, mut text) = (rng.choice(&patterns).unwrap(), String::new());
        dates.write_by(&pattern[0], &time.into(), &mut text).unwrap();
        assert_eq!(dates.parse_by(pattern, &text), Ok(time), "{text}");

        text.insert_str(rng.usize(..text.len()), rng.choice(["99999999999", "-", "日", " ", "+", "0"]).unwrap());
        let damaged = dates.parse_by(pattern, &text);
        assert!(damaged.map_or(true, |time| time.nanos < 1_000_000_000), "{text}");
    }
}

#[test]
fn epoch_milliseconds_follow_the_zone_through_its_changes() {
    let (dates, rng) = (casts("America/New_York").dates, &mut Rng::with_seed(4));
    assert_eq!(shown(dates.wall_clock(&Value::Int(-1))).unwrap(), "1969-12-31 18:59:59.999");
    assert_eq!(shown(dates.instant(&time("2024-03-10 02:30:00"))).unwrap(), "2024-03-10 07:30:00");
    assert_eq!(shown(dates.instant(&time("2024-11-03 01:30:00"))).unwrap(), "2024-11-03 06:30:00");
    assert_eq!(dates.wall_clock(&Value::UInt(u64::MAX)), Err(OutOfRange));
    for _ in 0..5000 {
        let seconds = rng.i64(1_700_000_000..1_740_000_000);
        let offset = rowferry_sdk::zones::offsets_at_instants("America/New_York", &[seconds]).unwrap()[0];
        assert_eq!(dates.wall_clock(&Value::Int(seconds * 1000)).unwrap().seconds, seconds + i64::from(offset));
    }
}
