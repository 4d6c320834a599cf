//! Who wrote a file, and so what its dates and timestamps mean. `docs/parquet.md` has the table.

use parquet::file::metadata::FileMetaData;
use rowferry_sdk::calendar::Calendar::{self, Hybrid, Proleptic};

use crate::clock::{Clock, Step};
use crate::settings::Assumptions;

pub struct TimeRules {
    pub dates: Calendar,
    /// For 64-bit timestamps that are adjusted to UTC.
    pub instants: Clock,
    pub int96: Clock,
    pub is_int96_instant: bool,
    /// Whether `int96` rests on a zone that neither the file nor the job names.
    pub is_zone_guessed: bool,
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
        let dates = named_calendar(file).filter(|_| is_ours).or(assumed.calendar).unwrap_or(Proleptic);
        let int96 = Clock::new([Step::Rebase(dates)]);
        Self { dates, instants: Clock::default(), int96, is_int96_instant: false, is_zone_guessed: false }
    }

    /// Hive moves the wall clock to UTC, and takes every other user of its Java library to do so too.
    fn of_hive(file: &FileMetaData, assumed: &Assumptions) -> Self {
        let named_zone = property(file, "writer.time.zone");
        let zone = named_zone.unwrap_or(&assumed.zone).to_owned();
        let is_hive = file.schema().name() == "hive_schema";

        let usual_calendar = if is_hive && named_zone.is_none() { Hybrid } else { Proleptic };
        // In every version of Hive, an INT96 counts Julian days before 1582.
        let rebase = Step::Rebase(assumed.calendar.filter(|_| !is_hive).unwrap_or(Hybrid));
        let is_legacy = flag(file, "writer.zone.conversion.legacy").unwrap_or(named_zone.is_none());
        Self {
            dates: named_calendar(file).or(assumed.calendar).unwrap_or(usual_calendar),
            instants: Clock::default(),
            int96: Clock::new(if is_legacy { [Step::ShowAsOldJava(zone), rebase] } else { [rebase, Step::Show(zone)] }),
            is_int96_instant: false,
            is_zone_guessed: named_zone.is_none() && assumed.is_zone_default,
        }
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
        let zone = property(file, "org.apache.spark.timeZone").unwrap_or(&assumed.zone);
        let instants = |calendar| Clock::new((calendar == Hybrid).then(|| Step::RebaseInstant(zone.into())));
        let int96 = match calendar((3, 1), "org.apache.spark.legacyINT96") {
            calendar if !assumed.is_table => instants(calendar),
            Hybrid => Clock::new([Step::ShowAsOldJava(assumed.zone.clone()), Step::Rebase(Hybrid)]),
            Proleptic => Clock::new([Step::Show(assumed.zone.clone())]),
        };
        Self {
            dates,
            instants: instants(dates),
            int96,
            is_int96_instant: !assumed.is_table,
            is_zone_guessed: assumed.is_table && assumed.is_zone_default,
        }
    }
}

fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(|part| part.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}
