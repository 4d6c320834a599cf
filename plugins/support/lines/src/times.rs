//! Dates and times in their common spellings.

use std::sync::LazyLock;

use rowferry_sdk::{DataType, Date, TimePattern, Timestamp, Value, zones};

use crate::setting_error;

const SECONDS_PER_DAY: i64 = 86_400;
const UNKNOWN: &str = "it is no real date in a known spelling; write it as 2024-01-31 08:00:00, or give its \
                       pattern, such as \"dd/MM/yyyy\", in timestamp_formats";
const HAS_ZONE: &str = "it names a time zone; declare the column timestamp with local time zone";

/// Those that leave no doubt which number is the month.
static SPELLINGS: LazyLock<Vec<TimePattern>> = LazyLock::new(|| {
    let dates = [
        "yyyy-M-d",
        "yyyy/M/d",
        "yyyy.M.d",
        "yyyyMMdd",
        "yyyy年M月d日",
        "d MMM yyyy",
        "d-MMM-yyyy",
        "MMM d, yyyy",
        "MMM d yyyy",
    ];
    let clocks = ["", " H:mm", " H:mm:ss", " H:mm:ss.S", " h:mm a", " h:mm:ss a"];
    let formats = dates.iter().flat_map(|date| clocks.map(|clock| format!("{date}{clock}")));
    formats.chain(["yyyyMMddHHmmss".into()]).filter_map(|format| TimePattern::new(&format).ok()).collect()
});

/// Those of a job's `timestamp_formats`.
pub fn patterns(formats: &[String]) -> rowferry_sdk::Result<Vec<TimePattern>> {
    let pattern =
        |format: &String| TimePattern::new(format).and_then(|pattern| pattern.check_sense(true).map(|()| pattern));
    formats.iter().map(pattern).collect::<Result<_, _>>().map_err(|error| setting_error("timestamp_formats", error))
}

/// The error says why the text is no date, timestamp or instant.
pub fn parse(
    text: &str,
    data_type: &DataType,
    patterns: &[TimePattern],
    job_zone: &str,
) -> Result<Value<'static>, &'static str> {
    let by = |patterns: &[TimePattern]| patterns.iter().find_map(|pattern| pattern.read(text.as_bytes()));
    let zoneless = |time| (time, None);
    let (time, zone) = (by(patterns).or_else(|| Timestamp::parse(text)).map(zoneless))
        .or_else(|| with_zone(text))
        .or_else(|| by(&SPELLINGS).map(zoneless))
        .ok_or(UNKNOWN)?;
    match data_type {
        DataType::Instant => instant(time, zone.unwrap_or(job_zone)).map(Value::Instant),
        _ if zone.is_some() => Err(HAS_ZONE),
        DataType::Timestamp => Ok(Value::Timestamp(time)),
        _ if time.nanos == 0 && time.seconds % SECONDS_PER_DAY == 0 => {
            Ok(Value::Date(Date((time.seconds / SECONDS_PER_DAY) as i32)))
        }
        _ => Err("it has a time of day; declare the column timestamp"),
    }
}

/// A time that ends in `Z`, `+08:00` or, as Hive writes it, ` Asia/Shanghai`.
fn with_zone(text: &str) -> Option<(Timestamp, Option<&str>)> {
    let clock = text.find(':')?;
    let (time, zone) = text.split_at(clock + text[clock..].find(['Z', '+', '-', ' '])?);
    let zone = zone.trim_start();
    let is_meridiem = zone.eq_ignore_ascii_case("am") || zone.eq_ignore_ascii_case("pm");
    Some((Timestamp::parse(time).filter(|_| !is_meridiem)?, Some(zone)))
}

/// Of a time that came twice, the first.
fn instant(time: Timestamp, zone: &str) -> Result<Timestamp, &'static str> {
    if matches!(zone, "Z" | "UTC") {
        return Ok(time);
    }
    match zones::offsets_at_wall_clocks(zone, &[time.seconds]).as_deref() {
        Ok(&[(before, after)]) if before >= after => {
            Ok(Timestamp { seconds: time.seconds - i64::from(before), ..time })
        }
        Ok(_) => Err("the zone's clocks skipped that time"),
        Err(_) => Err("its time zone is unknown"),
    }
}
