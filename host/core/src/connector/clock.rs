//! One job has one clock.
//!
//! Plugins and writers go by the job's `time_zone`, and a server's SQL goes by its session's. Sessions take
//! the zone that a job states. This refuses a job in which the two still differ, and the rows show it.

use std::sync::LazyLock;
use std::time::SystemTime;

use rowferry_columns::{DataType, Field, Schema, Zone};
use serde_json::Value;

use super::table::TargetColumn;
use crate::error::{Result, error};
use crate::job::{Job, Section};

/// Those of SQL and of `map` that tell the present time.
const NOW_FUNCTIONS: [&str; 9] = [
    "now",
    "sysdate",
    "curdate",
    "curtime",
    "current_date",
    "current_time",
    "current_timestamp",
    "localtime",
    "localtimestamp",
];
/// Those that go between any instant and its wall clock.
const ZONE_FUNCTIONS: [&str; 8] = [
    "unix_timestamp",
    "to_unix_timestamp",
    "unix_millis",
    "from_unixtime",
    "timestamp_millis",
    "from_iso8601",
    "timestamptz",
    "time zone",
];

/// The instants at which zones are compared: now, and each winter and summer since 2000. Earlier ones would
/// tell +08:00 from Asia/Shanghai, which few servers know by its name.
pub static SAMPLES: LazyLock<Vec<i64>> = LazyLock::new(|| {
    const JANUARY_15_2000: i64 = 947_894_400;
    const HALF_A_YEAR: usize = 15_778_800;
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs().min(i32::MAX as u64) as i64);
    [now].into_iter().chain((JANUARY_15_2000..now).step_by(HALF_A_YEAR)).collect()
});

/// At the [`SAMPLES`].
pub fn offsets_of(zone: &Zone) -> Vec<i64> {
    SAMPLES.iter().map(|&instant| zone.offset_at_instant(instant).into()).collect()
}

/// Such as `+08:00`.
pub fn spell(offset: i64) -> String {
    let minutes = offset.abs() / 60;
    format!("{}{:02}:{:02}", if offset < 0 { '-' } else { '+' }, minutes / 60, minutes % 60)
}

/// As a whole word, in any case. One within a string counts too, which errs on the safe side.
pub fn mentions(sql: &str, word: &str) -> bool {
    let (sql, word) = (sql.to_lowercase(), word.to_lowercase());
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    sql.match_indices(&word)
        .any(|(at, _)| !sql[..at].ends_with(is_in_word) && !sql[at + word.len()..].starts_with(is_in_word))
}

/// Which of a zone's offsets some SQL depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reliance {
    None,
    Today,
    Any,
}

impl Reliance {
    /// `instants` are the names of the columns that hold them. To select one as it is takes no zone.
    pub fn of(sql: &str, instants: &[&str]) -> Self {
        let has_any = |words: &[&str]| words.iter().any(|word| mentions(sql, word));
        match () {
            () if instants.iter().any(|name| sql.trim().trim_matches('`').eq_ignore_ascii_case(name)) => Self::None,
            () if has_any(instants) || has_any(&ZONE_FUNCTIONS) => Self::Any,
            () if has_any(&NOW_FUNCTIONS) => Self::Today,
            () => Self::None,
        }
    }
}

/// The zone of the job's sessions on one server.
#[derive(Clone)]
pub struct ServerClock {
    server: String,
    section: Section,
    /// At the [`SAMPLES`]. Empty if the server does not tell.
    offsets: Vec<i64>,
    /// Whether the job has asked for this zone beside its `time_zone`.
    pub is_chosen: bool,
    /// Of the job's own SQL.
    pub reliance: Reliance,
}

impl ServerClock {
    pub fn new(server: String, section: Section, offsets: Vec<i64>, is_chosen: bool) -> Self {
        Self { server, section, offsets, is_chosen, reliance: Reliance::None }
    }

    pub fn is_fixed(&self) -> bool {
        self.offsets.iter().all(|offset| *offset == self.offsets[0])
    }

    fn describe(&self) -> String {
        let zone = self.offsets.first().map_or("a zone that it does not tell".to_owned(), |today| spell(*today));
        format!("{} is on {zone}{}", self.server, if self.is_fixed() { "" } else { " at this time of the year" })
    }
}

/// Where the rows go.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Preview,
    Table(&'a [TargetColumn]),
    Export,
}

/// `schemas` are of the rows that are read, and then of each transformer's output.
pub fn check(job: &Job, clocks: &[ServerClock], schemas: &[Schema], target: Target<'_>) -> Result<()> {
    let (name, own) = (&job.settings.time_zone, offsets_of(&job.settings.zone()?));
    // A DataX job has a zone of its own by default.
    let is_stated = job.settings.is_time_zone_stated || job.settings.is_for_datax;
    for clock in clocks.iter().filter(|clock| clock.offsets != own) {
        let refuse = |why| Err(clock.section.locate(error!("{}, {why}", clock.describe()).at_setting("url")));
        if is_stated {
            let tolerated = if clock.offsets.first() == own.first() { Reliance::Today } else { Reliance::None };
            if !clock.is_chosen && clock.reliance > tolerated {
                return refuse(format!(
                    "and does not know the job's time_zone {name}, on which the job's SQL depends; load its zone \
                     tables with mysql_tzinfo_to_sql, or give time_zone as an offset"
                ));
            }
            continue;
        }
        let is_rival = |other: &&ServerClock| {
            clock.reliance.min(other.reliance) > Reliance::None
                && other.offsets != clock.offsets
                && !(clock.is_chosen && other.is_chosen)
        };
        let rival = || {
            clocks
                .iter()
                .find(is_rival)
                .map(|other| format!("{}, and the job's SQL tells times on both", other.describe()))
        };
        let conflict = use_of_own(job, schemas, target).map(|what| format!("{what} would go by UTC")).or_else(rival);
        if let Some(conflict) = conflict {
            let example =
                clock.offsets.first().filter(|_| clock.is_fixed()).map_or("Europe/Berlin".into(), |at| spell(*at));
            return refuse(format!(
                "but {conflict}; set time_zone in [settings] to the zone that is meant, such as \"{example}\" or \"UTC\""
            ));
        }
    }
    Ok(())
}

/// What goes by the job's own zone, if anything does.
fn use_of_own(job: &Job, schemas: &[Schema], target: Target<'_>) -> Option<String> {
    let (read, written) = (schemas.first()?, schemas.last()?);
    if let Some(name) = instants(read).first().filter(|_| is_one_of(&job.reader, &["text", "jsonl"])) {
        return Some(format!("reading the column {name}"));
    }
    for (section, input) in job.transformers.iter().zip(&schemas[..schemas.len() - 1]) {
        let goes_by_it = match is_one_of(section, &["map"]) {
            true => tells_time(section, &["set", "filter"], input),
            false => !is_one_of(section, &["script"]) && !instants(input).is_empty(),
        };
        if goes_by_it {
            return Some(format!("the transformer {}", section.plugin().ok()?));
        }
    }
    let writer = job.writer.as_ref().ok()?;
    match target {
        Target::Preview => None,
        Target::Table(_) if tells_time(writer, &["shard_by"], written) => Some("shard_by".to_owned()),
        Target::Table(columns) => {
            let is_converted = |(field, column): &(&Field, &TargetColumn)| {
                column.sql_type.starts_with(if field.data_type == DataType::Instant { "date" } else { "timestamp" })
            };
            let (field, column) = written.iter().zip(columns).find(is_converted)?;
            Some(format!("writing {} to the column {} {}", field.data_type, column.name, column.sql_type))
        }
        Target::Export => {
            let keeps_instants = is_one_of(writer, &["print", "jsonl"])
                || writer.get("keep_instants").is_some_and(|switch| *switch == true || *switch == "true")
                || writer.get("timestamps").is_some_and(|kind| *kind == "micros");
            instants(written).first().filter(|_| !keeps_instants).map(|name| format!("writing the column {name}"))
        }
    }
}

fn instants(schema: &Schema) -> Vec<&str> {
    schema.iter().filter(|field| field.data_type == DataType::Instant).map(|field| &*field.name).collect()
}

fn is_one_of(section: &Section, plugins: &[&str]) -> bool {
    section.plugin().is_ok_and(|name| plugins.iter().any(|plugin| plugin.eq_ignore_ascii_case(name)))
}

/// Whether an expression under one of the `keys` depends on the zone.
fn tells_time(section: &Section, keys: &[&str], input: &Schema) -> bool {
    let values = keys.iter().filter_map(|key| section.get(key));
    let values = values.flat_map(|value| value.as_object().map_or(vec![value], |table| table.values().collect()));
    values.filter_map(Value::as_str).any(|sql| Reliance::of(sql, &instants(input)) > Reliance::None)
}
