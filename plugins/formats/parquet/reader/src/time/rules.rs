//! Who wrote a file, and so what its dates and timestamps mean. `docs/connectors/parquet.md` has the table.

use parquet::file::metadata::FileMetaData;
use rowferry_sdk::calendar::Calendar::{self, Hybrid, Proleptic};
use rowferry_sdk::calendar::JAVA_HISTORY_START;

use crate::settings::Assumptions;
use crate::time::clock::{Clock, Step};

const SET_HIVES_ZONE: &str = "set assume_time_zone to the zone that Hive runs in, such as \"UTC\" or \"Asia/Shanghai\"";
const SET_SPARKS_ZONE: &str = "for those before 1900, set assume_time_zone to the zone that Spark ran in";
const SET_UTC_OR_HIVES_ZONE: &str =
    "set assume_time_zone = \"UTC\" if Hive 3.1.0 or 3.1.1 wrote it, and else to the zone that Hive ran in";

pub struct TimeRules {
    /// None if nothing tells.
    pub dates: Option<Calendar>,
    /// For 64-bit timestamps that are adjusted to UTC.
    pub instants: Clock,
    pub int96: Clock,
    pub is_int96_instant: bool,
}

pub fn properties(file: &FileMetaData) -> impl Iterator<Item = (String, String)> {
    let pairs = file.key_value_metadata().into_iter().flatten();
    pairs.map(|pair| (pair.key.clone(), pair.value.clone().unwrap_or_default()))
}

fn property<'a>(file: &'a FileMetaData, key: &str) -> Option<&'a str> {
    let pair = file.key_value_metadata()?.iter().find(|pair| pair.key == key)?;
    Some(pair.value.as_deref().unwrap_or_default())
}

fn flag(file: &FileMetaData, key: &str) -> Option<bool> {
    property(file, key).map(|value| value.eq_ignore_ascii_case("true"))
}

fn named_calendar(file: &FileMetaData) -> Option<Calendar> {
    flag(file, "writer.date.proleptic").map(|is_set| if is_set { Proleptic } else { Hybrid })
}

impl TimeRules {
    pub fn new(file: &FileMetaData, assumed: &Assumptions) -> Self {
        let spark_keys = ["org.apache.spark.version", "org.apache.spark.sql.parquet.row.metadata"];
        // Other writers pass on the metadata of the file that they read, but not their own name.
        if !file.created_by().is_some_and(|name| name.starts_with("parquet-mr")) {
            Self::of_others(file, assumed)
        } else if spark_keys.iter().any(|key| property(file, key).is_some()) {
            Self::of_spark(file, assumed)
        } else {
            Self::of_hive(file, assumed)
        }
    }

    /// Impala, Arrow and the rest store the wall clock as it is. Our own writer names its calendar.
    fn of_others(file: &FileMetaData, assumed: &Assumptions) -> Self {
        let is_ours = file.created_by().is_some_and(|name| name.starts_with("rowferry "));
        let dates = named_calendar(file).filter(|_| is_ours).or(assumed.calendar).or(Some(Proleptic));
        Self { dates, instants: Clock::default(), int96: Clock::new([Step::Rebase(dates)]), is_int96_instant: false }
    }

    /// Hive moves the wall clock to UTC, and takes every other user of its Java library to do so too.
    fn of_hive(file: &FileMetaData, assumed: &Assumptions) -> Self {
        let is_legacy = flag(file, "writer.zone.conversion.legacy") == Some(true);
        let (dates, int96) = match (property(file, "writer.time.zone"), named_calendar(file)) {
            // Hive 4 says how it counts dates. The days of an INT96 are Julian before 1582 whatever it says.
            (Some(zone), named @ Some(_)) => {
                let steps = [Step::Rebase(Some(Hybrid)), Step::Show(zone.into())];
                (named, if is_legacy { as_old_java(zone, Some(Hybrid)) } else { Clock::new(steps) })
            }
            // Hive 3.1 counts proleptic days, and turns those of an INT96 to Julian dates and back again.
            (Some(zone), None) => {
                let calendar = assumed.calendar.or(Some(Proleptic));
                let steps = [Step::Show(zone.into()), Step::Rebase(calendar)];
                (calendar, if is_legacy { as_old_java(zone, calendar) } else { Clock::new(steps) })
            }
            (None, named) => {
                let is_hive = file.schema().name() == "hive_schema";
                // Hive 3.1.0 and 3.1.1 are proleptic and do not move the clock. Only their library hints at them.
                let may_be_hive_3 = is_hive && file.created_by().is_some_and(is_library_of_hive_3_1);
                let calendar = assumed.calendar.or((is_hive && !may_be_hive_3).then_some(Hybrid));
                let int96 = match assumed.zone.as_deref() {
                    Some(zone) if !(may_be_hive_3 && assumed.is_zone_the_jobs) || zone == "UTC" => {
                        as_old_java(zone, calendar)
                    }
                    _ => lacking_zone(if may_be_hive_3 { SET_UTC_OR_HIVES_ZONE } else { SET_HIVES_ZONE }),
                };
                (named.or(calendar).or((!is_hive).then_some(Proleptic)), int96)
            }
        };
        Self { dates, instants: Clock::default(), int96, is_int96_instant: false }
    }

    /// Spark stores instants. Before version 3, and since then on request, it counts as old Java did.
    fn of_spark(file: &FileMetaData, assumed: &Assumptions) -> Self {
        let version = property(file, "org.apache.spark.version").and_then(major_and_minor);
        let calendar = |proleptic_since, legacy_key| match version {
            Some(version) if version >= proleptic_since && property(file, legacy_key).is_none() => Proleptic,
            Some(_) => Hybrid,
            None => assumed.calendar.unwrap_or(Hybrid),
        };
        let dates = calendar((3, 0), "org.apache.spark.legacyDateTime");
        let rebase = || match property(file, "org.apache.spark.timeZone").or(assumed.zone.as_deref()) {
            Some(zone) => Step::RebaseInstant(zone.into()),
            None => Step::LackZone { before: JAVA_HISTORY_START, advice: SET_SPARKS_ZONE },
        };
        let instants = |calendar| Clock::new((calendar == Hybrid).then(rebase));
        let int96 = match (calendar((3, 1), "org.apache.spark.legacyINT96"), &assumed.zone) {
            (calendar, _) if !assumed.is_table => instants(calendar),
            (_, None) => lacking_zone(SET_HIVES_ZONE),
            (Hybrid, Some(zone)) => as_old_java(zone, Some(Hybrid)),
            (Proleptic, Some(zone)) => Clock::new([Step::Show(zone.clone())]),
        };
        Self { dates: Some(dates), instants: instants(dates), int96, is_int96_instant: !assumed.is_table }
    }
}

fn as_old_java(zone: &str, calendar: Option<Calendar>) -> Clock {
    Clock::new([Step::ShowAsOldJava(zone.into()), Step::Rebase(calendar)])
}

fn lacking_zone(advice: &'static str) -> Clock {
    Clock::new([Step::LackZone { before: i64::MAX, advice }])
}

fn is_library_of_hive_3_1(created_by: &str) -> bool {
    created_by.starts_with("parquet-mr version 1.10.0")
}

fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(|part| part.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}
